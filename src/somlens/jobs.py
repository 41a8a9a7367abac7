"""Whole jobs on a table of any size: the passes and their order, for both front doors."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from somlens.explain.observations import Observations, observe
from somlens.files.allocators import hand_back
from somlens.files.batches import Batch, Batches
from somlens.files.writing.output import check_output, write_results
from somlens.model.drift import RowCounts, count_batch
from somlens.model.fitting import Fit
from somlens.model.model import Model
from somlens.model.results import file_frame
from somlens.progress import begin
from somlens.views.notices import describe_fit
from somlens.wording import counted

Tell = Callable[..., None]
"""Takes any number of lines for the user."""

MOST_EXAMPLES = 3


def cluster_table(
    batches: Batches, fit: Callable[[Batches], Fit], path: Path, tell: Tell, tabulated: bool
) -> tuple[Model, Observations]:
    """The model that `fit` gives, and what was seen of the rows as they were written to `path`."""

    def label(batch: Batch) -> tuple[pl.DataFrame, Observations]:
        applied = found.apply(batch)
        return file_frame(applied), observe(applied, tabulated)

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
        applied = model.apply(batch, rename)
        added = file_frame(applied)
        noted = added["note"].is_not_null().arg_true()
        examples = [
            f"  row {batch.table.row_number(row)}: {added['note'][row]}"
            for row in noted[:MOST_EXAMPLES]
        ]
        return added, Scoring(count_batch(applied), len(noted), examples)

    scoring, notices = write_results(batches, label, Scoring.merge, path)
    tell(*notices, *scoring.remarks())
    return scoring
