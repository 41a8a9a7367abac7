"""`somlens inspect`: what `cluster` would do with each column, and why."""

from typing import TYPE_CHECKING

from somlens.cli import options
from somlens.cli.console import as_flags, notice, print_json, results_console, working
from somlens.wording import printable

if TYPE_CHECKING:
    import polars as pl


def inspect(
    *,
    file: options.File,
    preparing: options.Preparing,
    reading: options.FileOptions,
    memory: options.Memory = None,
    json: options.Json = False,
) -> None:
    """Show what `cluster` would do with each column, and why. Writes nothing."""
    from somlens.cli import parsing
    from somlens.files.opening import open_batches
    from somlens.model.fitting import weighted_plan
    from somlens.model.results import column_frame
    from somlens.wording import counted

    recipe, settings = parsing.recipe(preparing), reading.settings()
    with working(), open_batches(file, settings, notice, parsing.byte_count(memory)) as batches:
        plan, feature_weights, n_rows = weighted_plan(batches, recipe)
    columns = column_frame(plan, feature_weights, recipe.metric)
    notice(f"Read {counted(n_rows, 'row')}, {counted(len(columns), 'column')}.")
    if json:
        print_json({"n_rows": n_rows, "columns": columns.to_dicts()})
    else:
        _print_columns(columns)


def _print_columns(columns: "pl.DataFrame") -> None:
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        Column("Column", overflow="fold"),
        Column("Role", no_wrap=True),
        Column("Weight", justify="right", no_wrap=True),
        Column("Share", justify="right", no_wrap=True),
        Column("Treatment", overflow="fold"),
        box=None,
    )
    for name, role, treatment, weight, share, remark in columns.iter_rows():
        figures = ("", "") if weight is None else (f"{weight:.3g}", f"{share:.1%}")
        cells = name, role, *figures, "; ".join(filter(None, (treatment, remark)))
        table.add_row(*(Text(printable(as_flags(cell))) for cell in cells))
    console = results_console()
    console.print(table)
    console.print("Share: how much of the distance between rows comes from the column.")
