"""Running the report's refits on other cores, in forked copies of the command's process.

A small fit is mostly Python, so threads would only take turns, and a fresh process would take
longer to start than the fit does.
"""

import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TypeVar

from somlens.explain.findings import Start, later
from somlens.rows.threads import thread_count

T = TypeVar("T")


@contextmanager
def forking() -> Iterator[Start]:
    """Yield a way to start tasks, which must not use Polars. None outlives the block."""
    with ExitStack() as stack:
        # Windows cannot fork, and the system libraries of macOS do not survive it.
        can_fork = sys.platform == "linux" and thread_count(None) > 1
        yield partial(_start, stack) if can_fork else later


def _start(stack: ExitStack, task: Callable[[], T]) -> Callable[[], T]:
    ends = os.pipe()
    reader = stack.enter_context(os.fdopen(ends[0], "rb"))
    with os.fdopen(ends[1], "wb") as writer, suppress(OSError), warnings.catch_warnings():
        # Python warns of the other threads. They are idle, or hold no lock that a refit takes.
        warnings.simplefilter("ignore", DeprecationWarning)
        if not (child := os.fork()):
            try:
                pickle.dump(task(), writer)
                writer.flush()
            finally:
                os._exit(0)  # The parent's files and locks are not for the child to tidy up.
        stack.callback(os.waitpid, child, 0)
        stack.callback(os.kill, child, signal.SIGKILL)

    def result() -> T:
        # If there is no result, the task is run here, where any error of its own will show.
        with suppress(EOFError, pickle.UnpicklingError):
            found: T = pickle.load(reader)
            return found
        return task()

    return result
