"""What commands say: results on standard output, everything else on standard error."""

import json
import shlex
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from typer import Context

from somlens.views.progress_bar import progress_bar
from somlens.wording import printable

if TYPE_CHECKING:
    from rich.console import Console

# Shorter work is over before a bar could be read.
LONG_WORK_SECONDS = 1.5

COMPILING = "Compiling kernels for this machine; later runs skip this."


def notice(*lines: str) -> None:
    """Tell the user something, with any control codes in it made harmless."""
    for line in lines:
        print(printable(line), file=sys.stderr)


def print_json(results: dict[str, Any]) -> None:
    """Print strict JSON in ASCII, which any locale and any parser can take."""
    print(json.dumps(results, indent=2, allow_nan=False), flush=True)


def results_console() -> "Console":
    """A console on standard output that takes no text for markup."""
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False)


def command_line(context: Context) -> str:
    """The command that is running, as it could be typed again."""
    return shlex.join(["somlens", *context.obj])


@contextmanager
def working() -> Iterator[None]:
    """Keep the user informed during a fit: of compiling, of long work and of warnings."""
    if hasattr(signal, "siginterrupt"):
        # Importing Polars makes a wait for standard input resume after Ctrl-C.
        signal.siginterrupt(signal.SIGINT, True)
    with (
        progress_bar(sys.stderr.isatty(), after=LONG_WORK_SECONDS),
        _announcing_compilation(),
        warnings.catch_warnings(),
    ):
        warnings.showwarning = lambda message, *_: notice(str(message))
        yield


@contextmanager
def _announcing_compilation() -> Iterator[None]:
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        announced = False

        def on_start(self, _: object) -> None:
            if not self.announced:
                self.announced = True
                notice(COMPILING)

        def on_end(self, _: object) -> None:
            pass

    # The event fires only when a kernel is missing from the cache.
    with event.install_listener("numba:compile", Announcer()):
        yield
