"""What lab sheets and statistics offices write around their numbers; durations and dates."""

import datetime as dt
import json
import sqlite3

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

from somlens import InputError, SOMClustering, load
from somlens.files.meaning.quantities import amount_in
from tests.columns.planned import columns_of, fit, values_of
from tests.files.test_cells import WITH_COMMA, WITH_POINT

READINGS = [f"{value:.2f}" for value in np.random.default_rng(0).uniform(1, 90, 60)]
DAYS = [dt.date(2024, 3, 31) - dt.timedelta(days) for days in (0, 3, 17, 45, 46, 200)]
nan = np.nan


def read(cells, name="x", **options):
    table = {name: cells}
    return values_of(fit(table, **options), table, name)


@pytest.mark.parametrize(("spellings", "decimal"), [(WITH_POINT, "."), (WITH_COMMA, ",")])
def test_one_cell_is_read_as_a_whole_column_is(spellings, decimal):
    assert {cell: amount_in(cell, decimal).value for cell in spellings} == spellings


@pytest.mark.parametrize("share", [0.1, 0.8])
@pytest.mark.parametrize(
    "odd",
    [
        {"<0.5": 0.495, "> 100": 101, "≤1": 1, "95+": 95},
        {"Less than 1 year": 0.99, "over 100": 101, "90 or older": 90, "T6": 6, "BLQ": nan},
        {"12.3 p": 12.3, "4.5*": 4.5, "7[a]": 7, "=6": 6, "0.7J": 0.7, "'-2.5": -2.5},
        {":": nan, "(X)": nan, "N": nan, "Undetermined": nan, "not tested": nan, "#PYTHON!": nan},
    ],
)
def test_odd_cells_among_readings_whatever_their_share(odd, share):
    times = round(share / (1 - share) * len(READINGS) / len(odd))
    cells = [*odd] * times + READINGS
    expected = [*odd.values()] * times + list(map(float, READINGS))
    model = fit({"x": cells}, method="chen2017")
    np.testing.assert_allclose(values_of(model, {"x": cells}, "x"), expected, atol=1e-4)
    assert columns_of(model)["x"].remark


@pytest.mark.parametrize(
    "cells",
    [
        ["950", "1.5k", "2M", "0.004bn"],
        ["€950", "€1.5K", "€2m", "€0.004B"],
        ["950 $", "1.5 thousand $", "2 million $", "4 million $"],
        ["950", "1500", "2M", "4M"],
    ],
)
def test_suffixes_multiply(cells):
    np.testing.assert_allclose(read(cells), [950, 1500, 2e6, 4e6], rtol=1e-3)


def test_fractions_keep_their_value():
    cells = ["8½", "8", "7 ¾", "¼", "6 1/2", "-1½", "2 3/16"]
    np.testing.assert_allclose(read(cells), [8.5, 8, 7.75, 0.25, 6.5, -1.5, 2.1875], rtol=1e-5)
    assert amount_in("1½ kg", ",")[:3] == (1.5, "", "kg")
    assert [amount_in(cell) for cell in ("8 3/2", "8 1/0", "1.5½", "1.5 1/2")] == [None] * 4


@pytest.mark.parametrize(
    ("usual", "other", "cause"),
    [
        ("{}", "{} CR", "a credit or a debit"),
        ("${}", "${} DR", "a credit or a debit"),
        ("{} CR", "{} DR", "a credit or a debit"),
        ("{} Dr", "{} Cr", "a credit or a debit"),
        ("{} CR", "{}", "a credit or a debit"),
        ("{}", "{} Cr", "a credit or a debit"),
        ("${} CR", "${} DR", "a credit or a debit"),
        ("{} N", "{} S", "not in N"),
        ("{}E", "{}W", "not in E"),
    ],
)
def test_letters_that_stand_for_a_sign_are_neither_dropped_nor_multiplied(usual, other, cause):
    cells = [(usual if at % 5 else other).format(cell) for at, cell in enumerate(READINGS)]
    with pytest.raises(InputError, match=f"row [01], column 'x'.* is {cause}"):
        read(cells)


