"""`somlens cluster`: a table in; its clusters, a model and a report out."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Context, Option

from somlens.cli import options
from somlens.cli.console import command_line, notice, print_json, results_console, working
from somlens.cli.folder import (
    FINDINGS,
    MODEL,
    REPORT,
    TABLES,
    check_outside,
    check_replaceable,
    default_folder,
    output_folder,
)
from somlens.progress import begin

if TYPE_CHECKING:
    from somlens.explain.findings import Findings
    from somlens.model.model import Model


def cluster(
    context: Context,
    file: options.File,
    k: Annotated[
        str, Option("-k", "--clusters", metavar="K", help="How many clusters: 4, 3-7 or auto.")
    ] = "auto",
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="The folder for results; else FILE.somlens."),
    ] = None,
    method: options.Method = "refined",
    weighting: options.Weighting = "auto",
    metric: options.Metric = "euclidean",
    truth: options.Truth = None,
    use: options.Use = None,
    ignore: options.Ignore = None,
    describe: options.Describe = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    ordinal: options.Ordinal = None,
    missing: options.Missing = None,
    as_of: options.AsOf = None,
    sample_weight: options.SampleWeight = None,
    label: options.Label = None,
    title: options.Title = None,
    shape: Annotated[str | None, Option(metavar="12x8", help="The map's rows and columns.")] = None,
    topology: Annotated[
        str | None, Option(metavar="NAME", help="The map's grid: hexagonal or rectangular.")
    ] = None,
    format: Annotated[
        Literal["csv", "parquet", "xlsx"] | None,
        Option(help="The format of the table of clusters; else csv, or parquet with --scheduler."),
    ] = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header_row: options.HeaderRow = None,
    sheet: options.Sheet = None,
    keep_all_rows: options.KeepAllRows = False,
    memory: options.Memory = None,
    scheduler: options.Scheduler = None,
    seed: options.Seed = 0,
    json: options.Json = False,
    no_report: Annotated[bool, Option("--no-report", help="Skip the report: faster.")] = False,
    force: options.Force = False,
) -> None:
    """Find the clusters in a table. Write them, a model and a report."""
    folder = output or default_folder(file)
    format = format or ("csv" if scheduler is None else "parquet")
    written = [TABLES[format], MODEL] + ([] if no_report else [REPORT, FINDINGS])
    check_outside(folder / written[0], file)

    from somlens.cli import parsing
    from somlens.explain.findings import findings_from
    from somlens.files.opening import open_batches
    from somlens.files.reading.source import ReadOptions
    from somlens.jobs import cluster_table
    from somlens.model.archive import save_model
    from somlens.model.recipe import Recipe

    recipe = Recipe(
        n_clusters=parsing.cluster_count(k),
        method=method,
        weighting=parsing.weighting(weighting),
        metric=metric,
        som=parsing.map_settings(method, shape, topology),
        columns=parsing.overrides(
            use,
            ignore,
            describe,
            categorical,
            truth,
            sample_weight,
            numeric=numeric,
            ordinal=ordinal,
            missing=missing,
            as_of=as_of,
            label=label,
        ),
        seed=seed,
    )
    reading = ReadOptions(separator, decimal, encoding, header_row, sheet, keep_all_rows)
    budget = parsing.byte_count(memory)
    with output_folder(folder, written), working():
        check_replaceable([folder / name for name in written], [file], force)
        replacing = (folder / MODEL).exists()
        begin("Reading")
        with open_batches(file, reading, notice, budget, scheduler, folder) as batches:
            model, observations = cluster_table(batches, recipe, folder / written[0], notice)
        save_model(model, folder / MODEL)
        begin("Describing the clusters")
        findings = findings_from(model, observations, refits=json or not no_report)
        if not no_report:
            _write_report(findings, model, folder, command_line(context), title)
    _show(findings, model, json)
    notice(f"Wrote {folder}{os.sep}: {', '.join(written)}")
    if replacing:
        notice(*_settle_leftovers(folder, written))


def _write_report(
    findings: "Findings", model: "Model", folder: Path, command: str, title: str | None
) -> None:
    from somlens.views.contents import contents_of
    from somlens.views.report import write_report

    write_report(
        contents_of(findings, model, command, title), model, folder / REPORT, folder / FINDINGS
    )


def _show(findings: "Findings", model: "Model", as_json: bool) -> None:
    if as_json:
        print_json(findings.to_json(model))
    else:
        from somlens.views.terminal import print_findings

        print_findings(findings, model, results_console())


def _settle_leftovers(folder: Path, written: list[str]) -> Iterator[str]:
    """An earlier run's report would now mislead. Its table may hold the user's work, and stays."""
    if REPORT not in written and (folder / REPORT).is_file():
        (folder / REPORT).unlink()
        (folder / FINDINGS).unlink(missing_ok=True)
        yield f"Removed the earlier run's {REPORT}."
    for name in TABLES.values():
        if name not in written and (folder / name).exists():
            yield f"{folder / name} is from an earlier run, and shows that run's clusters."
