"""The comparison of methods as a table for a terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from somlens.explain.comparison import Comparison, Spread, Standing
from somlens.wording import counted, printable, shortened


def print_comparison(comparison: Comparison, console: Console) -> None:
    """Print a line for each method, then what the figures mean and why any are missing."""
    table = Table("Method", "Weights", box=None, header_style="bold", pad_edge=False)
    for header in ("Accuracy", "ARI", "Within", "Between", "Dead"):
        table.add_column(header, justify="right", overflow="fold")
    for standing in comparison.methods:
        table.add_row(standing.method, standing.weighting, *_cells(standing))
    console.print("", table, "", sep="")
    problems = dict.fromkeys(f"Not run: {one.problem}" for one in comparison.methods if one.problem)
    for line in [*_legend(comparison), *problems]:
        console.print(Text(printable(line)), soft_wrap=True)


def _cells(standing: Standing) -> list[str]:
    if not (standing.accuracy and standing.ari and standing.within and standing.between):
        return ["not run"]
    return [
        f"{standing.accuracy.mean:.1%} ± {100 * standing.accuracy.sd:4.1f}",
        f"{standing.ari.mean:z.2f}",
        _distance(standing.within),
        _distance(standing.between),
        f"{standing.dead_units.mean:.0%}" if standing.dead_units else "",
    ]


def _distance(spread: Spread) -> str:
    return f"{spread.mean:.3f} ± {spread.sd:.3f}"


def _legend(comparison: Comparison) -> list[str]:
    return [
        f"{counted(comparison.n_rows, 'row')}, {counted(len(comparison.columns_used), 'column')}, "
        f"{comparison.n_clusters} clusters, scored against {shortened(comparison.truth)}. "
        f"Mean ± standard deviation of {counted(comparison.runs, 'run')}.",
        "chen2017 is the paper's procedure: equal weights give its Euclidean distance, "
        "standard its standardised distance, cv its own.",
        f"Distances within and between clusters ({comparison.linkage} linkage) are on columns "
        "scaled to [0, 1], unweighted. Dead: map units that win no row.",
    ]
