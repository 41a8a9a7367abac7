"""`somlens predict`: place a new table's rows with a saved model."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from somlens.cli import options
from somlens.cli.console import command_line, notice, print_json, results_console, working
from somlens.cli.folder import MODEL, check_outside, check_replaceable
from somlens.errors import InputError

if TYPE_CHECKING:
    from somlens.model.model import Model


def predict(
    *,
    context: Context,
    model: options.ModelPath,
    file: options.File,
    output: Annotated[
        Path,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help="A .csv, .tsv, .parquet or .xlsx file, or - for CSV on standard output.",
        ),
    ],
    rename: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="Read the file's column OLD as the model's column NEW."),
    ] = None,
    as_of: options.AsOf = None,
    report: Annotated[
        Path | None, Option(metavar="PAGE", help="Write a page on the drift too, as HTML.")
    ] = None,
    title: options.Title = None,
    reading: options.FileOptions,
    memory: options.Memory = None,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
    force: options.Force = False,
) -> None:
    """Give each row of a new table its cluster, and check the table for drift."""
    is_piped = str(output) == "-"
    if is_piped:
        _check_pipe(json, scheduler)
    if report and report.resolve() == output.resolve():
        raise InputError(f"-o and --report both name {output}. Give the page its own file.")
    if title and not report:
        raise InputError("--title heads the page. Add --report PAGE, or leave it out.")
    check_outside(output, file)

    from somlens.cli.parsing import byte_count
    from somlens.files.atomic import all_or_none, claimed
    from somlens.files.opening import open_batches
    from somlens.files.writing.output import check_output
    from somlens.jobs import score_table
    from somlens.model.archive import load_model
    from somlens.model.drift import drift_of
    from somlens.views.terminal import print_drift

    targets = ([] if is_piped else [output]) + ([report] if report else [])
    check_targets = partial(check_replaceable, targets, [file, model, model / MODEL], force)
    check_targets()
    check_output(output)
    fitted = load_model(model).as_of(as_of)
    renames = _renames(rename or [], fitted)
    in_file = {new: old for old, new in renames.items()}
    marks = {in_file.get(name, name): mark for name, mark in fitted.plan.decimals.items()}
    settings = reading.settings(marks)
    with claimed(targets), all_or_none(), working():
        check_targets()  # Another command may have finished in the meantime.
        with open_batches(file, settings, notice, byte_count(memory), scheduler) as batches:
            try:
                scoring = score_table(fitted, batches, renames, output, notice)
            except BrokenPipeError:  # The reader has all that it wants, as `head` does.
                return
        if report:
            from somlens.views.report import write_drift_report

            command = command_line(context)
            write_drift_report(scoring.counts, fitted, report, title or "", file.name, command)
    drift = drift_of(fitted, scoring.counts)
    if json:
        sizes = scoring.counts.clusters[:-1].tolist()
        results = {"n_rows": drift.n_rows, "n_clusters": len(sizes), "sizes": sizes}
        print_json({**results, "n_noted": scoring.n_noted, "drift": drift.to_json(fitted)})
    else:
        print_drift(drift, fitted, results_console(stderr=is_piped))
    notice(*(f"Wrote {target}" for target in targets))


def _check_pipe(json: bool, scheduler: str | None) -> None:
    if json or scheduler is not None:
        option = "--json" if json else "--scheduler"
        raise InputError(
            f"With -o - only the rows go to standard output. For {option}, name a file."
        )
    if sys.__stdout__ is None:
        raise InputError("Standard output is closed. Name a file with -o.")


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