def test_crores_are_still_multiplied():
    np.testing.assert_allclose(
        read(["₹1.5 CR", "₹8,000,000", "₹3 cr"]), [1.5e7, 8e6, 3e7], rtol=1e-5
    )


def test_a_dash_after_the_lowest_value_is_no_minus():
    years = [str(year) for year in range(1950, 2020, 3)]
    assert read(["1949-", *years])[0] == pytest.approx(1949)
    assert read(["1949-", "20-", "900", "1500"])[0] == pytest.approx(-1949)


@pytest.mark.parametrize("share", [0.1, 0.8])
def test_a_word_among_many_readings_is_an_error_whatever_its_share(share):
    with pytest.raises(InputError, match=r"'pending' is not a number.*missing=\['pending'\]"):
        read(READINGS + ["pending"] * round(share / (1 - share) * len(READINGS)))


def test_new_rows_get_a_note_for_what_the_fit_never_met():
    new = {"x": ["<2", ":", "3 e", "4"]}
    notes = fit({"x": READINGS}).assign(new)["note"].to_list()
    assert ["<2" in notes[0], "':'" in notes[1], "3 e" in notes[2], notes[3]] == [*[True] * 3, None]
    assert fit({"x": [*READINGS, "<1"]}).assign(new)["note"][0] is None
    with pytest.raises(InputError, match=r"column 'x': 'ten'.*column 'y' is in k"):
        fit({"x": READINGS, "y": READINGS}).predict({"x": ["ten"], "y": ["5k"]})


def test_a_cell_outside_the_sample_is_read_or_named():
    cells = pl.Series("x", np.arange(70_000) % 50 / 2).cast(pl.String)
    frame = dd.from_pandas(cells.clone().scatter(69_999, "<0.5").to_frame().to_pandas(), 3)
    assert "'<0.5' read as" in columns_of(fit(frame))["x"].remark
    with pytest.raises(InputError, match="row 69999, column 'x': 'five'"):
        fit(cells.scatter(69_999, "five").to_frame())


def test_decimal_commas_are_seen_through_limits_and_suffixes(somlens, tmp_path):
    (tmp_path / "t.csv").write_text("a;b\n<0,5;1,2 Mio.\n3;800 Tsd.\n7;2,5 Mio.\n9;3 Mio.\n")
    assert somlens("cluster t.csv -k 1 --method kmeans --no-report").status == 0
    model, new = load("t.somlens"), {"a": ["2,5"], "b": ["1,5 Mio."]}
    assert [values_of(model, new, name)[0] for name in "ab"] == pytest.approx([2.5, 1.5e6])


@pytest.mark.parametrize(
    "cells",
    [
        ["0:00:45", "0:05:48", "1:20:00", "26:00:00"],
        ["0:45", "5:48", "1:20:00", "1 day, 2:00:00"],
        ["45s", "5m 48s", "1h20", "1d 2h"],
        ["45 sec", "5 min 48 sec", "80 minutes", "PT26H"],
        pd.to_timedelta([45, 348, 4800, 93_600], "s"),
    ],
)
def test_durations_are_seconds(cells):
    np.testing.assert_allclose(read(cells), [45, 348, 4800, 93_600], rtol=1e-4)
    assert columns_of(fit({"x": cells}, categorical="x"))["x"].role == "category"


def test_m_beside_years_is_months():
    years = read(["1y 3m", "6m", "2y", "P1Y6M"]) / (365.25 * 86_400)
    np.testing.assert_allclose(years, [1.25, 0.5, 2, 1.5], rtol=1e-6)
    assert read(["1y 2d 5m", "3d 50m", "2d 1m", "10m"])[3] == pytest.approx(600, abs=5)


