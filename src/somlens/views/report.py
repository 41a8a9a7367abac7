"""HTML: the reports, which need no other file and make no request, and a notebook's display."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path

import jinja2
import numpy as np
from markupsafe import Markup

from somlens import __version__, wording
from somlens.explain.contrasts import Contrast
from somlens.explain.distributions import Pair
from somlens.explain.findings import MOST_CLUSTERS
from somlens.explain.phrases import capitalised
from somlens.explain.picture import map_picture
from somlens.explain.profiles import Profile
from somlens.explain.separation import APART
from somlens.explain.traits import Trait
from somlens.files.atomic import atomic_write
from somlens.kernels.compiling import cache_folder
from somlens.model.drift import RowCounts, Shift, drift_of
from somlens.model.history import described
from somlens.model.model import Model
from somlens.model.weighing import screened_out
from somlens.views import colours
from somlens.views.contents import Contents, encode_contents, shown_picture
from somlens.views.flow import flow_of
from somlens.views.svg import Drawing, histogram

MOST_COLUMNS = 500
NOTEBOOK_COLUMNS = 6
NAME_LENGTH = 120
# A cluster is plainly higher or lower than everyone from this many standard deviations.
PLAIN_LEANING = 0.2
# A line may break here in a name without spaces, such as NumWebVisits or body_mass.
PIECE_BREAK = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=_)(?=[^\W\d_]{3})")


def write_report(contents: Contents, model: Model, page: Path, saved: Path | None = None) -> None:
    """Write the report to `page`, and to `saved` the contents from which it can be drawn again."""
    findings = contents.findings
    compared = [distribution.column for distribution in findings.distributions]
    names, solutions = _names(model.names, findings.profiles), findings.solutions
    views = {"main": (Drawing(findings.picture), names)}
    for own in solutions:
        others = _names(("",) * own.k, own.profiles)
        views[f"k{own.k}"] = Drawing(own.picture), names if own.k == model.n_clusters else others
    _write(
        page,
        "report.html",
        model,
        **vars(contents),
        profiles=findings.profiles,
        names=names,
        drawing=views["main"][0],
        views=views,
        view_data={key: drawing.view(own) for key, (drawing, own) in views.items()},
        solutions=solutions,
        solution_names=[own for _, own in views.values()][1:],
        compared=compared,
        drift=model.migration and model.migration.drift,
        screened_out=set(screened_out(model.plan, model.recipe)),
        pairs={f"{pair.first} {pair.second}": _pair(pair, compared) for pair in findings.pairs},
        weights=model.plan.column_weights(model.feature_weights),
    )
    if saved:
        with atomic_write(saved) as draft:
            draft.write_bytes(encode_contents(contents, model))


def write_drift_report(
    counts: RowCounts, model: Model, page: Path, title: str, source: str = "", command: str = ""
) -> None:
    """Write to `page` how the rows in `counts`, from the file `source`, differ from the fitted."""
    drift, drawings = drift_of(model, counts), {}
    if model.som is not None:
        picture = replace(map_picture(model), planes=())
        hits = {"then": picture.counts, "now": picture.divided(counts.hits).counts}
        for when, own in hits.items():
            shown = shown_picture(replace(picture, counts=own), 0)[0]
            # The model keeps its units' rows only as totals, so no dot has a cluster.
            parts = shown.rows_by_cluster.copy()
            parts[:, 1] = -1
            drawings[when] = Drawing(replace(shown, parts=parts))
    _write(
        page,
        "drift.html",
        model,
        title=title,
        source=source,
        command=command,
        drift=drift,
        names=_names(model.names),
        drawings=drawings,
    )


def model_html(model: Model) -> str:
    """A notebook's display of the model alone, with no script: sizes, heaviest columns and map."""
    drawing = model.som and Drawing(shown_picture(map_picture(model), NOTEBOOK_COLUMNS)[0])
    return _render("notebook.html", model, drawing=drawing, most_columns=NOTEBOOK_COLUMNS)


