"""Polars' threads do not survive a fork, and work handed to them would wait for ever."""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import polars as pl

from somlens.errors import InputError

_IMPORTED_BY = os.getpid()
_PROCESS = Path("/proc/self")
# Linux sets this flag on a process that was forked and has not since started another program.
_FORKED = 0x40


def polars_runs() -> bool:
    """Whether Polars can use its threads in this process."""
    return _has_threads(os.getpid())


def check_threads() -> None:
    """Raise if this process was forked from one in which Polars had started its threads."""
    if not polars_runs():
        raise InputError(
            "This needs Polars, which cannot run in a process forked after it has started. Records"
            " and pandas frames can be scored here. For anything else, start workers with joblib"
            ' or with multiprocessing.get_context("spawn").'
        )


@cache
def _has_threads(process: int) -> bool:
    """Whether Polars' pool of threads belongs to `process`, which is this one.

    Refusing every forked process would also refuse the servers that fork before any work is done.
    """
    if not (_PROCESS / "task").is_dir():
        return process == _IMPORTED_BY
    if not int((_PROCESS / "stat").read_bytes().rpartition(b")")[2].split()[6]) & _FORKED:
        return True
    before = _threads()
    pl.thread_pool_size()  # This starts the pool, unless it was started here or in a parent.
    return any(n not in before or re.match(rb"polars-\d", name) for n, name in _threads().items())


def _threads() -> dict[str, bytes]:
    """The name of each thread, by its number. A new thread takes a moment to name itself."""
    names = {}
    for thread in (_PROCESS / "task").iterdir():
        with suppress(OSError):  # The thread has just ended.
            names[thread.name] = (thread / "comm").read_bytes()
    return names
