"""How the `somlens` process starts and ends. The command loads once Ctrl-C can be answered."""

import gc
import io
import signal
import sys
from contextlib import suppress

# Importing Numba and Polars makes a great many objects that all live on. Searching them for
# garbage, on the way and again at exit, would take a quarter of a small job's time.
OBJECTS_PER_COLLECTION = 100_000


def main() -> None:
    """Run the process's own command line, and end the process."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # A request to stop then tidies up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    try:
        from somlens.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:  # It came before any command began.
        status = 128 + signal.SIGINT
    # A failed write is already reported. Python would try it again at exit, and complain.
    with suppress(OSError):
        sys.stdout.close()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    main()
