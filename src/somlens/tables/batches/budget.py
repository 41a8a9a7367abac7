"""Whether a table is small enough to be held whole."""

from contextlib import suppress
from pathlib import Path

from somlens.tables.reading.source import Source

# Beside the cells: their parsed numbers and features, and each row's results.
_BYTES_PER_CELL, _BYTES_PER_ROW = 20, 100
_FREE_SHARE = 0.25  # the estimate cannot know how many features the categories will make
_MOST_BYTES = 2 * 10**9  # by default; a larger table gains little speed from being whole
_ALWAYS_FITS = 10**8  # less than the process takes anyway, so the system is not even asked
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def fits(source: Source, memory: int | None) -> bool:
    """Whether clustering the whole of `source` takes at most `memory` bytes, or the default."""
    n_rows, n_columns = source.shape
    needed = source.memory_size + n_rows * (n_columns * _BYTES_PER_CELL + _BYTES_PER_ROW)
    if memory is not None:
        return needed <= memory
    return needed <= _ALWAYS_FITS or needed <= min(_FREE_SHARE * _free_bytes(), _MOST_BYTES)


def _free_bytes() -> int:
    import psutil

    free = [int(psutil.virtual_memory().available)]
    for limit in _CONTAINER_LIMITS:  # the system's figure is the host's
        with suppress(OSError, ValueError):
            free.append(int(Path(limit).read_bytes()))
    return min(free)
