"""Numbers and words that stand for "missing"."""

import json
import re

import dask.array as da
import numpy as np
import polars as pl
import pytest

from somlens import InputError, SOMClustering, load
from tests.columns.planned import columns_of, fit, levels_of, mixed

RNG = np.random.default_rng(0)
ANSWERS = RNG.integers(1, 6, 240).tolist()
WEIGHTS = RNG.normal(70, 9, 240).round(1).tolist()
INCOMES = RNG.lognormal(10, 0.7, 240).round().tolist()


@pytest.mark.parametrize(
    ("real", "codes"),
    [
        (ANSWERS, [99]),
        (ANSWERS, [8, 9]),
        (ANSWERS, [-1]),
        (ANSWERS, [-9, 97, 98, 99]),
        (RNG.integers(1, 8, 240).tolist(), [9]),
        ([10, 20, 30, 50] * 60, [999]),
        ([0] * 200 + [1] * 30 + [2] * 9 + [3], [99]),
        (WEIGHTS, [999.9]),
        (RNG.normal(0, 8, 240).tolist(), [-999.25]),
        (WEIGHTS, [9.96921e36]),
        (WEIGHTS, [-1000]),
        (INCOMES, [-88]),
        (INCOMES, [-222222222, 9999999]),
    ],
)
def test_codes_are_blanks_with_a_warning(real, codes):
    coded, blank = {"x": mixed(real, *codes)}, {"x": mixed(real, None)}
    with pytest.warns(UserWarning, match=f"Took {re.escape(str(codes[0]))}.* in x.*missing=False"):
        model = fit(coded)
    assert columns_of(model)["x"].remark.startswith(f"{', '.join(map(str, codes))} read as blank")
    np.testing.assert_array_equal(model.encode(coded), fit(blank).encode(blank))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("zero", mixed(WEIGHTS, 0)),
        ("age", mixed(RNG.integers(18, 92, 240).tolist(), 99)),
        ("far group", mixed(ANSWERS, 97, 98, 99, 100, 101)),
        ("no code", mixed(ANSWERS, 500)),
        ("one typo", [*ANSWERS, 99]),
        ("plan", [9, 19, 49, 99] * 30),
        ("price", mixed([weight / 5 for weight in WEIGHTS], 99)),
        ("children", [0] * 70 + [1] * 70 + [2] * 50 + [3] * 25 + [4] * 12 + [7] * 4),
        ("days per week", mixed([1, 2, 3] * 80, 7)),
        ("Hours worked", mixed([0, 1, 2, 3, 4] * 48, 8)),
        ("nights", mixed([1, 2, 3, 4] * 60, 7, every=6)),
        ("cpus", mixed([2, 4, 8, 16, 32] * 48, 96)),
        ("plan", mixed([f"${weight / 5:.2f}" for weight in WEIGHTS], "$99")),
        ("change", [-2, -1, 1, 2] * 30),
        ("floor", RNG.integers(-1, 20, 240)),
        ("visits", [0] * 200 + [1] * 30 + [2] * 6 + [3, 7, 7, 7]),
    ],
)
def test_real_values_are_not_taken_for_codes(name, cells):
    assert not np.isnan(fit({name: cells}).encode({name: cells})).any()


def test_a_long_code_is_one_with_a_currency_too():
    with pytest.warns(UserWarning, match="Took 999 for 'missing'"):
        fit({"tip": mixed([f"${weight / 5:.2f}" for weight in WEIGHTS], "$999")})


@pytest.mark.filterwarnings("ignore:Took")
@pytest.mark.parametrize("wrap", [np.asarray, np.float32, lambda m: da.from_array(m, (70, 3))])
def test_one_code_in_each_of_many_columns_of_a_matrix_is_found(wrap):
    matrix = np.random.default_rng(1).normal(size=(200, 6))
    blank = np.zeros(matrix.shape, bool)
    blank[np.arange(6) * 30, np.arange(6)] = True
    coded = np.where(blank, -99.9, matrix)
    np.testing.assert_array_equal(np.isnan(fit(wrap(coded)).encode(coded)), blank)


def test_codes_can_be_declared_or_turned_off(tmp_path):
    table = {"q1": mixed(ANSWERS, 99), "q2": ANSWERS, "pet": mixed(["a", "b"] * 120, "Refused")}
    assert not np.isnan(fit(table, missing=False).encode(table)).any()
    model = fit(table, missing={"q1": [99, False], "q*": [5], "pet": "refused"})
    assert levels_of(model, "pet") == ("a", "b")
    model.save(tmp_path / "m")
    opened = load(tmp_path / "m")
    assert opened.missing == {"q1": [99, False], "q*": [5], "pet": ["refused"]}
    new = {"q1": [99, 5, 4], "q2": ["5", "4", "5.0"], "pet": ["Refused", "a", "b"]}
    assert np.isnan(opened.encode(new)).tolist() == [[1, 1, 1], [1, 0, 0], [0, 1, 0]]
    assert opened.assign(new)["note"].str.contains("unseen").sum() == 0


def test_the_command_tells_of_codes_and_obeys(somlens):
    pl.DataFrame({"q1": mixed(ANSWERS, -9), "q2": ANSWERS}).write_csv("t.csv")
    said = somlens("cluster t.csv -k 2 --method kmeans --no-report").err
    assert "Took -9 for 'missing' in q1" in said
    assert "--missing=none" in said
    assert "Took -9" in somlens("compare t.csv --truth q2 --runs 1").err

    def remarks(options):
        columns = json.loads(somlens(f"inspect t.csv --json {options}").out)["columns"]
        return [column["remark"].partition(" read as blank")[0] for column in columns]

    assert remarks("--missing none") == ["", ""]
    assert remarks("--missing 'q2=4,5'") == ["-9", "4, 5"]
    assert remarks("--missing=1 --missing none") == ["1", "1"]


def test_all_refused_columns_are_listed_with_the_option_that_accepts_them(somlens, refused):
    words = {"a": "pending", "b": "see note, below", "c": "lost"}
    pl.DataFrame({n: mixed(map(str, WEIGHTS), w) for n, w in words.items()}).write_csv("t.csv")
    message = refused("inspect t.csv")
    assert all(f"row 7, column '{name}': '{word}'" in message for name, word in words.items())
    option = message[message.index("--missing") : message.index(". Otherwise")]
    assert somlens(f"inspect t.csv {option}").out.count("20 blanks") == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"missing": True}, "takes words and finite numbers"),
        ({"missing": {"nope": [1]}}, "No column matches 'nope'"),
        ({"ordinal": ["a", "b"]}, "takes the answers by column"),
        ({"ordinal": {"x": ["a", "a"]}}, "two or more different answers"),
        ({"numeric": "x", "categorical": "x"}, "named twice"),
        ({"as_of": "01/02/2024"}, "year first"),
        ({"as_of": "2024-01-02"}, "has no effect"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        SOMClustering(2, **options).fit({"x": ANSWERS})
