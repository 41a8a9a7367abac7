"""Commands on tables that are read in batches."""

import errno
import json
import tempfile
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

import somlens as library
from somlens.files import opening
from somlens.rows import spool
from tests.files.samples import open_table, small_batches
from tests.shoppers import shoppers

TABLE = shoppers(3000).sort("group").with_columns(count=pl.int_range(pl.len()) % 3)


@pytest.fixture(autouse=True)
def _small_batches(somlens, monkeypatch):
    small_batches(monkeypatch, 12_000, 40_000)
    # Here `refused` would see a temporary file that is left behind.
    monkeypatch.setattr(tempfile, "tempdir", str(Path.cwd()))
    Path("big").mkdir()
    save(TABLE)


def save(table):
    table.write_csv("big.csv")
    cut = len(table) * 4 // 7
    for number, part in enumerate([table[:cut], table[:0], table[cut:]]):
        part.write_parquet(f"big/{number}.parquet")


@pytest.mark.parametrize(
    "options",
    [
        "big.csv -k 3",
        "big.csv -k 3 --method chen2017",
        "big --truth group --method kmeans",
        "big -k 3 --sample-weight count --method two-stage --shape grow --shrinkage 1",
        "big -k 3 --method kmeans --metric manhattan",
    ],
)
def test_batches_give_what_the_whole_table_gives(somlens, monkeypatch, options):
    small_batches(monkeypatch, 6000, 12_000)
    save(TABLE[::4])
    whole = somlens(f"cluster {options} -o whole --json")
    parts = somlens(f"cluster {options} -o parts --json --memory 1kB")
    assert (parts.status, parts.err.replace("parts", "whole")) == (0, whole.err)
    assert Path("parts/clusters.csv").read_bytes() == Path("whole/clusters.csv").read_bytes()
    expected, found = library.load("whole"), library.load("parts")
    assert_allclose(found.cluster_centers_, expected.cluster_centers_, 1e-9, 1e-9)
    for key in ("n_rows", "sizes", "unusual", "verdict"):
        assert json.loads(parts.out)[key] == json.loads(whole.out)[key]
    assert "750 rows" in Path("parts/report.html").read_text("utf-8")
    drifts = [somlens(f"predict {name} shop.csv -o {name}.csv").out for name in ("whole", "parts")]
    assert drifts[0] == drifts[1]


def test_batches_and_the_whole_table_agree_where_rows_are_sampled(somlens, monkeypatch):
    small_batches(monkeypatch, parquet_bytes=1_000_000)
    shoppers(60_000).sort("group").write_parquet("long.parquet")
    said = []
    for name, memory in ("whole", "1GB"), ("parts", "0"):
        somlens(f"cluster long.parquet -k 3 -o {name} --memory {memory} --no-report")
        said.append(somlens(f"predict {name} shop.csv -o {name}.csv --json"))
    assert Path("parts/clusters.csv").read_bytes() == Path("whole/clusters.csv").read_bytes()
    assert json.loads(said[0].out) == json.loads(said[1].out)


@pytest.mark.parametrize(
    "command", ["predict shop.somlens big.csv -o out.csv --force", "inspect big.csv"]
)
def test_other_commands_say_and_write_the_same(somlens, prepared, files, command):
    prepared("cluster shop.csv -k 3 --no-report")
    odd = pl.when(pl.int_range(pl.len()) % 700 == 699).then(pl.lit("Moor")).otherwise("town")
    TABLE.with_columns(town=odd).write_csv("big.csv")
    whole = somlens(command), files()
    assert whole[0].status == 0
    assert (somlens(f"{command} --memory 0"), files()) == whole


def test_late_surprises_reach_the_plan_and_are_told_once(somlens):
    late = pl.int_range(pl.len()) >= 2900
    TABLE.with_columns(
        town=pl.when(late).then(pl.lit("Moor")).otherwise("town"),
        bonus=pl.when(late).then(pl.col("spend")).otherwise(0),
    ).write_csv("big.csv")
    with Path("big.csv").open("a") as file:
        file.write("1,2\n" * 2)
    status, _, err = somlens("cluster big.csv -k 3 --memory 0 --no-report")
    assert (status, err.count("Row 3002 is the first with too few cells")) == (0, 1)
    assert {"town=Moor", "bonus"} <= set(library.load("big.somlens").feature_names_)


def test_a_csv_is_parsed_three_times_however_many_passes_the_fit_takes(somlens, monkeypatch):
    last_row, parses, read_csv = Path("big.csv").read_bytes().splitlines()[-1], [], pl.read_csv

    def counted(text, **options):
        parses.append(last_row in text)
        return read_csv(text, **options)

    monkeypatch.setattr(pl, "read_csv", counted)
    assert somlens("cluster big.csv -k 9 --ignore group --memory 0 --no-report").status == 0
    assert sum(parses) == 3


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("soon,1,1,Port,1,low,1", "row 2778, column 'income'"),
        ("1,1,1,Port,1,low,1,8", "row 2778 has 8"),
    ],
)
def test_a_bad_row_is_named_and_earlier_results_stay(prepared, refused, row, message):
    fit = "cluster big.csv -k 3 --no-report --method kmeans"
    prepared(fit, "predict big.somlens big.csv -o out.parquet")
    lines = Path("big.csv").read_text().splitlines()
    Path("big.csv").write_text("\n".join([*lines[:2777], row, *lines[2777:]]))
    assert message in refused("cluster big.csv -k 3 --memory 0 --force")
    assert message in refused("predict big.somlens big.csv -o out.parquet --memory 0 --force")


@pytest.mark.parametrize(("module", "step"), [(spool, "_append"), (pl.DataFrame, "write_csv")])
@pytest.mark.parametrize(
    ("trouble", "status", "message"),
    [
        (OSError(errno.ENOSPC, "No space left"), 2, "No space left"),
        (KeyboardInterrupt, 130, "Stopped"),
    ],
)
def test_a_full_disk_or_ctrl_c_leaves_things_as_they_were(
    somlens, prepared, files, monkeypatch, module, step, trouble, status, message
):
    prepared("cluster big -k 2 --no-report --method kmeans")
    before, calls, real = files(), [], getattr(module, step)

    def failing(*arguments, **options):
        calls.append(step)
        if len(calls) == 4:
            raise trouble
        return real(*arguments, **options)

    monkeypatch.setattr(module, step, failing)
    result = somlens("cluster big -k 3 --method kmeans --memory 0 --force")
    assert (result.status, result.out) == (status, "")
    assert message in result.err.splitlines()[-1]
    assert files() == before


def test_mistakes_in_the_options(refused):
    assert "as in 500MB" in refused("cluster big.csv --memory plenty")
    assert "needs a Parquet" in refused("cluster big.csv --scheduler nowhere://")


def test_the_default_follows_the_free_memory(monkeypatch):
    monkeypatch.setattr(opening, "_ALWAYS_FITS", 0)
    with open_table("big") as source:
        assert opening.fits(source, None)
        Path("limit").write_text("1000000\n")
        monkeypatch.setattr(opening, "_CONTAINER_LIMITS", ["missing", "limit"])
        assert not opening.fits(source, None)
        assert opening.fits(source, 2_000_000)
