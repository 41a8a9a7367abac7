"""Model files of every format open whole, and give the answers that they gave when written."""

import json
from collections import Counter
from copy import deepcopy
from functools import cache
from pathlib import Path

import polars as pl
import pytest

from somlens import load
from somlens.cli.app import run
from tests.formats.answers import answers_of, attributes_of
from tests.formats.write import present_version, write

FORMATS = Path(__file__).parent
MODELS = sorted(FORMATS.glob("[0-9]*/*.somlens"))
# Processors round differently, and features are float32.
TOLERANCE = 1e-6


@cache
def read(path):
    return json.loads(path.read_text())


def record_of(model):
    return read(model.with_suffix(".json"))


def rows_of(model):
    return read(model.with_name("rows.json"))[record_of(model)["rows"]]


@cache
def answers_now(model, case):
    return answers_of(load(model), rows_of(model)[case])


def short_name(value):
    return f"{value.parent.name}/{value.stem}" if isinstance(value, Path) else None


def promised(answers, model, case):
    """Return `answers`, with None for all that need not be as it was when `model` was written.

    Format 1's mixtures filled a row's blanks in, where they are now left out, and no row had a
    note of how few columns placed it. So all that changes is for rows with a blank feature.
    """
    then = record_of(model)["answers"][case]
    blank = [None in row for row in then.get("encode", ())]
    if model.parent.name != "1" or "assign" not in then or not any(blank):
        return answers
    answers = deepcopy(answers)
    by_row = [answers["assign"]["note"]]
    if "predict_proba" in then:
        by_mixture = {"cluster", "cluster_name", "runner_up", "confidence"}
        by_row += [cells for name, cells in answers["assign"].items() if name in by_mixture]
        by_row += [answers[name] for name in ("predict", "predict_proba") if name in answers]
        answers["score"] = None
        answers.get("drift", {}).pop("clusters", None)
    for cells in by_row:
        cells[:] = [None if is_blank else cell for cell, is_blank in zip(cells, blank, strict=True)]
    return answers


def assert_holds(actual, expected, where="the model"):
    """Assert that `actual` has all that is `expected`. A later somlens may add keys to a dict."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), where
        for key, item in expected.items():
            assert_holds(actual[key], item, f"{where}: {key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), where
        for at, item in enumerate(expected):
            assert_holds(actual[at], item, f"{where}[{at}]")
    elif isinstance(expected, float):
        # What should be 0 may come out as rounding error, but tiny data must not pass for that.
        noise = 0 if 0 < abs(expected) < 1e-100 and "proba" not in where else 1e-9
        assert actual == pytest.approx(expected, rel=TOLERANCE, abs=noise), where
    else:
        assert actual == expected, where


@pytest.mark.parametrize("model", MODELS, ids=short_name)
def test_parameters_and_fitted_attributes_are_as_they_were(model):
    assert_holds(attributes_of(load(model)), record_of(model)["attributes"])


@pytest.mark.parametrize(
    ("model", "case"),
    [(model, case) for model in MODELS for case in rows_of(model)],
    ids=short_name,
)
def test_new_rows_get_the_answers_that_they_got(model, case):
    now, then = answers_now(model, case), record_of(model)["answers"][case]
    assert_holds(promised(now, model, case), promised(then, model, case))


@pytest.mark.parametrize("model", MODELS, ids=short_name)
def test_saving_in_the_present_format_loses_nothing(model, tmp_path):
    opened = load(model)
    opened.save(tmp_path / "model")
    again = load(tmp_path / "model")
    assert attributes_of(again) == attributes_of(opened)
    if (tmp_path / "model").read_bytes() != model.read_bytes():
        for case, rows in rows_of(model).items():
            assert answers_of(again, rows) == answers_now(model, case)


@pytest.mark.parametrize("model", sorted(FORMATS.glob("[0-9]*/command.somlens")), ids=short_name)
@pytest.mark.parametrize(
    ("case", "dialect"),
    [
        ("complete", {"separator": ";", "decimal_comma": True}),
        ("formatted", {}),
        ("spelled-blanks", {}),
    ],
)
def test_the_command_gives_the_same_answers(model, case, dialect, tmp_path):
    rows, scored = tmp_path / "rows.csv", tmp_path / "scored.parquet"
    pl.DataFrame(rows_of(model)[case]).write_csv(rows, **dialect)
    assert run(["predict", str(model), str(rows), "-o", str(scored)]) == 0
    written = pl.read_parquet(scored)
    for name, cells in answers_now(model, case)["assign"].items():
        # The command rounds to three decimals.
        assert written[name].to_list() == pytest.approx(cells, abs=0.00051), name


@pytest.mark.parametrize("model", sorted(FORMATS.glob("1/plain/*.somlens")), ids=short_name)
def test_models_of_clean_rows_give_the_clusters_that_they_gave(model):
    record = read(model.with_name("answers.json"))
    key = {"centres": "KMeans", "map": "SOM"}.get(model.stem, model.stem)
    rows = record["frame" if key == model.stem else "array"]
    assert load(model).predict(rows).tolist() == record[key]


def test_every_format_has_its_files():
    for version in range(1, present_version() + 1):
        folder = FORMATS / str(version)
        recorded = {path.stem for path in folder.glob("*.json")} - {"rows"}
        assert recorded
        assert recorded == {path.stem for path in folder.glob("*.somlens")}


def test_a_format_is_not_written_twice(tmp_path):
    (folder := tmp_path / str(present_version())).mkdir()
    with pytest.raises(SystemExit, match="exists"):
        write(tmp_path)
    assert not list(folder.iterdir())


def test_no_two_names_differ_only_in_case():
    """They would be one file in a default checkout on macOS or Windows."""
    paths = (path for path in FORMATS.parent.rglob("*") if "__pycache__" not in path.parts)
    names = Counter(str(path).casefold() for path in paths)
    assert [name for name, count in names.items() if count > 1] == []
