"""Whole jobs on a table of any size: the passes and their order, for both front doors."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import polars as pl

from somlens.explain.observations import Observations, observe
from somlens.files.allocators import hand_back
from somlens.files.batches import Batch, Batches
from somlens.files.table import SHORT_ROWS
from somlens.files.writing.output import check_output, write_results
from somlens.model.drift import RowCounts, count_batch
from somlens.model.fitting import Fit
from somlens.model.model import Applied, Model
from somlens.model.results import file_frame
from somlens.progress import begin
from somlens.rows.threads import run_all
from somlens.views.notices import describe_fit
from somlens.wording import counted

T = TypeVar("T")

Tell = Callable[..., None]
"""Takes any number of lines for the user."""

MOST_EXAMPLES = 3


def cluster_table(
    batches: Batches, fit: Callable[[Batches], Fit], path: Path, tell: Tell, tabulated: bool
) -> tuple[Model, Observations]:
    """The model that `fit` gives, and what was seen of the rows as they were written to `path`."""

    def label(batch: Batch) -> tuple[pl.DataFrame, Observations]:
        return _results_and(partial(observe, tabulated=tabulated), found.apply(batch), batch.n_jobs)

    outline = batches.outline
    check_output(path, outline.n_rows, len(outline.names))
    begin("Preparing the columns")
    found = fit(batches)
    hand_back()
    tell(*describe_fit(found.model))
    observations, notices = write_results(batches, label, Observations.merge, path)
    tell(*notices)
    return found.model, replace(observations, sketch=found.sketch)


def observe_table(model: Model, batches: Batches, tabulated: bool = False) -> Observations:
    """What the findings need to know of a table's rows."""
    return batches.reduce(
        lambda batch: observe(model.apply(batch), tabulated),
        Observations.merge,
        "Describing the clusters",
    )


def count_table(model: Model, batches: Batches) -> RowCounts:
    """What the tests for drift need to know of a table's rows."""
    return batches.reduce(lambda b: count_batch(model.apply(b)), RowCounts.merge, "Counting")


class Scoring(NamedTuple):
    """What there is to say about some new rows once they are placed."""

    counts: RowCounts
    n_noted: int
    examples: list[str]

    def merge(self, other: "Scoring") -> "Scoring":
        examples = (self.examples + other.examples)[:MOST_EXAMPLES]
        return Scoring(self.counts.merge(other.counts), self.n_noted + other.n_noted, examples)

    def remarks(self) -> Iterator[str]:
        if self.n_noted:
            more = ", such as" if self.n_noted > len(self.examples) else ""
            yield f"Notes on {counted(self.n_noted, 'row')}{more}:"
            yield from self.examples


def score_table(
    model: Model, batches: Batches, rename: Mapping[str, str], path: Path, tell: Tell
) -> Scoring:
    """Write a table to `path` with its clusters. `rename` maps its names to the model's."""

    def label(batch: Batch) -> tuple[pl.DataFrame, Scoring]:
        added, counts = _results_and(count_batch, model.apply(batch, rename), batch.n_jobs)
        noted = added["note"].is_not_null().arg_true()
        examples = [
            f"  row {batch.table.row_number(row)}: {added['note'][row]}"
            for row in noted[:MOST_EXAMPLES]
        ]
        return added, Scoring(counts, len(noted), examples)

    scoring, notices = write_results(batches, label, Scoring.merge, path)
    tell(*notices, *scoring.remarks())
    return scoring


def _results_and(
    summarise: Callable[[Applied], T], applied: Applied, n_jobs: int | None
) -> tuple[pl.DataFrame, T]:
    """The columns to add to a batch, and its summary. Neither can use more than one thread."""
    _ = applied.values  # Both need these, which are to be parsed only once.
    tasks: tuple[Callable[[Applied], Any], ...] = file_frame, summarise
    threads = n_jobs if applied.table.n_rows > SHORT_ROWS else 1
    added, summary = run_all(lambda at: tasks[at](applied), range(2), threads)
    return added, summary