@pytest.mark.parametrize("form", [str, lambda span: str(pd.Timedelta(span))])
def test_negative_durations_as_python_writes_them(form):
    seconds = [-600, 90, -100_000, 4000]
    cells = [form(dt.timedelta(seconds=own)) for own in seconds]
    np.testing.assert_allclose(read(cells), seconds, rtol=1e-4)
    np.testing.assert_allclose(
        read(["-0:10:00", "-1h 30m", "-0d 0:05:00"]), [-600, -5400, -300], rtol=1e-4
    )


def test_a_later_export_in_another_unit_is_read_alike_or_refused():
    model = fit({"x": ["4:12:00", "0:30:00", "1:05:00"]})
    for cell in "4:12", "15120", 15120:
        assert values_of(model, {"x": [cell]}, "x") == pytest.approx(15_120)
    for cell in "0.175", 0.175:
        with pytest.raises(InputError, match=r"row 0, column 'x' is a bare number.*counts days"):
            model.predict({"x": [cell]})
    assert values_of(fit({"x": [0.1, 0.5, 1.9]}), {"x": ["42%"]}, "x") == pytest.approx(0.42)
    with pytest.raises(InputError, match="is in %, but the model was fitted on bare numbers"):
        fit({"x": [10, 50, 90]}).predict({"x": ["42%"]})


def test_thousands_in_a_frame_are_seen_as_in_a_file():
    np.testing.assert_allclose(read(["3.527 €", "988 €", "1.210 €"]), [3527, 988, 1210], rtol=1e-5)
    np.testing.assert_allclose(read(["3.527 €", "988 €", "1.21 €"]), [3.527, 988, 1.21], rtol=1e-3)
    assert read([*(f"{cell}0 kg" for cell in READINGS), "100 kg"]).max() == pytest.approx(100)


def test_years_with_months_and_feet_with_inches_are_numbers():
    np.testing.assert_allclose(read(["5'8\"", "6 ft 1 in", "4'11"]), [68, 73, 59], rtol=1e-6)
    years = read(["1 year 6 months", "3 months", "2 yrs"]) / (365.25 * 86_400)
    np.testing.assert_allclose(years, [1.5, 0.25, 2], rtol=1e-6)


@pytest.mark.parametrize("form", [lambda day: day, str, lambda day: int(f"{day:%Y%m%d}")])
def test_the_ends_of_the_calendar_are_no_dates_unless_the_user_says_so(form):
    cells = [form(day) for day in (*DAYS, dt.date(9999, 12, 31), dt.date(1900, 1, 1))]
    found = read(cells, "end date", numeric="end date")
    np.testing.assert_allclose(found, [0, 3, 17, 45, 46, 200, nan, nan], atol=1e-3)
    kept = read(cells, "end date", numeric="end date", missing=False, method="chen2017")
    expected = [(dt.date.max - day).days for day in (*DAYS, dt.date.max, dt.date(1900, 1, 1))]
    np.testing.assert_allclose(kept, expected, atol=0.5)


@pytest.mark.parametrize("to", ["python", "sql"])
def test_a_model_that_keeps_all_dates_is_saved_and_exported(to, tmp_path):
    table = {"x": ["0001-01-01", "2024-01-01", "9999-12-31 23:59:59.999999"]}
    SOMClustering(3, method="kmeans", numeric="x", missing=False).fit(table).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert set(model.predict(table)) == {0, 1, 2}
    text = model.export(to)
    assert "as days before 9999-12-31" in text
    assert "agrees with the model on 1,000 of 1,000" in text


def test_noise_that_is_named_keeps_its_weight():
    rng = np.random.default_rng(0)
    a, b = rng.normal(np.arange(300) % 3 * 8, 1, (2, 300))
    table = {"a": a, "b": b[::-1], "date": rng.integers(45_000, 45_400, 300), "c": rng.random(300)}
    columns = columns_of(fit(table, numeric="date", weighting="auto"))
    assert (columns["date"].role, columns["date"].weight, columns["c"].weight) == ("date", 1, 0)


