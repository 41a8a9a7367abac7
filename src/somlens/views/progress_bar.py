"""A progress bar on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from threading import Timer

from somlens.progress import watched_by


@contextmanager
def progress_bar(enabled: bool, after: float = 0.0) -> Iterator[None]:
    """Show the progress of the enclosed work.

    With `after`, the bar appears only once the work has taken that many seconds, and is wiped
    at the end.
    """
    if not enabled:
        yield
        return
    # Rich is imported here so that nobody who asks for no bar pays for one.
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    started = time.monotonic()
    state: tuple[str, int, int | None] = "Working", 0, None

    def show(stage: str, done: int, total: int | None) -> None:
        nonlocal state
        state = stage, done, total

    def line() -> Table:
        stage, done, total = state
        elapsed = timedelta(seconds=int(time.monotonic() - started))
        cells = Table.grid(padding=(0, 1))
        cells.add_row(Text(stage), ProgressBar(total, done, width=40), Text(str(elapsed), "yellow"))
        return cells

    # Rich's Progress cannot go back to an unknown total, which many stages have.
    bar = Live(
        get_renderable=line,
        console=Console(stderr=True),
        refresh_per_second=10,
        transient=after > 0,
        redirect_stdout=False,
    )
    timer = Timer(after, bar.start, kwargs={"refresh": True})
    timer.start()
    try:
        if not after:
            timer.join()
        with watched_by(show):
            yield
        show("Done", 1, 1)
    finally:
        timer.cancel()
        timer.join()
        bar.stop()
