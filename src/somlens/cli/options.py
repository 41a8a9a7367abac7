"""Arguments and options that several commands share.

Nothing heavy is imported here or at the top of any command, so that `--help` is instant.
"""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option


def _columns(help: str, metavar: str = "COLS") -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="Columns")


def _reading(metavar: str, help: str, *names: str) -> Any:
    return Option(
        *names, metavar=metavar, help=help, rich_help_panel="Reading (detected if not given)"
    )


def _size(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="Large tables")


File = Annotated[
    Path,
    Argument(metavar="FILE", help="A CSV, TSV, Parquet or Excel file, or - for standard input."),
]
ModelPath = Annotated[
    Path, Argument(metavar="MODEL", help="The folder that `cluster` wrote, or its model.somlens.")
]

Method = Annotated[str, Option(metavar="NAME", help="refined, two-stage, chen2017 or kmeans.")]
Clusterer = Annotated[
    str, Option(metavar="NAME", help="What clusters the units in two-stage: kmeans, ward or pam.")
]
Weighting = Annotated[
    str, Option(metavar="NAME", help="auto, cv, standard or equal, and changes: 'auto,age=2'.")
]
Metric = Annotated[
    str,
    Option(metavar="NAME", help="euclidean; with two-stage and kmeans also manhattan or cosine."),
]

Truth = Annotated[
    str | None,
    Option(
        metavar="COL",
        help="Known classes: scored against, never fitted on.",
        rich_help_panel="Columns",
    ),
]
Use = Annotated[list[str] | None, _columns("Cluster on these only: names or globs, with commas.")]
Ignore = Annotated[list[str] | None, _columns("Leave these out.")]
Describe = Annotated[list[str] | None, _columns("Profile these, but don't cluster on them.")]
Categorical = Annotated[list[str] | None, _columns("Treat these as categories, even if numeric.")]
Numeric = Annotated[
    list[str] | None, _columns("Treat these as numbers; a date as days before --as-of.")
]
Ordinal = Annotated[
    list[str] | None, _columns("An ordered scale, as in 'Q*=Never<Sometimes<Always'.", "COLS=SCALE")
]
Missing = Annotated[
    list[str] | None,
    _columns(
        "More codes for a blank: -999,'(X)' or 'Q*=9'. With none, no code is guessed.", "CODES"
    ),
]
AsOf = Annotated[
    str | None, _columns("Count dates back from this day; else the fitted table's latest.", "DATE")
]
Label = Annotated[
    str | None,
    Option(metavar="COL", help="Names the rows, in the report.", rich_help_panel="Columns"),
]
Title = Annotated[str | None, Option(metavar="TEXT", help="The report's heading.")]
SampleWeight = Annotated[
    str | None,
    Option(metavar="COL", help="How much each row counts.", rich_help_panel="Columns"),
]

Separator = Annotated[str | None, _reading("CHAR", "What separates the cells.")]
Decimal = Annotated[str | None, _reading("CHAR", "The decimal mark: . or ,")]
Encoding = Annotated[str | None, _reading("NAME", "The text encoding, such as gb18030.")]
HeaderRow = Annotated[int | None, _reading("N", "The row of column names, from 1; 0 for none.")]
Sheet = Annotated[str | None, _reading("NAME", "The sheet of a workbook.")]
KeepAllRows = Annotated[
    bool, _reading("", "Take no row under the header for a total or a note.", "--keep-all-rows")
]

Memory = Annotated[
    str | None,
    _size("SIZE", "Read in batches a table that would take more, as in 2GB; else by what is free."),
]
Scheduler = Annotated[
    str | None, _size("ADDRESS", "Work on this Dask cluster. Parquet in; a folder of parts out.")
]

Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print the results as one JSON object.")]
Format = Annotated[
    Literal["csv", "parquet", "xlsx"] | None,
    Option(help="The format of the table of clusters; else csv, or parquet with --scheduler."),
]
NoReport = Annotated[bool, Option("--no-report", help="Skip the report: faster.")]
Force = Annotated[bool, Option("--force", help="Replace earlier results.")]
