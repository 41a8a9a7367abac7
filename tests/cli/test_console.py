import warnings
from contextlib import nullcontext

import psutil
import pytest
from numba import njit

from somlens.cli import rehearsal
from somlens.cli.console import COMPILING, working
from somlens.kernels import marginals


def test_compiling_is_announced_once(capsys):
    with working():
        assert njit(lambda: 1)() + njit(lambda: 2)() == 3
    assert capsys.readouterr().err == f"{COMPILING}\n"


def test_a_warning_is_one_plain_line(capsys):
    with working():
        warnings.warn("Mind the \x1b[1mgap.", stacklevel=1)
    assert capsys.readouterr().err == "Mind the \\x1b[1mgap.\n"


@pytest.mark.parametrize("early", [nullcontext, rehearsal.rehearsing])
def test_one_process_helps_to_compile_and_ends_with_the_job(monkeypatch, early):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    before = set(psutil.Process().children())
    with early(), working():
        njit(lambda: 1)()
        (helper,) = set(psutil.Process().children()) - before
    assert not helper.is_running()


@pytest.mark.parametrize("n_cached", [0, 1])
def test_only_a_first_run_starts_that_process_before_any_kernel_is_missed(
    somlens, monkeypatch, tmp_path, n_cached
):
    for number in range(n_cached):
        (tmp_path / f"{number}.nbc").touch()
    started = []
    monkeypatch.setattr(rehearsal, "cache_folder", lambda: str(tmp_path))
    monkeypatch.setattr(rehearsal, "rehearsing", lambda: started.append(1) or nullcontext())
    assert somlens("cluster missing.csv").status == 2
    assert len(started) == 1 - n_cached


def test_the_rehearsal_runs_to_its_end():
    rehearsal.rehearse()  # Its process reports no failure, which would only make first runs slower.
    assert marginals._integrate.signatures
