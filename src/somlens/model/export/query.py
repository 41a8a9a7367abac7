"""A `Scorer` as one SELECT, which gives a table's own columns and the cluster.

The features are worked out in layers of named columns, which must not reach the result. So the
layers run in a subquery for each row, against a table of the parts. Warehouses restrict such
subqueries: there the layers run over the whole table, each part's cost is written out, and the last
`*` leaves the layers' columns out.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from somlens import parameters
from somlens.arrays import Floats
from somlens.errors import InputError
from somlens.model.export.cell_sql import UNREAD, steps_of
from somlens.model.export.dialects import DIALECTS, grouped, literal, quoted_name, translated
from somlens.model.export.parts import Prototypes, QuadraticForms
from somlens.model.export.scorer import NumberInput, Scorer

# PostgreSQL allows 1,664 columns in a SELECT, and SQLite 2,000.
MOST_COLUMNS = 1600
# With this many digits a cost is right to about 1e-4, even for a part that is 1,000 times narrower
# than the table.
_DIGITS = 10
# Multiplying by this, and taking the difference twice, rounds to float32 (Veltkamp's splitting).
_SPLITTER = 2**29 + 1

Layer = dict[str, str]
"""The expression for each new column."""


class Costs(NamedTuple):
    """How to find each part's cost from the features."""

    layer: Layer
    constants: Floats
    """(parts, constants)."""
    of: Callable[[Iterator[str]], str]
    """The cost of one part, given the expressions for its constants."""
    digits: int = _DIGITS


def select(scorer: Scorer, dialect: str, table: str, result: str) -> str:
    """The query on `table`, whose parts are separated by dots. `result` names the new column."""
    parameters.one_of("dialect", dialect, DIALECTS)
    _check_names(table, [own.name for own in scorer.inputs])
    source = translated(
        f"SELECT * FROM {'.'.join(map(quoted_name, table.split('.')))} AS t", dialect
    )
    *layers, features = _feature_layers(scorer, dialect)
    x, parts = list(features), scorer.parts
    is_warehouse = DIALECTS[dialect].is_warehouse
    if isinstance(parts, Prototypes):
        # POWER is shorter to write out for each part, but slower, and SQLite may lack it.
        costs = _of_prototypes(parts, x, "POWER({0}, 2)" if is_warehouse else "({0}) * ({0})")
    else:
        costs = _of_gaussians(parts, x)
    values = (f"__v{at}" for at, own in enumerate(scorer.inputs) if isinstance(own, NumberInput))
    features["__unread"] = grouped(["0", *(f"IF({v} = {UNREAD}, 1, 0)" for v in values)])
    costs.layer["__blanks"] = grouped(f"IF({own} IS NULL, 1, 0)" for own in x)
    if max(len(features) + len(costs.layer), costs.constants.shape[1]) > MOST_COLUMNS:
        raise InputError(
            f"With {len(x):,} features, the query would need more columns than a database allows."
            " Export to Python, or fit on fewer columns."
        )
    is_usable = f"__unread = 0 AND __blanks < {len(x)}"
    write = _over_the_table if is_warehouse else _for_each_row
    source = source.removeprefix("SELECT * ")
    layers += [features, costs.layer]
    return write(layers, costs, parts.clusters, is_usable, source, result, dialect) + ";\n"


def remarks(scorer: Scorer, dialect: str) -> Iterator[str]:
    """What the reader of the query should know."""
    left_out = "is left out, as the model leaves it out."
    if isinstance(scorer.parts, QuadraticForms):
        left_out = (
            "is left out, and the row's other columns are then taken as independent within each"
            " part. The model does not assume that, so such a row can get another cluster."
        )
    yield (
        f"A blank (NULL, an unseen category, or a number's cell with no digit in it) {left_out}"
        " The cluster is NULL if a row has nothing usable, or a number that this cannot read."
    )
    forms = {own.notation.form for own in scorer.inputs if isinstance(own, NumberInput)}
    if "duration" in forms:
        yield "A duration must be a number of seconds, or be written as in 1:20:05 or 5:48."
    if "date" in forms:
        yield "A date must have a type for dates, or be in figures with the whole year."
    if DIALECTS[dialect].is_warehouse:
        yield "This dialect has been parsed, but not run. Compare its result with the model's."


def within_limit(text: str, dialect: str) -> str:
    """The query's text, if the engine takes one so long."""
    if len(text) > (most := DIALECTS[dialect].most_characters):
        raise InputError(
            f"The query has {len(text):,} characters, and {dialect} takes {most:,}. Export to"
            " Python, or fit with a smaller map, fewer columns or `method='kmeans'`."
        )
    return text


