"""Findings and drift as short tables for a terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from somlens.explain.drift import ColumnDrift, Drift
from somlens.explain.findings import Findings
from somlens.explain.wording import counted, figure_within, percent, shortened
from somlens.views.colours import cluster_colour
from somlens.views.text import printable

MOST_WARNINGS, MOST_COLUMNS = 3, 10


def print_findings(findings: Findings, console: Console) -> None:
    """Print a line for each cluster, the score against known classes, the verdict and warnings."""
    table = _table("", ">Rows", ">", "What sets it apart (cluster vs everyone)")
    for profile in findings.profiles:
        traits = "; ".join(map(str, profile.traits + profile.described)) or "nothing stands out"
        label = _label(profile.cluster, profile.name)
        table.add_row(label, f"{profile.size:,}", percent(profile.share), _text(traits))
    console.print("", table, "", sep="")
    if confusion := findings.confusion:
        truth = shortened(findings.model.plan.truth or "")
        scores = f"accuracy {confusion.accuracy:.1%}, adjusted Rand index {confusion.ari:.2f}"
        _say(console, f"Against {truth}: {scores}.")
    _say(console, findings.verdict)
    for warning in findings.warnings[:MOST_WARNINGS]:
        _say(console, warning, "yellow")


def print_drift(drift: Drift, console: Console) -> None:
    """Print the clusters' shares then and now, the columns that moved, and the verdict."""
    table = _table("Cluster", ">Then", ">Now", "")
    for cluster, (name, shift) in enumerate(zip(drift.names, drift.clusters, strict=True)):
        flag = Text("moved" if shift.flagged else "", "yellow")
        table.add_row(_label(cluster, name), percent(shift.then), percent(shift.now), flag)
    console.print("", table, "", sep="")
    if moved := [column for column in drift.columns if column.shift.flagged]:
        table = _table("Rows with", ">Then", ">Now", "")
        for column in moved[:MOST_COLUMNS]:
            shift = column.shift
            table.add_row(
                _text(shift.subject), *map(percent, (shift.then, shift.now)), _means(column)
            )
        if len(moved) > MOST_COLUMNS:
            table.add_row(f"and {counted(len(moved) - MOST_COLUMNS, 'more column')}")
        console.print(table, "", sep="")
    _say(console, drift.verdict)


def _means(column: ColumnDrift) -> str:
    then, now = column.mean_then, column.mean_now
    if then is None or now is None:
        return ""
    return "mean {} then, {} now".format(*(figure_within(m, abs(now - then)) for m in (then, now)))


def _table(*headers: str) -> Table:
    """A table without lines. A header that begins with ">" is aligned to the right."""
    table = Table(box=None, header_style="bold")
    for header in headers:
        if header.startswith(">"):
            table.add_column(header[1:], justify="right", no_wrap=True)
        else:
            table.add_column(header, overflow="fold")
    return table


def _label(cluster: int, name: str) -> Text:
    return _text(f"{cluster} {shortened(name, 24)}".strip(), f"bold {cluster_colour(cluster)}")


def _text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)


def _say(console: Console, words: str, style: str = "") -> None:
    console.print(_text(words, style), soft_wrap=True)
