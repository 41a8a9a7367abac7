"""A progress bar on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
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
    # Imported here so that nobody who asks for no bar pays for one.
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=after > 0,
        redirect_stdout=False,
    )
    bar.add_task("Working", total=None)
    (task,) = bar.tasks

    def show(stage: str, done: int, total: int | None) -> None:
        # Progress.update can't go back to an unknown total.
        task.description, task.completed, task.total = stage, done, total

    timer = Timer(after, bar.start)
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
        if bar.live.is_started:
            bar.stop()
