"""The folder of results that `cluster` and `edit` write, and what they print."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from typer import Context, Option

from somlens.cli import options
from somlens.cli.console import command_line, notice, print_json, results_console, working
from somlens.cli.folder import (
    FINDINGS,
    MODEL,
    REPORT,
    SUMMARY,
    TABLES,
    check_outside,
    check_replaceable,
    output_folder,
)
from somlens.errors import InputError
from somlens.progress import begin
from somlens.wording import listed

if TYPE_CHECKING:
    from somlens.explain.findings import Findings
    from somlens.explain.observations import Observations
    from somlens.files.batches import Batches
    from somlens.model.fitting import Fit
    from somlens.model.model import Model


class Job(NamedTuple):
    """The options on reading a table and on writing its results."""

    context: Context
    file: options.File
    reading: options.FileOptions
    title: options.Title = None
    format: Annotated[
        Literal["csv", "parquet", "xlsx"] | None,
        Option(help="The format of the table of clusters; else csv, or parquet with --scheduler."),
    ] = None
    memory: options.Memory = None
    scheduler: options.Scheduler = None
    json: options.Json = False
    no_report: Annotated[bool, Option("--no-report", help="Skip the report: faster.")] = False
    force: options.Force = False

    def run(self, fit: "Callable[[Batches], Fit]", folder: Path, old: "Model | None") -> None:
        """Fill `folder` with the results of `fit`, which starts from `old` if there is one."""
        from somlens.cli.forking import forking
        from somlens.cli.parsing import byte_count
        from somlens.explain.findings import findings_from
        from somlens.files.allocators import hand_back
        from somlens.files.opening import open_batches
        from somlens.jobs import cluster_table
        from somlens.model.archive import save_model

        table = TABLES[self.format or ("csv" if self.scheduler is None else "parquet")]
        written = [table, MODEL] + ([] if self.no_report else [REPORT, FINDINGS, SUMMARY])
        check_outside(folder / table, self.file)
        reading = self.reading.settings(old.plan.decimals if old else {})
        source = self.file, reading, notice, byte_count(self.memory), self.scheduler, folder
        with output_folder(folder, written), working():
            check_replaceable([folder / name for name in written], [self.file], self.force)
            if replacing := (folder / MODEL).exists():
                notice(*_on_lost_names(folder, old))
            begin("Reading")
            with open_batches(*source) as batches:
                model, observations = cluster_table(
                    batches, fit, folder / table, notice, not self.no_report
                )
            del batches  # A whole table would stay in memory.
            save_model(model, folder / MODEL)
            hand_back()
            begin("Describing the clusters")
            with forking() as start:
                refits = self.json or not self.no_report
                findings = findings_from(model, observations, refits, not self.no_report, start)
            if not self.no_report:
                self._write_report(findings, model, observations, folder)
        _show(findings, model, self.json)
        notice(f"Wrote {folder}{os.sep}: {', '.join(written)}")
        if replacing:
            notice(*_settle_leftovers(folder, written))

    def _write_report(
        self, findings: "Findings", model: "Model", observed: "Observations", folder: Path
    ) -> None:
        from somlens.cli.forking import forking
        from somlens.files.atomic import atomic_write
        from somlens.views.contents import contents_of
        from somlens.views.report import write_report
        from somlens.views.spreadsheet import workbook_of

        with forking() as start:
            workbook = start(workbook_of(findings, model, observed))
            contents = contents_of(findings, model, command_line(self.context), self.title)
            write_report(contents, model, folder / REPORT, folder / FINDINGS)
            with atomic_write(folder / SUMMARY) as draft:
                draft.write_bytes(workbook())


def _on_lost_names(folder: Path, old: "Model | None") -> Iterator[str]:
    from somlens.model.archive import saved_names

    with suppress(InputError):  # A model that cannot be read may still be replaced.
        kept = old.names if old else ()
        if lost := [name for name in saved_names(folder) if name and name not in kept]:
            yield (
                f"--force replaces the model in {folder}, and its names are going: "
                f"{listed(lost, quote=True)}. To keep a model's numbers and names, refit it with "
                "`somlens cluster FILE --like MODEL`."
            )


def _show(findings: "Findings", model: "Model", as_json: bool) -> None:
    if as_json:
        print_json(findings.to_json(model))
    else:
        from somlens.views.terminal import print_findings

        print_findings(findings, model, results_console())


def _settle_leftovers(folder: Path, written: list[str]) -> Iterator[str]:
    """An earlier run's report would now mislead. Its tables may hold the user's work, and stay."""
    if REPORT not in written and (folder / REPORT).is_file():
        (folder / REPORT).unlink()
        (folder / FINDINGS).unlink(missing_ok=True)
        yield f"Removed the earlier run's {REPORT}."
    for name in (*TABLES.values(), SUMMARY):
        if name not in written and (folder / name).exists():
            yield f"{folder / name} is from an earlier run, and shows that run's clusters."
