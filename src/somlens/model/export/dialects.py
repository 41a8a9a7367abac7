"""Writing SQL for six engines: SQLGlot translates it, but for the few things that it cannot."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import sqlglot
from sqlglot import exp

# Sums and lists of arguments are nested in groups of this many, since engines limit both the
# depth of an expression and the arguments of a function.
_GROUP = 32


class Dialect(NamedTuple):
    """What an engine does in its own way. Each template is a function of its argument, {0}."""

    as_number: str
    """Text as a double; NULL, and no error, if it is not a number."""
    as_days: str
    """ISO 8601 text as days since 1970."""
    matches: str
    """Whether text holds a match of {1}, which may have classes such as [0-9]."""
    is_text: str
    """Whether a column's type is one of text."""
    is_warehouse: bool = False
    """Whether the engine spreads rows over machines, and restricts a subquery for each row."""
    most_characters: int = 10**9


DIALECTS = {
    "sqlite": Dialect(
        "CASE WHEN CAST({0} AS REAL) = {0} THEN CAST({0} AS REAL) END",
        "(JULIANDAY({0}) - 2440587.5)",
        "{0} GLOB '*' || {1} || '*'",
        "TYPEOF({0}) = 'text'",
    ),
    "postgres": Dialect(
        "CASE WHEN {0} ~ '^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$'"
        " THEN CAST({0} AS DOUBLE PRECISION) END",
        "CASE WHEN {0} ~ '^[0-9]+-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])'"
        " THEN DATE_PART('epoch', CAST({0} AS TIMESTAMP)) / 86400 END",
        "{0} ~ {1}",
        "CAST(PG_TYPEOF({0}) AS TEXT) IN ('text', 'character varying', 'character')",
    ),
    "duckdb": Dialect(
        "TRY_CAST({0} AS DOUBLE)",
        "(EPOCH(TRY_CAST({0} AS TIMESTAMP)) / 86400)",
        "REGEXP_MATCHES({0}, {1})",
        "TYPEOF({0}) = 'VARCHAR'",
    ),
    "bigquery": Dialect(
        "SAFE_CAST({0} AS FLOAT64)",
        "(UNIX_SECONDS(SAFE_CAST({0} AS TIMESTAMP)) / 86400)",
        "REGEXP_CONTAINS({0}, {1})",
        "TYPEOF({0}) = 'STRING'",
        is_warehouse=True,
        most_characters=1_024_000,
    ),
    "snowflake": Dialect(
        "TRY_TO_DOUBLE({0})",
        "(DATE_PART(EPOCH_SECOND, TRY_TO_TIMESTAMP_NTZ({0})) / 86400)",
        "REGEXP_COUNT({0}, {1}) > 0",
        "TYPEOF(TO_VARIANT({0})) = 'VARCHAR'",
        is_warehouse=True,
    ),
    "spark": Dialect(
        "TRY_CAST({0} AS DOUBLE)",
        "(UNIX_SECONDS(TRY_CAST({0} || IF(LENGTH({0}) = 10, ' 00:00:00Z', 'Z')"
        " AS TIMESTAMP)) / 86400)",
        "{0} RLIKE {1}",
        "TYPEOF({0}) = 'string'",
        is_warehouse=True,
    ),
}


# An export is written a second time for its trial in SQLite, mostly of the same expressions.
@lru_cache(2048)
def translated(sql: str, dialect: str) -> str:
    """SQLGlot's own SQL in a dialect. It may call a `Dialect`'s templates, as in AS_NUMBER(x)."""
    tree = exp.Tuple(expressions=[sqlglot.parse_one(sql)])
    for call in reversed(list(tree.find_all(exp.Anonymous))):
        template = getattr(DIALECTS[dialect], call.name.lower())
        call.replace(exp.Var(this=template.format(*(own.sql(dialect) for own in call.expressions))))
    return str(tree.expressions[0].sql(dialect, copy=False))


def quoted_name(name: str) -> str:
    """The name of a table or column, quoted for `translated`."""
    return exp.to_identifier(name, quoted=True).sql()


def quoted(*texts: str) -> str:
    """Texts as literals for `translated`, with commas between them. No engine takes a NUL."""
    return ", ".join(exp.Literal.string(text.replace("\0", "")).sql() for text in texts)


def literal(number: float, digits: int = 0) -> str:
    """A number, exact or to so many digits. With an exponent it is a double, and no decimal.

    >>> literal(2.0), literal(1 / 3), literal(1 / 3, 4)
    ('2', '0.3333333333333333e0', '0.3333')
    """
    text = f"{number:.{digits}g}" if digits else repr(float(number)).removesuffix(".0")
    return re.sub(r"^[^e]{16,}$", r"\g<0>e0", text)


def grouped(terms: Iterable[str], function: str = "") -> str:
    """The sum of the terms or, given its name, a function such as LEAST of them all."""
    terms = list(terms)
    while len(terms) > _GROUP:
        terms = [_group(terms[at : at + _GROUP], function) for at in range(0, len(terms), _GROUP)]
    return _group(terms, function)


def _group(terms: Sequence[str], function: str) -> str:
    # With one argument, SQLite's MIN would run down the rows.
    return f"{function}({', '.join(terms)})" if function and terms[1:] else f"({' + '.join(terms)})"
