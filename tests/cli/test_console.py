import warnings

import psutil
from numba import njit

from somlens.cli.console import COMPILING, working
from somlens.cli.rehearsal import rehearse
from somlens.kernels import marginals


def test_compiling_is_announced_once(capsys):
    with working():
        assert njit(lambda: 1)() + njit(lambda: 2)() == 3
    assert capsys.readouterr().err == f"{COMPILING}\n"


def test_a_warning_is_one_plain_line(capsys):
    with working():
        warnings.warn("Mind the \x1b[1mgap.", stacklevel=1)
    assert capsys.readouterr().err == "Mind the \\x1b[1mgap.\n"


def test_the_process_that_helps_to_compile_ends_with_the_job(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    before = set(psutil.Process().children())
    with working():
        njit(lambda: 1)()
        (helper,) = set(psutil.Process().children()) - before
    assert not helper.is_running()


def test_the_rehearsal_runs_to_its_end():
    rehearse()  # Its process reports no failure, which would only make first runs slower.
    assert marginals._integrate.signatures
