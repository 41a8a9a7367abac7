import warnings

from numba import njit

from somlens.cli.console import COMPILING, working


def test_compiling_is_announced_once(capsys):
    with working():
        assert njit(lambda: 1)() + njit(lambda: 2)() == 3
    assert capsys.readouterr().err == f"{COMPILING}\n"


def test_a_warning_is_one_plain_line(capsys):
    with working():
        warnings.warn("Mind the \x1b[1mgap.", stacklevel=1)
    assert capsys.readouterr().err == "Mind the \\x1b[1mgap.\n"
