"""The `somlens` command: its subcommands, and how it starts and ends."""

import gc
import io
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer

from somlens import __version__
from somlens.cli.cluster import cluster
from somlens.cli.compare import compare
from somlens.cli.console import notice
from somlens.cli.inspect import inspect
from somlens.cli.name import name
from somlens.cli.predict import predict
from somlens.errors import InputError

USERS_MISTAKE, INTERRUPTED = 2, 130
# Importing Numba and Polars makes a great many objects that all live on. Searching them for
# garbage, on the way and again at exit, would take a quarter of a small job's time.
OBJECTS_PER_COLLECTION = 100_000

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
for command in (cluster, predict, inspect, name, compare):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Turn a table into clusters that you can see, explain and reuse."""
    if version:
        print(f"somlens {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        status = app(arguments, prog_name="somlens", standalone_mode=False, obj=arguments)
        if status == INTERRUPTED:
            notice("Stopped. No half-written file is left.")
        return int(status or 0)
    except typer.TyperException as error:
        message = f"{error.format_message()} (--help shows the usage.)"
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"Cannot use {error.filename or 'standard output'}: {error.strerror or error}."
    except MemoryError:
        message = "Out of memory. Try fewer columns (--use), fewer rows or a smaller map (--shape)."
    notice(f"Error: {message}")
    return USERS_MISTAKE


def main() -> None:
    """Run the process's own command line, and end the process."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Being told to stop then tidies up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    status = run(sys.argv[1:])
    with suppress(OSError):  # already reported; Python would try the write again, and complain
        sys.stdout.close()
    gc.freeze()
    sys.exit(status)
