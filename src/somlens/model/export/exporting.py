"""A model's rule as a `Scorer`, and that as text under a header that says how well it agrees."""

import inspect
import re
from collections.abc import Iterable
from importlib.util import find_spec
from textwrap import wrap
from typing import Any, cast

import numpy as np

from somlens import __version__, parameters
from somlens.columns.kinds import Category, Date, Number, Options
from somlens.columns.plan import Column
from somlens.columns.scale import Scales
from somlens.errors import InputError
from somlens.files.meaning import dates, notation, objects, quantities, vocabulary
from somlens.files.table import free_name
from somlens.learn.mixture import Mixture
from somlens.model.export import parts, scorer, shortlist
from somlens.model.export.parts import Prototypes, QuadraticForms
from somlens.model.export.scorer import CategoryInput, Input, NumberInput, OptionsInput, Scorer
from somlens.model.export.trial import agreement, in_sqlite
from somlens.model.model import Model
from somlens.wording import counted, printable

# An exported module is these joined, each after those that it imports.
_EMBEDDED = (quantities, dates, vocabulary, notation, objects, shortlist, parts, scorer)
_OWN_IMPORT = re.compile(r"^from somlens\S+ import (?:\([^)]*\)|.*)\n", re.MULTILINE)
_PYTHON = """

NAMES = {names!r}

SCORER = {scorer}.warmed()


def predict(record: dict) -> int:
    \"""The cluster of a record, which maps column names to cells; -1 if it has nothing usable.\"""
    return SCORER.predict(record)
"""


def export(model: Model, to: str, dialect: str | None = None, table: str | None = None) -> str:
    """The text that scores rows as `model` does, in "sql" or "python"."""
    if parameters.one_of("to", to, ("sql", "python")) == "sql":
        return _sql(
            model, "sqlite" if dialect is None else dialect, "data" if table is None else table
        )
    if dialect is not None or table is not None:
        raise InputError("`dialect=` and `table=` are for SQL. Leave them out.")
    return _python(model)


def _python(model: Model) -> str:
    code = _OWN_IMPORT.sub("", "\n\n".join(map(inspect.getsource, _EMBEDDED)))
    code += _PYTHON.format(names=model.names, scorer=scorer_of(model))
    module: dict[str, Any] = {}
    exec(code, module)
    remarks = [
        "predict(record) gives the cluster of a dict of cells. It needs Python 3.11 or later.",
        agreement(model, "This module", lambda records: list(map(module["predict"], records))),
        "A blank or an unseen category is left out, as the model leaves it out. A record with"
        " nothing usable gets -1, and a number that cannot be read raises ValueError.",
    ]
    return _header(model, "#", remarks) + code


def _sql(model: Model, dialect: str, table: str) -> str:
    if not find_spec("sqlglot"):
        raise InputError("SQL needs SQLGlot. Install it with: pip install 'somlens[sql]'")
    from somlens.model.export import query

    rule = scorer_of(model)
    result = free_name("cluster", {column.name.lower() for column in model.plan.columns})
    text = query.select(rule, dialect, table, result)
    trial = query.select(rule, "sqlite", "trial", result)
    subject = "This query" if dialect == "sqlite" else "The SQLite form of this query"
    remarks = [
        f"The query gives the table's columns and {result}.",
        agreement(model, subject, lambda records: in_sqlite(trial, model.plan.used, records)),
        *query.remarks(rule, dialect),
    ]
    return query.within_limit(_header(model, "--", remarks) + text, dialect)


def _header(model: Model, mark: str, remarks: Iterable[str]) -> str:
    """Comment lines, which no name can break out of."""
    first = f"{counted(model.n_clusters, 'cluster')}, exported by somlens {__version__}."
    lines = [first, *(line for remark in remarks for line in ("", *wrap(remark, 96))), ""]
    for column in model.plan.fitted:
        if column.name in model.plan.used:
            dated = f", as {column.treatment.partition(',')[0]}" * isinstance(column.kind, Date)
            lines.append(f"Reads {column.name!r}: {column.kind.name}{dated}.")
    lines += [f"Cluster {at} is {name!r}." for at, name in enumerate(model.names) if name]
    return "".join(f"{mark} {printable(line)}".rstrip() + "\n" for line in lines) + "\n"


def scorer_of(model: Model) -> Scorer:
    """The model's rule as plain data, without the columns of weight 0."""
    plan, own = model.plan, model.rule.parts
    is_used = np.array([column.name in plan.used for column in plan.fitted])
    inputs = [_input(column) for column, used in zip(plan.fitted, is_used, strict=True) if used]
    kept, clusters = is_used[plan.feature_columns], model.rule.part_clusters.tolist()
    if isinstance(own, Mixture):
        return Scorer(inputs, _gaussians(own, kept, clusters))
    weights, points = model.feature_weights[kept].tolist(), own.prototypes[:, kept].tolist()
    return Scorer(inputs, Prototypes(model.space.metric, weights, points, clusters))


def _input(column: Column) -> Input:
    name, kind = column.name, column.kind
    if isinstance(kind, Category):
        return CategoryInput(name, kind.vocabulary, kind.indicated)
    if isinstance(kind, Options):
        return OptionsInput(name, kind.vocabulary, kind.separator)
    scale = cast(Number, kind).scale
    scales, shift = Scales([scale]), scale.log_shift
    return NumberInput(
        name,
        kind.notation,
        float(scale.floor),
        float(scale.ceiling),
        None if shift is None else float(shift),
        scales.origin.item(),
        scales.width.item(),
        cast(Number, kind).refuses_percent,
    )


def _gaussians(mixture: Mixture, kept: Any, clusters: list[int]) -> QuadraticForms:
    """The mixture on axes along which its parts are round on average, so that bounds are tight.

    A typical row's coordinates have a length near 1, on the axes and off them.
    """
    spread, loadings, forms = mixture.quadratic_forms
    covariance, means = np.linalg.inv(mixture.precisions).mean(axis=0), mixture.means
    length = np.sqrt(np.square(means).sum(axis=1).mean() + covariance.trace())
    back = np.linalg.cholesky(covariance)
    back *= np.sqrt(np.square(np.linalg.solve(back, means.T)).sum(axis=0).mean() + len(back))
    stretch = np.eye(len(back) + 1)
    stretch[:-1, :-1] = back / spread
    rates = np.linalg.eigvalsh(back.T @ mixture.precisions @ back)
    starts = -2 * mixture.log_shares - np.linalg.slogdet(mixture.precisions)[1]
    return QuadraticForms(
        mixture.origin[kept].tolist(),
        (np.sqrt(mixture.feature_weights[kept]) / length).tolist(),
        np.linalg.solve(back, loadings[kept].T * length).tolist(),
        (stretch.T @ forms @ stretch).tolist(),
        float(length / spread) ** 2,
        list(map(tuple, np.linalg.solve(back, means.T).T.tolist())),
        np.c_[starts, rates[:, 0], rates[:, -1]].tolist(),
        clusters,
    )
