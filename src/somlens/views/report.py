"""The report: one HTML page that needs no other file and makes no request."""

import platform
from functools import cache
from pathlib import PurePath

import jinja2
import numba
import numpy as np
import polars as pl
from markupsafe import Markup

import somlens
from somlens import wording
from somlens.explain.findings import Findings
from somlens.explain.picture import map_picture
from somlens.explain.traits import Trait
from somlens.explain.verdict import MOST_WARNINGS
from somlens.model.model import Model
from somlens.views import colours
from somlens.views.svg import drawing_of
from somlens.wording import printable

# What keeps a page bounded. The findings' JSON has everything.
LIMITS = {"clusters": 48, "contrasts": 40, "columns": 500, "classes": 48}


def render_report(findings: Findings, command: str = "") -> str:
    """The page, to be saved as UTF-8. `command` is the line or call that made the model."""
    model = findings.model
    weights = model.feature_weights
    versions = {"somlens": somlens.__version__, "Python": platform.python_version()}
    versions |= {"NumPy": np.__version__, "Numba": numba.__version__, "Polars": pl.__version__}
    return template("report.html").render(
        findings=findings,
        model=model,
        title=PurePath(findings.source).name,
        profiles=findings.profiles[: LIMITS["clusters"]],
        warnings=findings.warnings[:MOST_WARNINGS],
        drawing=drawing_of(findings.picture),
        weights=model.plan.column_weights(weights),
        shares=model.plan.shares(weights, model.space.metric),
        command=command,
        versions=versions,
    )


def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("somlens.views"),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals.update(colours=colours, limits=LIMITS)
    environment.filters.update(
        figure=wording.figure,
        percent=wording.percent,
        counted=wording.counted,
        shortened=wording.shortened,
        thousands="{:,}".format,
        lanes=_lanes,
    )
    return environment


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _lanes(trait: Trait) -> list[list[float]]:
    """For the cluster and for everyone: where a bar starts, is marked and ends, in per cent."""
    if trait.kind == "share":
        return [[0, *[round(100 * share, 1)] * 2] for share in (trait.value, trait.everyone)]
    halves = np.array(trait.quantiles) / 2  # their differences cannot overflow
    low, high = min(halves[0, 1], halves[1, 0]), max(halves[0, 3], halves[1, 4])
    return list(((halves[:, 1:4] - low) / ((high - low) or 1) * 100).round(1).tolist())


PLANES = 6


def model_html(model: Model) -> str:
    """The clusters' sizes and the heaviest columns, with the map and its planes if there is one."""
    drawing = None if model.som is None else drawing_of(map_picture(model), PLANES)
    shares = model.plan.shares(model.feature_weights, model.space.metric)
    heaviest = sorted(shares.items(), key=lambda pair: -pair[1])[:PLANES]
    return template("notebook.html").render(model=model, drawing=drawing, heaviest=heaviest)
