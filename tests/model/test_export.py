"""Exports are run in real engines, and compared with `predict`."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import cache
from itertools import product
from pathlib import Path
from unittest.mock import patch

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
import sqlglot
from sklearn.datasets import make_circles
from sqlglot import exp

from somlens import SOM, SOMClustering, load
from somlens.errors import InputError
from somlens.files.meaning.notation import Notation
from somlens.files.meaning.objects import reading_of
from somlens.model.export import trial
from somlens.model.export.dialects import DIALECTS
from somlens.model.export.scorer import NumberInput
from tests.kinds_of_column import OPTIONS, every_kind

POSTGRES = os.environ.get("SOMLENS_TEST_POSTGRES")
ENGINES = [
    "python",
    "sqlite",
    "duckdb",
    pytest.param(
        "postgres", marks=pytest.mark.skipif(not POSTGRES, reason="see .ci/with-postgres")
    ),
]
WAREHOUSES = ["bigquery", "snowflake", "spark"]
TABLE = 'my "people"; --'
NAMES = {"age": "a\"ge'; DROP TABLE x; --", "town": "to\nwn */ `é` \\", "owner": "select"}
TYPES = {"i": "BIGINT", "f": "DOUBLE PRECISION", "b": "BOOLEAN", "M": "TIMESTAMP", "m": "INTERVAL"}


def without_mathematics():
    """SQLite as some systems build it."""
    database = sqlite3.connect(":memory:")
    for function, count in ("ln", 1), ("sqrt", 1), ("power", 2), ("exp", 1), ("floor", 1):
        database.create_function(function, count, lambda *_: 1 / 0)
    return database


@cache
def exported(model, engine, table=TABLE):
    """The export's text. Its header's trial takes most of the time, so here it has few rows."""
    with patch.multiple(trial, COMPLETE_ROWS=5, ROWS_WITH_A_BLANK=5):
        if engine == "python":
            return model.export("python")
        return model.export("sql", dialect=engine, table=table)


def scored(model, table, engine):
    """The clusters that the export gives, with -1 for NULL."""
    records = table.astype(object).where(table.notna(), None).to_dict("records")
    if engine == "python":
        exec(exported(model, engine), module := {})
        return np.array(list(map(module["predict"], records)))
    query, rows = exported(model, engine), []
    if engine in WAREHOUSES:
        [query], engine = sqlglot.transpile(query, engine, "duckdb", comments=False), "duckdb"
    for at, record in enumerate(records):
        times = pd.Timestamp | pd.Timedelta
        rows.append([at, *(str(c) if isinstance(c, times) else c for c in record.values())])
    name, *names = ('"{}"'.format(own.replace('"', '""')) for own in (TABLE, *table.columns))
    types = [TYPES.get(dtype.kind, "TEXT") for dtype in table.dtypes]
    connect = {
        "sqlite": without_mathematics,
        "duckdb": duckdb.connect,
        "postgres": lambda: psycopg.connect(POSTGRES),
    }
    with closing(connect[engine]()) as database:
        columns = ", ".join(map(" ".join, zip(names, types, strict=True)))
        database.execute(f"CREATE TEMPORARY TABLE {name} (place INTEGER, {columns})")
        if engine == "duckdb":
            database.register("given", pd.DataFrame(rows, dtype=object))
            database.execute(f"INSERT INTO {name} SELECT * FROM given")
        else:
            marks = ", ".join(["?" if engine == "sqlite" else "%s"] * len(rows[0]))
            database.cursor().executemany(f"INSERT INTO {name} VALUES ({marks})", rows)
        result = database.execute(query)
        assert [own[0] for own in result.description] == ["place", *table.columns, "cluster"]
        found = {row[0]: -1 if row[-1] is None else row[-1] for row in result.fetchall()}
    return np.array([found[at] for at in range(len(rows))])


def rings(n_rows, seed):
    return pd.DataFrame(
        make_circles(n_rows, noise=0.04, factor=0.4, random_state=seed)[0], columns=["x", "y"]
    )


def mixed(n_rows, seed):
    return every_kind(n_rows, seed).rename(columns=NAMES)


def answers(n_rows, seed):
    """Rows of which many are equally far from two medians."""
    return pd.DataFrame(np.random.default_rng(seed).integers(1, 8, (n_rows, 6))).add_prefix("q")


MIXED = OPTIONS | {"missing": {NAMES["age"]: [-9]}, "weighting": "equal"}
CASES = {
    "mixed": (mixed, 5, MIXED),
    "map": (rings, 3, {"method": "two-stage", "som": SOM((12, 15))}),
    "rings": (rings, 2, {}),
    "manhattan": (answers, 5, {"method": "kmeans", "metric": "manhattan", "weighting": "equal"}),
    "cosine": (answers, 5, {"method": "kmeans", "metric": "cosine"}),
    "chen2017": (answers, 3, {"method": "chen2017"}),
}


@cache
def fitted(case):
    rows, k, options = CASES[case]
    model = SOMClustering(k, random_state=0, **options).fit(rows(800, 0))
    return model.name_clusters({0: '*/ \'"""\nSELECT 1; raise SystemExit \\'})


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("case", ["mixed", "rings", "manhattan", "cosine"])
def test_an_export_agrees_with_predict(case, engine):
    check_agreement(case, engine)


