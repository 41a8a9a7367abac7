"""Polars' threads do not survive a fork, and work handed to them would wait for ever."""

import os
from functools import cache
from threading import Thread

import polars as pl

from somlens.errors import InputError

_IMPORTED_BY = os.getpid()
_PATIENCE_SECONDS = 5
"""Far longer than the probe takes on the busiest machine."""


def check_threads() -> None:
    """Raise if this process was forked from one in which Polars had started its threads."""
    if os.getpid() != _IMPORTED_BY and not _answers(os.getpid()):
        raise InputError(
            "Polars, which handles text columns and notes, cannot run in this forked process."
            ' Start workers with joblib or with multiprocessing.get_context("spawn").'
        )


@cache
def _answers(process: int) -> bool:
    probe = Thread(target=pl.Series([" "]).str.strip_chars, daemon=True)
    probe.start()
    probe.join(_PATIENCE_SECONDS)
    return not probe.is_alive()
