"""How much freed memory the command's process keeps for reuse.

Polars and NumPy allocate from separate pools, so whatever one keeps adds to the other's peak.
"""

import ctypes
import os
import sys

# These are glibc's M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX.
_MOST_KEPT, _LARGEST_POOLED, _MOST_ARENAS = -1, -3, -8


def tune() -> None:
    """Set up both pools. It must be called before Polars is imported."""
    # Polars would hold freed memory for a second and a half, which adds 100 MB on a wide table.
    # Our settings go last, to win over those from a parent process that has imported Polars.
    settings = os.environ.get("_RJEM_MALLOC_CONF"), "dirty_decay_ms:20,muzzy_decay_ms:0"
    os.environ["_RJEM_MALLOC_CONF"] = ",".join(filter(None, settings))
    # Each batch's arrays would otherwise be fresh pages, which the system is slow to hand out.
    _call("mallopt", _LARGEST_POOLED, 32 << 20)
    _call("mallopt", _MOST_KEPT, 128 << 20)
    # Each thread would otherwise keep that much for itself.
    _call("mallopt", _MOST_ARENAS, 1)


def pool_less() -> None:
    """Keep no large array for reuse: unlike batches, a whole table seldom needs one size twice."""
    _call("mallopt", _LARGEST_POOLED, 8 << 20)
    _call("mallopt", _MOST_KEPT, 64 << 20)
    hand_back()


def hand_back() -> None:
    """Return NumPy's freed memory to the system, between stages that need arrays of other sizes."""
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    """Call a function of glibc, if that is this system's C library."""
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
