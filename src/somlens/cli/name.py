"""`somlens name`: give clusters names, which stay with the model."""

import html
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context

from somlens.cli import options
from somlens.cli.cluster import write_report
from somlens.cli.console import command_line, notice, working
from somlens.cli.folder import MODEL, REPORT, TABLES, output_folder
from somlens.errors import InputError
from somlens.wording import printable

if TYPE_CHECKING:
    from somlens.explain.observations import Observations
    from somlens.files.batches import Batch
    from somlens.model.model import Model


def name(
    context: Context,
    model: options.ModelPath,
    names: Annotated[
        list[str] | None,
        Argument(metavar="[N=NAME]...", help="As in 0='Big spenders'. 0= removes a name."),
    ] = None,
) -> None:
    """Name clusters, in the model and its report. Without names, list them."""
    from somlens.model.archive import load_model

    fitted = load_model(model).named(dict(map(_pair, names or [])))
    if names:
        _rewrite(fitted, model / MODEL if model.is_dir() else model, command_line(context))
    for cluster, (size, given) in enumerate(zip(fitted.sizes, fitted.names, strict=True)):
        print(f"{cluster:>3} {size:>11,} rows  {printable(given)}".rstrip(), flush=True)


def _pair(text: str) -> tuple[int, str]:
    cluster, sign, given = text.partition("=")
    if not sign or not cluster.strip().isdecimal():
        raise InputError(
            f"Write each name after its cluster, as in 0='Big spenders'; got {text!r}."
        )
    return int(cluster), given


def _rewrite(model: "Model", path: Path, command: str) -> None:
    from somlens.explain.findings import findings_from
    from somlens.model.archive import save_model

    report = path.with_name(REPORT)
    has_report = path.name == MODEL and report.exists()
    with output_folder(path.parent), working():
        save_model(model, path)
        rows = _fitted_rows(model, path.parent) if has_report else None
        if rows:
            # The table is named too, because the report's row numbers are now that file's.
            source = f"{path.absolute().parent.stem} ({Path(rows.source).name})"
            findings = replace(findings_from(model, rows), source=source)
            write_report(findings, report, " && ".join([*_commands_in(report), command]))
    notice(f"Wrote {path}" + (f" and {report}" if rows else ""))
    if has_report and not rows:
        notice(f"{report} keeps its old names: the rows that it shows are no longer beside it.")


def _commands_in(report: Path) -> list[str]:
    """The commands that made a report. The model doesn't keep them: they hold the user's paths."""
    page = report.read_text("utf-8", "replace")
    return [html.unescape(line) for line in re.findall("<pre>(.*?)</pre>", page)]


def _fitted_rows(model: "Model", folder: Path) -> "Observations | None":
    """The model holds no rows, but its folder's table of clusters does, unless it was changed."""
    from somlens.explain.observations import Observations
    from somlens.files.opening import open_batches
    from somlens.files.reading.source import ReadOptions

    # Between commas, a decimal comma in "3,125" would pass for a thousands mark.
    for decimal, file in product((None, ","), TABLES.values()):
        with (
            suppress(InputError),
            open_batches(folder / file, ReadOptions(decimal=decimal), lambda *_: None) as batches,
        ):
            task = partial(_observe, model, file == TABLES["csv"])
            rows = batches.reduce(task, Observations.merge, "Reading")
            if rows.sample.sizes.tolist() == model.sizes.tolist():
                return rows
    return None


def _observe(model: "Model", is_csv: bool, batch: "Batch") -> "Observations":
    from somlens.explain.observations import observe
    from somlens.files.writing.csv import unguarded
    from somlens.model.fitting import Fit

    as_typed = batch._replace(table=unguarded(batch.table)) if is_csv else batch
    return observe(Fit(model, None).apply(as_typed))
