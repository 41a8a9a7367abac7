"""How the `somlens` process starts and ends. The command loads once Ctrl-C can be answered."""

import gc
import io
import os
import signal
import sys
from pathlib import Path

from somlens.files import allocators


def _tune() -> None:
    """Settings for a process that is ours alone, made before any library loads."""
    # Importing Numba and Polars makes a great many objects that all live on. Searching them for
    # garbage, on the way and again at exit, would take a quarter of a small job's time.
    gc.set_threshold(500_000)
    # OpenBLAS's idle threads would spin after each call, for a fifth of a small job's CPU time.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    allocators.tune()


def main() -> None:
    """Run the process's own command line, and end the process."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        # The next file to be opened would otherwise take the place of a closed stream.
        stream = getattr(sys, name) or Path(os.devnull).open(mode)  # noqa: SIM115
        setattr(sys, name, stream)
        if mode == "w" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # A request to stop, or a closed terminal, then tidies up as Ctrl-C does. `nohup` is obeyed.
    for stop in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        if signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, signal.default_int_handler)
    _tune()
    try:
        from somlens.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:  # It came before any command began.
        status = 128 + signal.SIGINT
    # A failed write is already reported. Python would try it again at exit, and complain.
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    main()
