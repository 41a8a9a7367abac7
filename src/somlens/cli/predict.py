"""`somlens predict`: place a new table's rows with a saved model."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Option

from somlens.cli import options
from somlens.cli.console import notice, print_json, results_console, working
from somlens.cli.folder import MODEL, check_outside, check_replaceable
from somlens.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from somlens.files.batches import Batch
    from somlens.model.baseline import Baseline
    from somlens.model.fitted import Model

MOST_EXAMPLES = 3


def predict(
    model: options.ModelPath,
    file: options.File,
    output: Annotated[
        Path, Option("-o", "--output", metavar="OUT", help="A .csv, .tsv, .parquet or .xlsx file.")
    ],
    rename: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="Read the file's column OLD as the model's column NEW."),
    ] = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header_row: options.HeaderRow = None,
    sheet: options.Sheet = None,
    memory: options.Memory = None,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
    force: options.Force = False,
) -> None:
    """Give each row of a new table its cluster, and check the table for drift."""
    check_replaceable([output], [file, model, model / MODEL], force)
    check_outside(output, file)

    from somlens.cli.settings import byte_count
    from somlens.explain.drift import drift_of
    from somlens.files.opening import open_batches
    from somlens.files.reading.source import ReadOptions
    from somlens.files.writing.output import check_output, write_results
    from somlens.model.storage import load_model
    from somlens.views.terminal import print_drift

    check_output(output)
    fitted = load_model(model)
    place = partial(_place, fitted, _renames(rename or [], fitted))
    reading = ReadOptions(separator, decimal, encoding, header_row, sheet)
    with working(), open_batches(file, reading, notice, byte_count(memory), scheduler) as batches:
        scoring, notices = write_results(batches, place, _Scoring.merge, output)
    notice(*notices)
    drift = drift_of(fitted, scoring.counts)
    notice(*scoring.remarks())
    if json:
        sizes = scoring.counts.clusters[:-1].tolist()
        results = {"n_rows": drift.n_rows, "n_clusters": len(sizes), "sizes": sizes}
        print_json({**results, "n_noted": scoring.n_noted, "drift": drift.to_json()})
    else:
        print_drift(drift, results_console())
    notice(f"Wrote {output}")


class _Scoring(NamedTuple):
    """What there is to say about some rows once they are placed."""

    counts: "Baseline"
    n_noted: int
    examples: list[str]

    def merge(self, other: "_Scoring") -> "_Scoring":
        examples = (self.examples + other.examples)[:MOST_EXAMPLES]
        return _Scoring(self.counts.merge(other.counts), self.n_noted + other.n_noted, examples)

    def remarks(self) -> Iterator[str]:
        from somlens.wording import counted

        if self.n_noted:
            more = ", such as" if self.n_noted > len(self.examples) else ""
            yield f"Notes on {counted(self.n_noted, 'row')}{more}:"
            yield from self.examples


def _place(
    model: "Model", rename: dict[str, str], batch: "Batch"
) -> tuple["pl.DataFrame", _Scoring]:
    from somlens.explain.drift import count_batch
    from somlens.model.results import file_frame

    applied = model.apply(batch.table, rename, batch.n_jobs)
    added = file_frame(applied)
    noted = added["note"].is_not_null().arg_true()
    examples = [
        f"  row {batch.table.row_number(row)}: {added['note'][row]}"
        for row in noted[:MOST_EXAMPLES]
    ]
    return added, _Scoring(count_batch(applied, rename), len(noted), examples)


def _renames(pairs: list[str], model: "Model") -> dict[str, str]:
    """Either name may hold an equals sign, so split where the rest is a column of the model."""
    known = {column.name for column in model.plan.columns}
    renames = {}
    for pair in pairs:
        splits = [(pair[:at], pair[at + 1 :]) for at, sign in enumerate(pair) if sign == "="]
        if not splits:
            raise InputError(f"--rename takes OLD=NEW, once for each column; got {pair!r}.")
        old, new = next((split for split in splits if split[1] in known), splits[0])
        renames[old.strip()] = new.strip()
    return renames