def _check_names(table: object, columns: Sequence[str]) -> None:
    if not (isinstance(table, str) and all(table.split("."))):
        raise InputError(
            f"`table=` must be a name, such as 'people' or 'shop.people', not {table!r}."
        )
    lowered = [name.lower() for name in columns]
    for name in table, *columns:
        if "\0" in name:
            raise InputError(f"No name in SQL can hold a NUL, as {name!r} does. Rename it.")
    for name in columns:
        if lowered.count(name.lower()) > 1:
            raise InputError(
                f"Column {name!r} differs from another only in case, which most databases ignore."
                " Rename it, and fit again."
            )


def _feature_layers(scorer: Scorer, dialect: str) -> list[Layer]:
    """Three layers with a column for each input, and then the features."""
    layers: list[Layer] = [{}, {}, {}]
    features = []
    for at, own in enumerate(scorer.inputs):
        names = f"__t{at}", f"__u{at}", f"__v{at}"
        steps = steps_of(own, f"t.{quoted_name(own.name)}", names, dialect != "sqlite")
        for layer, name, step in zip(layers, names, steps[:3], strict=True):
            layer[name] = step
        features += steps.features
    return [*layers, {f"__x{at}": f"CAST({own} AS DOUBLE)" for at, own in enumerate(features)}]


# The cost of a part. A term with a blank in it is NULL, which COALESCE leaves out.


def _known(terms: Iterable[str]) -> str:
    return grouped(f"COALESCE({term}, 0)" for term in terms)


def _of_prototypes(parts: Prototypes, x: Sequence[str], squared: str) -> Costs:
    weights, y = np.array(parts.weights), [f"__y{at}" for at in range(len(x))]
    if parts.metric == "manhattan":
        # Under this metric ties are common, so each step must round as the model's own does.
        singles = (f"{own} * {_SPLITTER} - ({own} * {_SPLITTER} - {own})" for own in x)
        terms = [f"{literal(w)} * ABS({own} - {{}})" for w, own in zip(weights, y, strict=True)]
        return Costs(
            dict(zip(y, singles, strict=True)),
            _rounded(np.array(parts.points), 30),
            lambda constants: _known(map(str.format, terms, constants)),
            digits=0,
        )
    scales = np.sqrt(weights / weights.max())
    layer = {new: f"{old} * {literal(s)}" for new, old, s in zip(y, x, scales, strict=True)}

    def euclidean(constants: Iterator[str]) -> str:
        return _known(squared.format(f"{c} - {own}") for own, c in zip(y, constants, strict=True))

    def cosine(constants: Iterator[str]) -> str:
        pairs = list(zip(y, constants, strict=True))
        dot = _known(f"{own} * {c}" for own, c in pairs)
        square = _known(f"({own} * 0 + {c}) * {c}" for own, c in pairs)
        return f"COALESCE(-{dot} * ABS({dot}) / NULLIF({square}, 0), 0)"

    points = _rounded(parts.points * scales, _DIGITS)
    return Costs(layer, points, cosine if parts.metric == "cosine" else euclidean)


def _of_gaussians(parts: QuadraticForms, x: Sequence[str]) -> Costs:
    axes = np.array(parts.axes) * parts.scales
    z = [f"__z{at}" for at in range(len(axes))]
    layer = {
        name: grouped([*map("{} * {}".format, x, _literals(axis)), literal(-axis @ parts.origin)])
        for name, axis in zip(z, _rounded(axes, 20), strict=True)
    }

    def cost(constants: Iterator[str]) -> str:
        rows = []
        for at, first in enumerate(z):
            terms = [f"{second} * {next(constants)}" for second in z[at:]]
            rows.append(f"{first} * {grouped([*terms, next(constants)])}")
        complete, share = grouped([*rows, next(constants)]), next(constants)
        triples = zip(x, constants, constants, constants, strict=True)
        partial = _known(f"{own} * ({own} * {a} + {b}) + {c}" for own, a, b, c in triples)
        return f"CASE WHEN __blanks = 0 THEN {complete} ELSE {share} + {partial} END"

    return Costs(layer, _rounded(np.hstack([parts.coefficients, _independent(parts)]), 12), cost)


