"""Running the report's slow parts on other cores, in forked copies of the command's process.

A small fit is mostly Python, so threads would only take turns, and a fresh process would take
longer to start than the fit does.
"""

import io
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TypeVar

from somlens.explain.findings import Start, later
from somlens.progress import watched_by
from somlens.rows.threads import thread_count

T = TypeVar("T")


@contextmanager
def forking() -> Iterator[Start]:
    """Yield a way to start tasks, which must not use Polars. None outlives the block."""
    with ExitStack() as stack:
        yield partial(_start, stack) if _can_fork() else later


def _can_fork() -> bool:
    """Whether a copy of this process is safe and has a core to run on.

    A lock that another thread holds at the fork is never released in the copy. Our pool is idle,
    and the progress bar's timer takes only Rich's locks, but any other thread rules a fork out.
    The system libraries of macOS do not survive one.
    """
    # Where SIGCHLD is ignored, the system reaps children itself and may reuse their numbers.
    if sys.platform != "linux" or signal.getsignal(signal.SIGCHLD) != signal.SIG_DFL:
        return False
    others = set(threading.enumerate()) - {threading.current_thread()}
    is_quiet = all(t.name.startswith("somlens") or isinstance(t, threading.Timer) for t in others)
    return is_quiet and thread_count(None) > 1


def _start(stack: ExitStack, task: Callable[[], T]) -> Callable[[], T]:
    parent, ends = os.getpid(), os.pipe()
    reader = stack.enter_context(os.fdopen(ends[0], "rb"))
    with os.fdopen(ends[1], "wb") as writer, suppress(OSError), warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # It is about the other threads.
        try:
            if child := os.fork():
                stack.callback(os.waitpid, child, 0)
                stack.callback(os.kill, child, signal.SIGKILL)
            else:
                reader.close()  # Writing then fails, and does not wait, if the parent has died.
                writer.write(pickle.dumps(_in_silence(task)))
                writer.flush()
        finally:
            if os.getpid() != parent:
                os._exit(0)  # The parent's files and locks are not for the child to tidy up.

    def result() -> T:
        # If there is no result, the task is run here, where its error or warning will show.
        with suppress(EOFError, pickle.UnpicklingError):
            found: T = pickle.load(reader)
            return found
        return task()

    return result


def _in_silence(task: Callable[[], T]) -> T:
    """Run `task` on one core, and without a word to the terminal, which is the parent's."""
    os.environ["OMP_NUM_THREADS"], sys.stderr = "1", io.StringIO()
    warnings.showwarning = lambda *_: sys.exit()
    with watched_by(None):
        return task()
