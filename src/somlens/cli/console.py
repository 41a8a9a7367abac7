"""What commands say: results on standard output, everything else on standard error."""

import ast
import json
import re
import shlex
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from typer import Context

from somlens.views.progress_bar import progress_bar
from somlens.wording import printable

if TYPE_CHECKING:
    from rich.console import Console

# Shorter work is over before a bar could be read.
LONG_WORK_SECONDS = 1.5

# The parameters of `SOMClustering` that are options of the command too.
PARAMETERS = (
    "n_clusters", "method", "weighting", "metric", "use", "ignore", "describe", "categorical",
    "truth", "sample_weight", "shape", "topology", "shrinkage",
    "numeric", "ordinal", "missing", "as_of", "label",
    "clusterer", "to", "dialect", "table",
)  # fmt: skip
COMPILING = "Compiling kernels for this machine; later runs skip this."


def notice(*lines: str) -> None:
    """Tell the user something in the command's words, with any control codes made harmless."""
    for line in lines:
        with suppress(OSError):  # The terminal or the pipe's reader may have gone.
            print(printable(as_flags(line)), file=sys.stderr)


def as_flags(message: str) -> str:
    """`message`, with the Python parameters that it names in backticks written as options.

    >>> print(as_flags("Name it in `ignore=`, or pass `use=['age', 'net pay']`."))
    Name it in --ignore, or pass --use='age,net pay'.
    >>> print(as_flags("Try `weighting={'age': 2}` and `n_clusters=3`, but not `x=1`."))
    Try --weighting=age=2 and --clusters=3, but not `x=1`.
    """

    def flag(match: re.Match[str]) -> str:
        name = "clusters" if match[1] == "n_clusters" else match[1].replace("_", "-")
        with suppress(ValueError, SyntaxError):  # The backticks may be a user's own text.
            value = f"={shlex.quote(_typed(ast.literal_eval(match[2])))}" if match[2] else ""
            return f"--{name}{value}"
        return match[0]

    return re.sub(rf"`({'|'.join(PARAMETERS)})=([^`]*)`", flag, message)


def _typed(value: object) -> str:
    """A parameter's value as it is typed after an option."""
    if isinstance(value, dict):
        return ",".join(f"{key}={_typed(own)}" for key, own in value.items())
    if isinstance(value, list | tuple):
        return ",".join(map(_typed, value))
    return "none" if value is False else str(value)


def print_json(results: dict[str, Any]) -> None:
    """Print strict JSON in ASCII, which any locale and any parser can take."""
    print(json.dumps(results, indent=2, allow_nan=False), flush=True)


def results_console(stderr: bool = False) -> "Console":
    """A console on standard output, or else standard error, that takes no text for markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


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
    """At the first kernel that must be compiled, say so, and have a second core help."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        announced = False

        def on_start(self, _: object) -> None:
            if not self.announced:
                self.announced = True
                notice(COMPILING)
                from somlens.cli.rehearsal import rehearsing

                stack.enter_context(rehearsing())

        def on_end(self, _: object) -> None:
            pass

    # The event fires only when a kernel is missing from the cache.
    with ExitStack() as stack, event.install_listener("numba:compile", Announcer()):
        yield
