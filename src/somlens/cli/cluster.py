"""`somlens cluster`: a table in; its clusters, a model and a report out."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from somlens.cli import options
from somlens.cli.delivery import Job
from somlens.cli.folder import default_folder
from somlens.errors import InputError

if TYPE_CHECKING:
    from somlens.model.model import Model
    from somlens.model.recipe import Recipe


def cluster(
    context: Context,
    file: options.File,
    k: Annotated[
        str, Option("-k", "--clusters", metavar="K", help="How many clusters: 4, 3-7 or auto.")
    ] = "auto",
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="The folder for results; else FILE.somlens."),
    ] = None,
    like: Annotated[
        Path | None,
        Option(metavar="MODEL", help="Refit this model: its options, numbers and names stay."),
    ] = None,
    method: options.Method = "refined",
    clusterer: options.Clusterer = "kmeans",
    weighting: options.Weighting = "auto",
    metric: options.Metric = "euclidean",
    truth: options.Truth = None,
    use: options.Use = None,
    ignore: options.Ignore = None,
    describe: options.Describe = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    ordinal: options.Ordinal = None,
    missing: options.Missing = None,
    as_of: options.AsOf = None,
    sample_weight: options.SampleWeight = None,
    label: options.Label = None,
    title: options.Title = None,
    shape: Annotated[
        str | None, Option(metavar="12x8", help="The map's rows and columns, or 'grow'.")
    ] = None,
    topology: Annotated[
        str | None, Option(metavar="NAME", help="The map's grid: hexagonal or rectangular.")
    ] = None,
    shrinkage: Annotated[
        float | None, Option(metavar="ROWS", help="Smooth the map where it has few rows.")
    ] = None,
    format: options.Format = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header_row: options.HeaderRow = None,
    sheet: options.Sheet = None,
    keep_all_rows: options.KeepAllRows = False,
    memory: options.Memory = None,
    scheduler: options.Scheduler = None,
    seed: options.Seed = 0,
    json: options.Json = False,
    no_report: options.NoReport = False,
    force: options.Force = False,
) -> None:
    """Find the clusters in a table. Write them, a model and a report."""
    from somlens.cli import parsing
    from somlens.files.reading.source import ReadOptions
    from somlens.model import fitting
    from somlens.model.archive import load_model
    from somlens.model.editing.refitting import refit
    from somlens.model.recipe import Recipe

    old = load_model(like) if like else None
    if old and not _is_typed(context, "method"):
        method = old.recipe.method
    recipe = Recipe(
        n_clusters=parsing.cluster_count(k),
        method=method,
        clusterer=clusterer,
        weighting=parsing.weighting(weighting),
        metric=metric,
        som=parsing.map_settings(method, shape, topology, shrinkage),
        columns=parsing.overrides(
            use,
            ignore,
            describe,
            categorical,
            truth,
            sample_weight,
            numeric=numeric,
            ordinal=ordinal,
            missing=missing,
            as_of=as_of,
            label=label,
        ),
        seed=seed,
    )
    if old:
        recipe = _like(old, recipe, context)
    fit = partial(refit, old=old) if old else fitting.fit
    marks = old.plan.decimals if old else {}
    reading = ReadOptions(separator, decimal, encoding, header_row, sheet, keep_all_rows, marks)
    job = Job(context, file, reading, memory, scheduler, format, json, no_report, force, title)
    job.run(partial(fit, recipe=recipe, confidence=True), output or default_folder(file), old)


def _like(old: "Model", given: "Recipe", context: Context) -> "Recipe":
    """The model's recipe, with what the command line adds about columns.

    The options that shape the clusters must agree with it.
    """
    recipe, grid, own = old.recipe, old.som and old.som.grid, old.recipe.map_settings
    agrees = {
        "k": given.n_clusters in (recipe.n_clusters, old.n_clusters),
        "method": given.method == recipe.method,
        "clusterer": given.clusterer == recipe.clusterer,
        "metric": given.metric == recipe.metric,
        "weighting": given.weighting == recipe.weighting,
        "use": given.columns.use == recipe.columns.use,
        "shape": given.som and grid and own and given.som.shape in (grid.shape, own.shape, "auto"),
        "topology": given.som and grid and given.som.topology == grid.topology,
        "shrinkage": given.som and own and given.som.shrinkage == own.shrinkage,
    }
    for name in agrees:
        if _is_typed(context, name) and not agrees[name]:
            option, fix = ("-k", ", and use `somlens edit`") if name == "k" else (f"--{name}", "")
            raise InputError(
                f"{option} differs from the model in --like, whose clusters are to be kept. "
                f"Leave it out{fix}, or leave out --like to fit afresh."
            )
    added = {
        name: getattr(recipe.columns, name) + value if isinstance(value, tuple) else value
        for name, value in vars(given.columns).items()
        if value and name != "use"
    }
    seed = given.seed if _is_typed(context, "seed") else recipe.seed
    return replace(recipe, columns=replace(recipe.columns, **added), seed=seed)


def _is_typed(context: Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name != "DEFAULT"
