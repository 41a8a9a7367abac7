"""`somlens compare`: the paper's experiment, on any labelled table."""

from typing import Annotated, Literal

from typer import Option

from somlens.cli import options
from somlens.cli.console import notice, print_json, results_console, working


def compare(
    file: options.File,
    truth: Annotated[str, Option(metavar="COL", help="The known classes to score against.")],
    runs: Annotated[int, Option(min=1, help="Fits of each method, each with its own seed.")] = 10,
    k: Annotated[
        int | None,
        Option("-k", "--clusters", metavar="K", help="How many clusters; else one for each class."),
    ] = None,
    linkage: Annotated[
        Literal["centroid", "average", "within-groups", "ward"],
        Option(help="How the distance between two clusters is measured."),
    ] = "centroid",
    use: options.Use = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    ordinal: options.Ordinal = None,
    missing: options.Missing = None,
    as_of: options.AsOf = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header_row: options.HeaderRow = None,
    sheet: options.Sheet = None,
    keep_all_rows: options.KeepAllRows = False,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Score every method and weighting against known classes."""
    from somlens.cli import parsing
    from somlens.explain.comparison import compare_methods
    from somlens.files.batches import Batch, Whole
    from somlens.files.opening import read_table
    from somlens.files.reading.source import ReadOptions
    from somlens.model.fitting import plan_of
    from somlens.model.recipe import Recipe
    from somlens.views.notices import describe_guesses
    from somlens.views.terminal import print_comparison

    columns = parsing.overrides(
        use,
        ignore,
        None,
        categorical,
        truth,
        None,
        numeric=numeric,
        ordinal=ordinal,
        missing=missing,
        as_of=as_of,
    )
    recipe = Recipe("auto" if k is None else k, columns=columns, seed=seed)
    with working():
        table = read_table(
            file, ReadOptions(separator, decimal, encoding, header_row, sheet, keep_all_rows)
        )
        notice(*table.notices)
        notice(*describe_guesses(plan_of(Whole(Batch(table)), recipe)[0], recipe))
        comparison = compare_methods(table, recipe, runs, linkage)
    if json:
        print_json(comparison.to_json())
    else:
        print_comparison(comparison, results_console())
