"""How the `somlens` command starts and ends.

Even Typer is imported only once Ctrl-C can be answered.
"""

import gc
import io
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from somlens.errors import InputError

USERS_MISTAKE, INTERRUPTED = 2, 130
# Importing Numba and Polars makes a great many objects that all live on. Searching them for
# garbage, on the way and again at exit, would take a quarter of a small job's time.
OBJECTS_PER_COLLECTION = 100_000


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    from typer import TyperException

    from somlens.cli.commands import app
    from somlens.cli.console import notice

    try:
        status = app(arguments, prog_name="somlens", standalone_mode=False, obj=arguments)
        if status == INTERRUPTED:
            notice("Stopped. No half-written file is left.")
        return int(status or 0)
    except TyperException as error:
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
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:  # before any command began
        status = INTERRUPTED
    with suppress(OSError):  # already reported; Python would try the write again, and complain
        sys.stdout.close()
    gc.freeze()
    sys.exit(status)