@pytest.mark.parametrize("engine", ["python", "sqlite"])
@pytest.mark.parametrize("case", ["map", "chen2017"])
def test_a_map_is_exported(case, engine):
    check_agreement(case, engine)


@pytest.mark.parametrize("case", ["rings", "map"])
def test_a_warehouses_query_agrees_in_translation(case):
    check_agreement(case, "bigquery")


@pytest.mark.parametrize("engine", ["python", "sqlite"])
def test_a_date_that_means_none_is_blank_in_an_export(engine):
    table = pd.DataFrame({"day": ["2024-01-05", "2024-01-09", "2024-11-02"], "x": [1, 2, 9]})
    model = SOMClustering(2, method="kmeans", numeric="day", weighting={"day": 9}).fit(table)
    new = pd.DataFrame({"day": ["9999-12-31", "1900-01-01", "02.11.2024"], "x": [1, 9, 1]})
    np.testing.assert_array_equal(scored(model, new, engine), model.labels_[[0, 2, 2]])


def check_agreement(case, engine):
    model, table = fitted(case), CASES[case][0](1200, 1)
    holes = np.random.default_rng(0).random(table.shape) < 0.15
    holes[:1000], holes[-1] = False, True
    table = table.convert_dtypes().mask(holes)
    expected = model.predict(table)
    agrees = scored(model, table, engine) == expected
    assert len(set(expected[:1000])) == model.n_clusters_
    assert agrees[:1000].mean() >= 0.999
    is_approximate = engine != "python" and model.model_.rule.mixture is not None
    assert agrees[1000:].mean() >= (0.8 if is_approximate else 0.99)
    assert agrees[-1]


SPELLINGS = {
    "price": [
        "900",
        "$ 4,100.5",
        "USD 1,900",
        "($5)",
        "-$3",
        "<900",
        "3000*",
        "n/a",
        "",
        "#DIV/0!",
    ],
    "share": ["30 %", "0.4", ":"],
    "reach": ["2K", "45000", ">3k"],
    "town": ["zürich", " o'fallon ", "Évry", "Atlantis", "NA"],
    "member": ["TRUE", "no", "1", "0"],
    "grade": ["20", "20.00", "25"],
    "happy": ["agree", "Don't know"],
    "ticked": ["X", "yes", "", "0", "1"],
    "travel": ["rail;BUS", "['Car']", "Ferry; On foot", ""],
    "lap": ["2400", "45:10", "0:45:10.5", "1 day, 0:00:00", "1 day"],
    "seen": ["2022-03-04", "2021-03-04T10:00:00", "3.4.2022", "13/4/2021", "03-04-2022"],
}


@pytest.mark.parametrize("engine", ENGINES)
def test_cells_are_read_as_the_model_reads_them(engine):
    """Each column is fitted alone into many clusters, so a cell's cluster tells its value."""
    for name, cells in SPELLINGS.items():
        model, new = narrow(name), pd.DataFrame({name: cells})
        assert scored(model, new, engine).tolist() == model.predict(new).tolist(), name


@cache
def narrow(name):
    column = every_kind(400)[[name]]
    options = {key: name for key in ("numeric", "categorical") if name in OPTIONS[key]}
    k = min(column[name].nunique(dropna=False), 12)
    return SOMClustering(k, method="kmeans", random_state=0, **options).fit(column)


@pytest.mark.parametrize("engine", ENGINES[1:])
def test_sql_gives_no_cluster_for_a_number_that_it_cannot_read(engine):
    table = mixed(4, 1).assign(price=["$900", "€900", "9,5", "9oo"])
    assert (scored(fitted("mixed"), table, engine) >= 0).tolist() == [True, False, False, False]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_decimal_comma_is_read_in_text_and_not_in_numbers(engine, somlens):
    amounts = np.random.default_rng(0).uniform(1, 3000, 200)
    texts = [f"{amount:,.2f} €".translate({44: ".", 46: ","}) for amount in amounts]
    pd.DataFrame({"rent": texts, "id": range(200)}).to_csv("rents.csv", sep=";", index=False)
    assert somlens("cluster rents.csv -k 6 --method kmeans -o rents").status == 0
    model = load("rents")
    for cells in [*texts, "1.234"], [*amounts, 1.234]:
        new = pd.DataFrame({"rent": cells})
        assert scored(model, new, engine).tolist() == model.predict(new).tolist()


