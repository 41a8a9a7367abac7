"""`somlens compare`: the paper's experiment, on any labelled table."""

from typing import Annotated, Literal

from typer import Option

from somlens.cli import options
from somlens.cli.console import notice, print_json, results_console, working


def compare(
    *,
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
    columns: options.Columns,
    reading: options.FileOptions,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Score every method and weighting against known classes."""
    from somlens.cli import parsing
    from somlens.explain.comparison import compare_methods
    from somlens.files.batches import Batch, Whole
    from somlens.files.opening import read_table
    from somlens.model.fitting import plan_of
    from somlens.model.recipe import Recipe
    from somlens.views.notices import describe_guesses
    from somlens.views.terminal import print_comparison

    overrides = parsing.overrides(columns, options.Roles(truth=truth))
    recipe = Recipe("auto" if k is None else k, columns=overrides, seed=seed)
    with working():
        table = read_table(file, reading.settings())
        notice(*table.notices)
        notice(*describe_guesses(plan_of(Whole(Batch(table)), recipe)[0], recipe))
        comparison = compare_methods(table, recipe, runs, linkage)
    if json:
        print_json(comparison.to_json())
    else:
        print_comparison(comparison, results_console())
