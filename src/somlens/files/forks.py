"""Polars' threads do not survive a fork, and work handed to them would wait for ever."""

import os
from functools import cache
from threading import Thread

import polars as pl

from somlens.errors import InputError

_IMPORTED_BY = os.getpid()
# This is far longer than the probe takes on the busiest machine.
_TIMEOUT_SECONDS = 5


def check_threads() -> None:
    """Raise if this process was forked from one in which Polars had started its threads."""
    if os.getpid() != _IMPORTED_BY and not _polars_responds(os.getpid()):
        raise InputError(
            "Polars, which handles text columns and notes, cannot run in this forked process."
            ' Start workers with joblib or with multiprocessing.get_context("spawn").'
        )


@cache
def _polars_responds(process: int) -> bool:
    """Whether a tiny job for Polars' threads ends. The answer is cached for each `process`.

    Polars does not tell whether its threads have started. Refusing every forked process would also
    refuse the servers that fork before any work is done, in which Polars runs well.
    """
    probe = Thread(target=pl.Series([" "]).str.strip_chars, daemon=True)
    probe.start()
    probe.join(_TIMEOUT_SECONDS)
    return not probe.is_alive()
