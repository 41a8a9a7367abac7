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
    *,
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
    preparing: options.Preparing,
    clusterer: Annotated[
        str,
        Option(metavar="NAME", help="What clusters the units in two-stage: kmeans, ward or pam."),
    ] = "kmeans",
    shape: Annotated[
        str | None, Option(metavar="12x8", help="The map's rows and columns, or 'grow'.")
    ] = None,
    topology: Annotated[
        str | None, Option(metavar="NAME", help="The map's grid: hexagonal or rectangular.")
    ] = None,
    shrinkage: Annotated[
        float | None, Option(metavar="ROWS", help="Smooth the map where it has few rows.")
    ] = None,
    job: Job,
) -> None:
    """Find the clusters in a table. Write them, a model and a report."""
    from somlens.cli.rehearsal import is_first_run, rehearsing

    if is_first_run():  # The helper can start while the other modules load.
        job.context.with_resource(rehearsing())

    from somlens.cli import parsing
    from somlens.model import fitting
    from somlens.model.archive import load_model

    old = load_model(like) if like else None
    if old and not _is_typed(job.context, "method"):
        preparing = preparing._replace(method=old.recipe.method)
    som = parsing.map_settings(preparing.method, shape, topology, shrinkage)
    recipe = parsing.recipe(
        preparing, n_clusters=parsing.cluster_count(k), clusterer=clusterer, som=som
    )
    fit = partial(fitting.fit)
    if old:
        from somlens.model.editing.refitting import refit

        recipe, fit = _like(old, recipe, job.context), partial(refit, old=old)
    job.run(partial(fit, recipe=recipe, confidence=True), output or default_folder(job.file), old)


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