def _independent(parts: QuadraticForms) -> Floats:
    """Each part's cost if its features were independent: a constant, and a quadratic for each.

    Integrating the blanks out would take an elimination for each row, which SQL cannot do.
    """
    axes, forms, scales = np.array(parts.axes), np.array(parts.forms), np.array(parts.scales)
    back = np.linalg.pinv(axes).T
    covariances = np.linalg.inv(forms[:, :-1, :-1] + parts.penalty * back @ back.T)
    means = -np.einsum("kij,kj->ki", covariances, forms[:, :-1, -1])
    shares = forms[:, -1, -1] + (means * forms[:, :-1, -1]).sum(axis=1)
    shares -= np.linalg.slogdet(covariances)[1]
    variances = np.einsum("if,kij,jf->kf", back, covariances, back)
    variances += np.maximum(1 - (axes * back).sum(axis=0), 0) / parts.penalty
    centres = means @ back + scales * parts.origin
    terms = np.stack(np.broadcast_arrays(scales**2, -2 * scales * centres, centres**2), axis=2)
    terms /= variances[..., None]
    terms[..., 2] += np.log(variances)
    return np.column_stack([shares, terms.reshape(len(forms), -1)])


def _rounded(numbers: Floats, decimals: int) -> Floats:
    """The numbers, with 0 for those too small to count. PostgreSQL refuses to underflow."""
    return np.where(abs(numbers) < 10.0**-decimals, 0, numbers)


def _literals(numbers: Floats, digits: int = _DIGITS) -> Iterator[str]:
    return (literal(number, digits) for number in numbers.tolist())


# The two shapes of query.


def _columns(layer: Layer, dialect: str) -> str:
    return ",\n    ".join(f"{translated(sql, dialect)} AS {name}" for name, sql in layer.items())


def _over_the_table(
    layers: list[Layer],
    costs: Costs,
    clusters: Sequence[int],
    is_usable: str,
    source: str,
    result: str,
    dialect: str,
) -> str:
    by_cluster: dict[int, list[str]] = {}
    for cluster, constants in zip(clusters, costs.constants, strict=True):
        by_cluster.setdefault(cluster, []).append(costs.of(_literals(constants, costs.digits)))
    least = {f"__c{cluster}": grouped(own, "LEAST") for cluster, own in by_cluster.items()}
    layers = [*layers, least, {"__least": grouped(least, "LEAST")}]
    steps = []
    for at, layer in enumerate(layers):
        steps.append(f"__step{at} AS (\n  SELECT *,\n    {_columns(layer, dialect)}\n  {source}\n)")
        source = f"FROM __step{at}"
    cases = " ".join(f"WHEN __c{cluster} = __least THEN {cluster}" for cluster in by_cluster)
    last = (
        f"SELECT * EXCEPT ({', '.join(name for layer in layers for name in layer)}),"
        f" CASE WHEN NOT ({is_usable}) THEN NULL {cases} END AS {quoted_name(result)} {source}"
    )
    return f"WITH {', '.join(steps)}\n{translated(last, dialect)}"


def _for_each_row(
    layers: list[Layer],
    costs: Costs,
    clusters: Sequence[int],
    is_usable: str,
    source: str,
    result: str,
    dialect: str,
) -> str:
    names = [f"p{at}" for at in range(costs.constants.shape[1])]
    rows = [list(_literals(constants, costs.digits)) for constants in costs.constants]
    # The first row gives each column its type.
    rows[0] = [translated(f"CAST({number} AS DOUBLE)", dialect) for number in rows[0]]
    values = ",\n".join(
        f"  ({part}, {clusters[part]}, {', '.join(row)})" for part, row in enumerate(rows)
    )
    steps = []
    for at, layer in enumerate(layers):
        carried, before = " *," * (layer is costs.layer), f"FROM __step{at - 1} " * bool(at)
        # LIMIT keeps an engine from working a column out again wherever it is used.
        body = f"SELECT{carried}\n    {_columns(layer, dialect)}\n  {before}LIMIT 1"
        steps.append(f"__step{at} AS (\n  {body}\n)")
    return (
        f"WITH __parts (part, label, {', '.join(names)}) AS (VALUES\n{values}\n)\n"
        f"SELECT t.*, (WITH {', '.join(steps)}\n"
        f"SELECT label FROM __step{len(layers) - 1} CROSS JOIN __parts WHERE {is_usable}\n"
        f"ORDER BY {translated(costs.of(iter(names)), dialect)}, part LIMIT 1\n"
        f") AS {translated(quoted_name(result), dialect)}\n{source}"
    )
