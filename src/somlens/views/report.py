"""HTML: the report, which needs no other file and makes no request, and a notebook's display."""

from functools import cache
from pathlib import Path

import jinja2
import numpy as np
from markupsafe import Markup

from somlens import wording
from somlens.explain.picture import map_picture
from somlens.explain.traits import Trait
from somlens.files.atomic import atomic_write
from somlens.model.model import Model
from somlens.model.weighing import screened_out
from somlens.views import colours
from somlens.views.contents import MOST_CLUSTERS, Contents, encode_contents, shown_picture
from somlens.views.svg import Drawing

MOST_COLUMNS = 500
NOTEBOOK_COLUMNS = 6


def write_report(contents: Contents, model: Model, page: Path, saved: Path | None = None) -> None:
    """Write the report to `page`, and to `saved` the contents from which it can be drawn again."""
    html = _render(
        "report.html",
        model,
        **vars(contents),
        profiles=contents.findings.profiles,
        drawing=Drawing(contents.findings.picture),
        screened_out=set(screened_out(model.plan, model.recipe)),
        weights=model.plan.column_weights(model.feature_weights),
    )
    with atomic_write(page) as draft:
        draft.write_text(html, "utf-8")
    if saved:
        with atomic_write(saved) as draft:
            draft.write_bytes(encode_contents(contents, model))


def model_html(model: Model) -> str:
    """A notebook's display of the model alone, with no script: sizes, heaviest columns and map."""
    drawing = model.som and Drawing(shown_picture(map_picture(model), NOTEBOOK_COLUMNS))
    return _render("notebook.html", model, drawing=drawing, most_columns=NOTEBOOK_COLUMNS)


def _render(template: str, model: Model, **values: object) -> str:
    shares = model.plan.shares(model.feature_weights, model.space.metric)
    return _environment().get_template(template).render(model=model, shares=shares, **values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("somlens.views"),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals.update(
        colours=colours, most_clusters=MOST_CLUSTERS, most_columns=MOST_COLUMNS
    )
    environment.filters.update(
        figure=wording.figure,
        percent=wording.percent,
        counted=wording.counted,
        shortened=wording.shortened,
        thousands="{:,}".format,
        lanes=_lanes,
    )
    return environment


def _printable(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return wording.printable(str(value)) if is_text else value


def _lanes(trait: Trait) -> list[list[float]]:
    """For the cluster and for everyone: where a bar starts, is marked and ends, in per cent."""
    if trait.kind == "share":
        return [[0, *[round(100 * share, 1)] * 2] for share in (trait.value, trait.everyone)]
    # Halving keeps the difference between values near -1e308 and 1e308 finite.
    low, high = np.array(trait.axis) / 2
    quartiles = np.array(trait.quantiles)[:, 1:4] / 2
    return list(((quartiles - low) / ((high - low) or 1) * 100).round(1).tolist())