def _names(given: tuple[str, ...], profiles: tuple[Profile, ...] = ()) -> list[str]:
    """What to call each cluster that is shown: its name, or its label, or its number."""
    labels = {profile.cluster: profile.label for profile in profiles}
    names = [n or labels.get(c) or f"Cluster {c}" for c, n in enumerate(given[:MOST_CLUSTERS])]
    return [wording.printable(wording.shortened(name, NAME_LENGTH)) for name in names]


def _pair(pair: Pair, compared: list[str]) -> tuple[str, list[tuple[int, str]]]:
    """Two clusters' mixing, and the place and overlap of each column that parts them, as text."""
    overlaps = [(compared.index(column), wording.percent(share)) for column, share in pair.overlaps]
    return "" if pair.mixing is None else wording.percent(pair.mixing), overlaps


def _write(page: Path, template: str, model: Model, **values: object) -> None:
    html = _render(template, model, **values)
    with atomic_write(page) as draft:
        draft.write_text(html, "utf-8")


def _render(template: str, model: Model, **values: object) -> str:
    shares = model.plan.shares(model.feature_weights, model.space.metric)
    return _environment().get_template(template).render(model=model, shares=shares, **values)


class _TemplateCache(jinja2.FileSystemBytecodeCache):
    """Compiled templates, kept beside the kernels. A bad file or a full disk costs only time."""

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(Exception):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


@cache
def _environment() -> jinja2.Environment:
    folder = cache_folder()
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("somlens.views"),
        bytecode_cache=_TemplateCache(folder, f"%s.{__version__}.jinja") if folder else None,
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # Each template runs once, so folding its constants only costs time.
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals.update(
        apart=APART,
        plain_leaning=PLAIN_LEANING,
        colours=colours,
        flow_of=flow_of,
        static=_static,
        zip=zip,
        most_clusters=MOST_CLUSTERS,
        most_columns=MOST_COLUMNS,
    )
    environment.filters.update(
        figure=wording.figure,
        percent=wording.percent,
        counted=wording.counted,
        shortened=wording.shortened,
        thousands="{:,}".format,
        css_percent=lambda share: f"{100 * share:.1f}%",
        capitalised=capitalised,
        described=described,
        histogram=histogram,
        lanes=_lanes,
        pieces=PIECE_BREAK.split,
        largest_share=_largest_share,
        outcomes=_outcomes,
    )
    return environment


def _static(*names: str) -> Markup:
    """The text of style sheets or scripts, which are no templates."""
    folder = files("somlens.views") / "static"
    return Markup("\n".join((folder / name).read_text("utf-8") for name in names))


def _printable(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return wording.printable(str(value)) if is_text else value


def _lanes(trait: Trait) -> list[list[float]]:
    """For the cluster and for everyone: where a bar starts, is marked and ends, from 0 to 1."""
    if not trait.quantiles:
        return [[0, share, share] for share in (trait.value, trait.everyone)]
    # Halving keeps the difference between values near -1e308 and 1e308 finite.
    low, high = np.array(trait.axis) / 2
    quartiles = np.array(trait.quantiles)[:, 1:4] / 2
    return list(((quartiles - low) / ((high - low) or 1)).tolist())


def _largest_share(shifts: tuple[Shift, ...]) -> float:
    return max(max(shift.then, shift.now) for shift in shifts) or 1


def _outcomes(profile: Profile, described: list[Contrast]) -> list[tuple[str | None, ...]]:
    """Up to two described columns that set a cluster apart, with its figure and everyone's."""
    at, counts = profile.cluster, Counter(line.column for line in described if line.is_share)
    said: dict[str, tuple[str | None, ...]] = {
        own.column: (own.plain, own.value_text, own.everyone_text)
        for own in profile.described
        if own.kind in ("median", "share")
    }
    # A category is told by a level that the cluster is, and not by one that it lacks.
    leanings = [
        (leaning if counts[line.column] > 1 else abs(leaning), line)
        for line in described
        if (leaning := line.leanings[at])
    ]
    for leaning, line in sorted(leanings, key=lambda pair: -pair[0]):
        if leaning > PLAIN_LEANING or not said:
            said.setdefault(line.column, (line.plain, line.texts[at], line.texts[-1]))
    return list(said.values())[:2]
