import threading
import time

import pytest

from somlens.progress import track
from somlens.views.progress_bar import progress_bar


@pytest.fixture(autouse=True)
def terminal(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")


@pytest.mark.parametrize(("enabled", "after"), [(False, 0), (True, 600)])
def test_no_bar_unless_wanted_and_the_work_is_long(capsys, enabled, after):
    with progress_bar(enabled, after):
        list(track(range(3), "Counting", 3))
    assert capsys.readouterr() == ("", "")


def test_long_work_shows_its_stage(capsys):
    shown = ""
    with progress_bar(True, after=0.01):
        for _ in track(range(1000), "Counting [sheep]"):
            time.sleep(0.01)
            if "Counting [sheep]" in (shown := shown + capsys.readouterr().err):
                break
    assert "Counting [sheep]" in shown


def test_an_error_gives_back_the_cursor_and_ends_the_timer(capsys):
    with pytest.raises(KeyboardInterrupt), progress_bar(True):
        raise KeyboardInterrupt
    assert capsys.readouterr().err.endswith("\x1b[?25h")
    assert not any(isinstance(thread, threading.Timer) for thread in threading.enumerate())
