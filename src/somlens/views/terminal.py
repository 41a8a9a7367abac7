"""Findings, drift and the comparison of methods, as short tables for a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group
from rich.table import Table
from rich.text import Text

from somlens.explain.verdict import MOST_WARNINGS
from somlens.model.history import described
from somlens.views.colours import cluster_colour
from somlens.wording import counted, percent, printable, shortened

if TYPE_CHECKING:
    from somlens.explain.comparison import Comparison, MeanAndSd, Standing
    from somlens.explain.findings import Findings
    from somlens.model.drift import Drift, Shift
    from somlens.model.model import Model

# The table of drift lists the columns that moved, but no fewer and no more than these.
FEWEST_COLUMNS, MOST_COLUMNS = 3, 10
# The table of old clusters by new ones has room for this many.
MOST_MIGRATED = 12


def print_findings(findings: Findings, model: Model, console: Console) -> None:
    """Print a line for each cluster, the score against known classes, the verdict and warnings."""
    share = ">Weight" if findings.weighted else ">"
    table = _table("", ">Rows", share, "What sets it apart (its median or share vs everyone's)")
    for profile in findings.profiles:
        traits = [str(trait) for trait in profile.traits + profile.described]
        name = model.names[profile.cluster] or profile.label
        table.add_row(
            _label(profile.cluster, ""),
            f"{profile.size:,}",
            percent(profile.share),
            Group(
                *[_text(name, "bold")] * bool(name), _Phrases(traits or [profile.without_traits])
            ),
        )
    console.print("", table, sep="")
    if model.migration and model.migration.drift:
        print_drift(model.migration.drift, model, console)
    console.print()
    _print_history(model, console)
    if confusion := findings.confusion:
        truth = shortened(model.plan.truth or "")
        scores = f"accuracy {confusion.accuracy:.1%}, adjusted Rand index {confusion.ari:.2f}"
        _say(console, f"Against {truth}: {scores}.")
    if findings.reason:
        _say(console, findings.reason)
    _say(console, findings.verdict)
    for warning in findings.warnings[:MOST_WARNINGS]:
        _say(console, warning, "yellow")


def _print_history(model: Model, console: Console) -> None:
    """Print the rows by old and new cluster, if the model was made from another, and its edits."""
    if migration := model.migration:
        counts = migration.table(MOST_MIGRATED)
        table = _table("By the earlier model", *(f">Now {new}" for new in range(counts.shape[1])))
        for old, (name, row) in enumerate(zip(migration.old_names, counts, strict=False)):
            cells = (f"{count:,}" if count else "" for count in row)
            table.add_row(_label(old, name), *cells)
        console.print(table, "", sep="")
        if max(len(migration.old_names), model.n_clusters) > MOST_MIGRATED:
            _say(console, f"That table shows the first {MOST_MIGRATED} clusters; --json has all.")
        for remark in migration.remarks():
            _say(console, remark)
    if model.edits:
        _say(console, described(model.edits))


def print_drift(drift: Drift, model: Model, console: Console) -> None:
    """Print the clusters and the most changed columns, then and now, and the verdict."""
    clusters = _table("Cluster", ">Then", ">Now", "")
    for cluster, (name, shift) in enumerate(zip(model.names, drift.clusters, strict=True)):
        clusters.add_row(_label(cluster, name), *_shift_cells(shift))
    moved = sum(column.shift.flagged for column in drift.columns)
    columns = _table("Most changed columns", ">Then", ">Now", "", "")
    for column in drift.columns[: min(max(moved, FEWEST_COLUMNS), MOST_COLUMNS)]:
        means = "mean {} then, {} now".format(*column.mean_texts) if column.mean_texts else ""
        columns.add_row(_text(column.shift.subject), *_shift_cells(column.shift), means)
    console.print("", clusters, "", columns, "", sep="")
    _say(console, drift.verdict)


def print_comparison(comparison: Comparison, console: Console) -> None:
    """Print a line for each method, then what the figures mean and why any are missing."""
    table = Table("Method", "Weights", box=None, header_style="bold", pad_edge=False)
    for header in ("Accuracy", "ARI", "Within", "Between", "Dead"):
        table.add_column(header, justify="right", overflow="fold")
    for one in (standings := comparison.methods + comparison.relatives):
        name = f"+ {one.relative}" if one.relative else one.method
        table.add_row(name, one.weighting, *_standing_cells(one))
    console.print("", table, "", sep="")
    problems = dict.fromkeys(f"Not run: {one.problem}" for one in standings if one.problem)
    for line in [*_legend(comparison), *problems]:
        _say(console, line)


def _shift_cells(shift: Shift) -> tuple[str, str, Text]:
    return percent(shift.then), percent(shift.now), Text("moved" if shift.flagged else "", "yellow")


@dataclass(frozen=True)
class _Phrases:
    """A list that wraps between its phrases, and within one only if that is too long for a line."""

    phrases: list[str]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        line, *others = map(printable, self.phrases)
        for phrase in others:
            if cell_len(f"{line}; {phrase};") > options.max_width:
                yield Text(f"{line};")
                line = phrase
            else:
                line = f"{line}; {phrase}"
        yield Text(line)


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
    return _text(f"{cluster} {shortened(name)}".strip(), f"bold {cluster_colour(cluster)}")


def _text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)


def _say(console: Console, words: str, style: str = "") -> None:
    console.print(_text(words, style), soft_wrap=True)


def _standing_cells(standing: Standing) -> list[str]:
    if not (standing.accuracy and standing.ari and standing.within and standing.between):
        return ["not run"]
    return [
        f"{standing.accuracy.mean:.1%} ± {100 * standing.accuracy.sd:4.1f}",
        f"{standing.ari.mean:z.2f}",
        _distance(standing.within),
        _distance(standing.between),
        f"{standing.dead_units.mean:.0%}" if standing.dead_units else "",
    ]


def _distance(score: MeanAndSd) -> str:
    return f"{score.mean:.3f} ± {score.sd:.3f}"


def _legend(comparison: Comparison) -> list[str]:
    return [
        f"{counted(comparison.n_rows, 'row')}, {counted(len(comparison.columns_used), 'column')}, "
        f"{comparison.n_clusters} clusters, scored against {shortened(comparison.truth)}. "
        f"Mean ± standard deviation of {counted(comparison.runs, 'run')}.",
        "chen2017 is the paper's procedure: equal weights give its Euclidean distance, "
        "standard its standardised distance, cv its own.",
        "A line with + is two-stage with one of the paper's relatives: Ward's method or PAM as "
        "the second stage, a map that grows, or a shrinkage of 2.",
        f"Distances within and between clusters ({comparison.linkage} linkage) are on columns "
        "scaled to [0, 1], unweighted. Dead: map units that win no row.",
    ]
