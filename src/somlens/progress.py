"""How long work says how far it is, without knowing who watches."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

Watcher = Callable[[str, int, int | None], None]
"""Called with a stage's name, the steps done, and the steps in all if that is known."""

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watched_by(watcher: Watcher | None) -> Iterator[None]:
    """Send the progress of the enclosed work to `watcher`, or with None to nobody."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def track(steps: Iterable[T], stage: str, total: int | None = None) -> Iterator[T]:
    """Yield `steps`, and report each to the current watcher."""
    watcher = _watcher.get()
    for done, step in enumerate(steps):
        if watcher:
            watcher(stage, done, total)
        yield step


def begin(stage: str) -> None:
    """Report a stage that has no steps to count."""
    next(track([stage], stage))