@pytest.mark.parametrize("dialect", WAREHOUSES)
def test_the_other_dialects_parse_and_keep_names_whole(dialect):
    text = exported(fitted("mixed"), dialect, f"shop.{TABLE}")
    [query] = sqlglot.parse(text, dialect)
    assert {"shop", TABLE, *NAMES.values()} <= {own.name for own in query.find_all(exp.Identifier)}
    assert {"o'fallon", 'the "hub"; --', "a\\b"} <= {
        own.name for own in query.find_all(exp.Literal)
    }
    assert "parsed, but not run" in text


def test_the_module_needs_no_library_and_tells_how_it_agrees(somlens, refused):
    assert somlens("cluster shop.csv -k 3 -o shop").status == 0
    assert somlens("export shop --to python -o segments.py").status == 0
    model, records = load("shop"), pd.read_csv("shop.csv", dtype=str, na_filter=False)[:50]
    script = f"import segments; print(list(map(segments.predict, {records.to_dict('records')})))"
    run = subprocess.run([sys.executable, "-SEc", script], capture_output=True, check=True)
    assert run.stdout.decode().strip() == str(model.predict(records).tolist())
    header = re.sub(r"\n# ", " ", Path("segments.py").read_text("utf-8"))
    assert "on 1,000 of 1,000 complete rows, and on 200 of 200 rows with a blank" in header
    printed = somlens("export shop --to sql --dialect postgres --table people").out
    assert printed == model.export("sql", dialect="postgres", table="people")
    assert "--force" in refused("export shop --to python -o segments.py")
    assert "--dialect and --table are for SQL" in refused("export shop --to python --table t")
    assert "'duckdb'" in refused("export shop --to sql --dialect oracle")


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("n_columns", [1, 7, 130])
def test_no_shortcut_on_a_large_map_changes_a_cluster(metric, n_columns):
    """With a cluster for nearly every unit, a unit that is wrongly ruled out shows."""
    rng = np.random.default_rng(0)
    n_rows = 300 if n_columns > 100 else 900
    table = pd.DataFrame(rng.normal(size=(n_rows, n_columns)) * rng.random(n_columns))
    table = table.add_prefix("x").assign(kind=rng.choice([*"abc"], n_rows))
    options = {"method": "two-stage", "som": SOM((9, 10)), "weighting": {"x0": 9}, "metric": metric}
    model = SOMClustering(40, random_state=0, **options).fit(table[: n_rows * 5 // 9])
    table.iloc[-n_rows // 9 :, :-1] *= 4
    table.iloc[::10, 0] = np.nan
    np.testing.assert_array_equal(scored(model, table, "python"), model.predict(table))


@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize("symbol", ["", "$", "kr", "%", "kg", "m", "$/mo"])
def test_the_quick_reading_of_an_amount_is_the_general_one(symbol, decimal):
    notation = Notation(decimal=decimal, symbol=symbol, multipliers=symbol == "m", codes=(-12,))
    column = NumberInput("x", notation, -1e12, 1e12, None, 0, 0.5)
    figures = ["12", "0.5", "1,5", "1,234", "1.234", "1,234.5", "1.234,5", "01,234", "12,34", "1."]
    around = ["", symbol, f"{symbol} ", f" {symbol}", "%", "€"]
    for text in map("".join, product(["", "-"], around, figures, around)):
        value, how, _ = reading_of(text, notation, decimal)
        if how == "unread":
            with pytest.raises(ValueError, match="cannot read"):
                column.features(text)
        else:
            np.testing.assert_equal(column.features(text), [value], text)


def test_the_module_refuses_what_the_model_refuses():
    exec(narrow("price").export("python"), module := {})
    for record in {"price": "€900"}, {"price": float("inf")}, {"prize": 900}:
        with pytest.raises(ValueError, match="'price'"):
            module["predict"](record)


@pytest.mark.parametrize(
    ("names", "cause"),
    [(["a", "A"], "only in case"), (["a", "b\0"], "NUL"), (range(900), "columns")],
)
def test_what_no_database_takes_is_refused(names, cause):
    table = pd.DataFrame(np.random.default_rng(0).random((20, len(names))), columns=names)
    with pytest.raises(InputError, match=cause):
        SOMClustering(2, method="kmeans", weighting="equal").fit(table).export("sql")


def test_a_query_that_is_too_long_for_its_engine_is_refused(monkeypatch):
    monkeypatch.setitem(DIALECTS, "bigquery", DIALECTS["bigquery"]._replace(most_characters=2000))
    with pytest.raises(InputError, match="bigquery takes 2,000"):
        fitted("cosine").export("sql", dialect="bigquery")
