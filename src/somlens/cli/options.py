"""Arguments and options that several commands share, alone or in groups.

Nothing heavy is imported here or at the top of any command, so that `--help` is instant.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

if TYPE_CHECKING:
    from somlens.files.reading.source import ReadOptions


def spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command with each group's fields in the group's place, since Typer knows no groups.

    A group is a parameter whose type is a named tuple. It may hold other groups.
    """

    def is_group(parameter: Parameter) -> bool:
        return hasattr(parameter.annotation, "_fields")

    def flat(owner: Callable[..., Any]) -> Iterator[Parameter]:
        for own in signature(owner).parameters.values():
            yield from (
                flat(own.annotation) if is_group(own) else [own.replace(kind=own.KEYWORD_ONLY)]
            )

    def called(owner: Callable[..., Any], given: dict[str, Any]) -> Any:
        wanted = signature(owner).parameters.items()
        return owner(
            **{n: called(p.annotation, given) if is_group(p) else given[n] for n, p in wanted}
        )

    @wraps(command)
    def run(**given: Any) -> None:
        called(command, given)

    run.__signature__ = Signature(list(flat(command)))  # type: ignore[attr-defined]
    run.__annotations__ = {own.name: own.annotation for own in flat(command)}
    return run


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

AsOf = Annotated[
    str | None, _columns("Count dates back from this day; else the fitted table's latest.", "DATE")
]
Title = Annotated[str | None, Option(metavar="TEXT", help="The report's heading.")]
Memory = Annotated[
    str | None,
    _size("SIZE", "Read in batches a table that would take more, as in 2GB; else by what is free."),
]
Scheduler = Annotated[
    str | None, _size("ADDRESS", "Work on this Dask cluster. Parquet in; a folder of parts out.")
]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print the results as one JSON object.")]
Force = Annotated[bool, Option("--force", help="Replace earlier results.")]

_Texts = list[str] | None


class FileOptions(NamedTuple):
    """How a file's bytes become cells."""

    separator: Annotated[str | None, _reading("CHAR", "What separates the cells.")] = None
    decimal: Annotated[str | None, _reading("CHAR", "The decimal mark: . or ,")] = None
    encoding: Annotated[str | None, _reading("NAME", "The text encoding, such as gb18030.")] = None
    header_row: Annotated[
        int | None, _reading("N", "The row of column names, from 1; 0 for none.")
    ] = None
    sheet: Annotated[str | None, _reading("NAME", "The sheet of a workbook.")] = None
    keep_all_rows: Annotated[
        bool, _reading("", "Take no row under the header for a total or a note.", "--keep-all-rows")
    ] = False

    def settings(self, fitted_decimals: Mapping[str, str] = {}) -> "ReadOptions":
        """These options, with a model's decimal marks by the names of the file's columns."""
        from somlens.files.reading.source import ReadOptions

        return ReadOptions(**self._asdict(), fitted_decimals=fitted_decimals)


class Columns(NamedTuple):
    """Which columns are clustered on, and as what."""

    use: Annotated[_Texts, _columns("Cluster on these only: names or globs, with commas.")] = None
    ignore: Annotated[_Texts, _columns("Leave these out.")] = None
    categorical: Annotated[_Texts, _columns("Treat these as categories, even if numeric.")] = None
    numeric: Annotated[
        _Texts, _columns("Treat these as numbers; a date as days before --as-of.")
    ] = None
    ordinal: Annotated[
        _Texts, _columns("An ordered scale, as in 'Q*=Never<Sometimes<Always'.", "COLS=SCALE")
    ] = None
    missing: Annotated[
        _Texts,
        _columns(
            "More codes for a blank: -999,'(X)' or 'Q*=9'. With none, no code is guessed.", "CODES"
        ),
    ] = None
    as_of: AsOf = None


class Roles(NamedTuple):
    """The columns that have another use than to be clustered on."""

    truth: Annotated[
        str | None, _columns("Known classes: scored against, never fitted on.", "COL")
    ] = None
    describe: Annotated[_Texts, _columns("Profile these, but don't cluster on them.")] = None
    sample_weight: Annotated[str | None, _columns("How much each row counts.", "COL")] = None
    label: Annotated[str | None, _columns("Names the rows, in the report.", "COL")] = None


class Preparing(NamedTuple):
    """All that decides how the columns are prepared and weighted."""

    columns: Columns
    roles: Roles
    method: Annotated[
        str, Option(metavar="NAME", help="refined, two-stage, chen2017 or kmeans.")
    ] = "refined"
    weighting: Annotated[
        str, Option(metavar="NAME", help="auto, cv, standard or equal, and changes: 'auto,age=2'.")
    ] = "auto"
    metric: Annotated[
        str,
        Option(
            metavar="NAME", help="euclidean; with two-stage and kmeans also manhattan or cosine."
        ),
    ] = "euclidean"
    seed: Seed = 0