def test_times_of_day_are_skipped_unless_they_are_asked_for():
    table = {"start": ["8:30 AM", "12:15 PM", "5:00 PM"], "y": [1, 2, 4]}
    assert columns_of(fit(table))["start"].role == "skipped"
    hours = values_of(fit(table, numeric="start"), table, "start") / 3600
    np.testing.assert_allclose(hours, [8.5, 12.25, 17], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "cells", "unit"),
    [
        ("shift start", ["8:30", "12:15", "17:00"], 3600),
        ("opens", ["08:30", "12:15", "17:00"], 3600),
        ("hours worked", ["8:30", "12:15", "17:00"], 3600),
        ("sleep latency", ["8:30", "12:15", "17:00"], 60),
        ("pace", ["08:30", "12:15", "17:00"], 60),
        ("5k", ["8:30", "12:15", "17:00"], 60),
    ],
)
def test_a_clock_of_two_parts_has_hours_if_its_column_says_so(name, cells, unit, tmp_path):
    table = {name: cells}
    SOMClustering(3, method="kmeans", numeric=name).fit(table).save(tmp_path / "m")
    model = load(tmp_path / "m")
    np.testing.assert_allclose(values_of(model, table, name) / unit, [8.5, 12.25, 17], rtol=1e-6)
    database = sqlite3.connect(":memory:")
    database.execute(f'CREATE TABLE t ("{name}")')
    database.executemany("INSERT INTO t VALUES (?)", zip(cells))
    scored = database.execute(model.export("sql", dialect="sqlite", table="t"))
    assert [row[-1] for row in scored] == model.predict(table).tolist()
    database.close()


@pytest.mark.parametrize(
    "form", [None, "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y 00:00", "%b %d, %Y", "%Y%m%d"]
)
@pytest.mark.parametrize("option", ["numeric", "use"])
def test_a_date_that_is_named_is_the_days_before_the_latest(form, option):
    cells = [day.strftime(form) for day in DAYS] if form else DAYS
    found = read(cells, "order date", **{option: "order date"})
    np.testing.assert_allclose(found, [0, 3, 17, 45, 46, 200], atol=1e-3)


def test_dates_whose_order_nothing_shows_are_refused():
    with pytest.raises(InputError, match="'01/02/2024' starts with the day or the month"):
        read(["01/02/2024", "03/04/2024", "05/05/2024"], numeric="x")


def test_new_dates_whose_order_the_fit_did_not_show_are_refused():
    model = fit({"x": list(map(str, DAYS))}, numeric="x")
    found = values_of(model, {"x": ["21/03/2024", "03/21/2024", "01.03.2024"]}, "x")
    np.testing.assert_allclose(found, [10, 10, 30], rtol=1e-5)
    with pytest.raises(InputError, match="'01/03/2024' may start with the day or the month"):
        model.predict({"x": ["01/03/2024"]})


def test_as_of_is_kept_and_scoring_can_move_it(somlens):
    table = pl.DataFrame({"seen": DAYS, "y": [1, 2, 3, 5, 8, 9]})
    table.write_csv("t.csv")
    assert (
        "pass --numeric=seen"
        in somlens("cluster t.csv -k 2 --method kmeans --no-report -o plain").err
    )
    somlens("cluster t.csv -k 2 --numeric seen --as-of 2024-04-10 --no-report")
    model = load("t.somlens")
    assert values_of(model, table, "seen")[0] == pytest.approx(10)
    assert values_of(model, table, "seen", as_of=dt.date(2024, 4, 30))[0] == pytest.approx(30)
    drift = json.loads(somlens("predict t.somlens t.csv --as-of 2024-04-30 -o o.csv --json").out)
    (seen,) = (column for column in drift["drift"]["columns"] if column["column"] == "seen")
    assert seen["mean_now"] - seen["mean_then"] == pytest.approx(20)


def test_a_described_date_is_described():
    column = columns_of(fit({"seen": DAYS, "y": [1, 2, 3, 5, 8, 9]}, describe="seen"))["seen"]
    assert (column.role, column.remark) == ("described", "read as days before 2024-03-31")
