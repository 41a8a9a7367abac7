import os
import signal
import sys
import time
import warnings
from threading import Event, Thread

import psutil
import pytest

from somlens.cli import forking

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture
def always(monkeypatch):
    """The test runner may have threads of its own, or one core."""
    monkeypatch.setattr(forking, "_can_fork", lambda: True)


def test_a_task_runs_in_another_process_and_none_outlives_the_block(always):
    before = psutil.Process().children()
    with forking.forking() as start:
        start(lambda: time.sleep(60))
        process, text = start(lambda: (os.getpid(), "x" * 10**6))()
    assert process != os.getpid()
    assert len(text) == 10**6
    assert psutil.Process().children() == before


def test_a_task_that_fails_warns_or_is_killed_is_run_again_here(always):
    here = os.getpid()
    with forking.forking() as start:
        with pytest.raises(ZeroDivisionError):
            start(lambda: 1 / 0)()
        with pytest.warns(UserWarning, match="Mind"):
            start(lambda: warnings.warn("Mind the gap.", stacklevel=1))()
        assert start(lambda: os.getpid() == here or os.kill(os.getpid(), signal.SIGKILL))() is True


def test_nothing_is_forked_beside_a_thread_that_is_not_ours(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    done = Event()
    Thread(target=done.wait, daemon=True).start()
    with forking.forking() as start:
        assert start(os.getpid)() == os.getpid()
    done.set()
