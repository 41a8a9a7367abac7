"""`somlens name`: give clusters names, which stay with the model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context

from somlens.cli import options
from somlens.cli.console import command_line, notice
from somlens.cli.folder import FINDINGS, MODEL, REPORT, SUMMARY, output_folder
from somlens.errors import InputError
from somlens.wording import listed, printable

if TYPE_CHECKING:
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

    named, given_names = load_model(model), dict(map(_pair, names or []))
    if names:
        path = model / MODEL if model.is_dir() else model
        with output_folder(
            path.parent, [path.name] + [REPORT, FINDINGS, SUMMARY] * (path.name == MODEL)
        ):
            # Another command may have changed the model before this one had it to itself.
            named = (old := load_model(model)).named(given_names)
            notices = _rewrite(named, old.names, path, command_line(context))
        notice(*notices)
    for cluster, (size, given) in enumerate(zip(named.sizes, named.names, strict=True)):
        print(f"{cluster:>3} {size:>11,} rows  {printable(given)}".rstrip(), flush=True)


def _pair(text: str) -> tuple[int, str]:
    cluster, sign, given = text.partition("=")
    if not sign or not cluster.strip().isdecimal():
        raise InputError(
            f"Write each name after its cluster, as in 0='Big spenders'; got {text!r}."
        )
    return int(cluster), given


def _rewrite(model: "Model", old_names: tuple[str, ...], path: Path, command: str) -> list[str]:
    """Save the model at `path`, and rename in any report and summary beside it. Returns notices."""
    from somlens.model.archive import save_model
    from somlens.views.contents import load_contents
    from somlens.views.report import write_report
    from somlens.views.spreadsheet import rename_in_summary

    report, saved = path.with_name(REPORT), path.with_name(FINDINGS)
    contents, notices = None, []
    if path.name == MODEL and report.exists():
        try:
            contents = load_contents(saved, model).followed_by(command)
        except InputError as error:
            notices = [
                f"{report} keeps its old names, because {error}.",
                "To renew it, run the `somlens cluster` command at its foot again with --force, "
                "and then name the clusters.",
            ]
    save_model(model, path)
    written, summary = [path], path.with_name(SUMMARY)
    if contents:
        write_report(contents, model, report, saved)
        written.append(report)
    if path.name == MODEL and summary.exists():
        try:
            if not contents:
                raise InputError("it may be that of another model")
            rename_in_summary(summary, old_names, model.names)
            written.append(summary)
        except InputError as error:
            notices.append(f"{summary} keeps its old names, because {error}.")
    return [f"Wrote {listed(written, last=' and ')}", *notices]
