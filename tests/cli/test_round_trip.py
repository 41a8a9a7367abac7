"""What somlens writes, it reads back the same: for `predict`, and for a new `cluster`."""

import json
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from somlens import load
from tests.files.samples import read_table, small_batches, values

SIGNS = ["=up", "'=up", "@low"]
SIZES = [1250 + 10 * n + 4000 * (n % 2) for n in range(40)]


def grouped(number, mark):
    return f"{number:,}".replace(",", mark)


# Each has the column `size`, and a row under its header or below its data that is not data.
TABLES = {
    "proven by another column": (
        "fee;size\n€;kg\n"
        + "".join(f"{n % 2 + 1},{n}5;{grouped(s, '.')}\n" for n, s in enumerate(SIZES)),
        "",
    ),
    "given by an option": (
        "tag;size\n" + "".join(f"t{s};{grouped(s, '.')}\n" for s in SIZES) + "Source: us\n",
        "--decimal ,",
    ),
    "thousands between commas": (
        "tag,size\n"
        + "".join(f't{s},"{grouped(s, ",")}"\n' for s in SIZES)
        + f"Total,{sum(SIZES)}\n",
        "",
    ),
    "formulas": (
        "=sign,size\n,kg\n" + "".join(f"{SIGNS[n % 3]},{s}\n" for n, s in enumerate(SIZES)),
        "",
    ),
}
FIT = "-k 2 --method two-stage --weighting equal --no-report"


@pytest.mark.parametrize(("content", "option"), TABLES.values(), ids=TABLES)
def test_a_written_table_reads_as_its_source_did(somlens, content, option):
    Path("in.csv").write_text(content, "utf-8")
    somlens(f"cluster in.csv {FIT} {option} -o model")

    def plan(file):
        columns = json.loads(somlens(f"inspect {file} --json").out)["columns"]
        return [column for column in columns if column["share"]]

    first, source = read_table("model/clusters.csv"), plan(f"in.csv {option}")
    for suffix in "csv", "tsv", "xlsx", "parquet":
        somlens(f"predict model in.csv -o once.{suffix}")
        somlens(f"predict model once.{suffix} -o twice.{suffix}")
        twice = read_table(f"twice.{suffix}")
        assert values(twice, "size") == SIZES, suffix
        assert values(twice, "cluster_2") == values(first, "cluster"), suffix
        assert set(values(twice, "cluster_2")) == {0, 1}
        assert plan(f"once.{suffix}") == source, suffix
        assert twice.column("note_2").null_count() == len(SIZES), suffix
        reasons = [row.reason for row in first.non_data]
        assert [row.reason for row in twice.non_data] == reasons != [], suffix
        if "=sign" in content:
            assert twice.column("=sign").to_list()[:3] == SIGNS, suffix


def test_cells_stay_as_typed_where_the_file_still_shows_its_marks(somlens):
    Path("in.csv").write_text(TABLES["proven by another column"][0], "utf-8")
    somlens(f"cluster in.csv {FIT} -o model")
    assert '"1,05",1.250,' in Path("model/clusters.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("content", "option", "expected"),
    [
        ("fee,size\n2,5.260\n1,1.250\n", "", [1, 0]),
        ('fee,size\n"2,125",5260\n"1,125",1250\n', "", [1, 0]),
        ("cost;size\n2;5.260\n1;1.250\n", "--rename cost=fee", [1, 0]),
        ('fee,size\n2.25,"5,260"\n1.25,"1,250"\n', "", [1, 0]),
        ('fee,size\n2,"5,260"\n1,"1,250"\n', "--decimal .", [1, 0]),
    ],
)
def test_a_small_file_is_read_as_the_fitted_one_was(somlens, prepared, content, option, expected):
    Path("marks.csv").write_text(TABLES["proven by another column"][0], "utf-8")
    prepared(f"cluster marks.csv {FIT} -o model")
    Path("new.csv").write_text(content)
    for memory in "1GB", "1B":
        somlens(f"predict model new.csv -o out.csv --force --memory {memory} {option}")
        scored, fitted = read_table("out.csv"), values(read_table("model/clusters.csv"), "cluster")
        assert values(scored, "cluster") == [fitted[row] for row in expected]
        assert scored.column("note").null_count() == 2
    typed = pd.DataFrame({"fee": ["2,125", "1"], "size": ["5.260", "1.250"]})
    assert load("model").predict(typed).tolist() == fitted[1::-1]


def test_rows_that_were_kept_or_set_aside_stay_so(somlens, monkeypatch):
    Path("in.csv").write_text(TABLES["thousands between commas"][0])
    somlens(f"cluster in.csv {FIT} --keep-all-rows -o kept")
    assert json.loads(somlens("inspect kept/clusters.csv --json").out)["n_rows"] == 41
    Path("in.csv").write_text(TABLES["formulas"][0])
    somlens(f"cluster in.csv {FIT} --format parquet -o aside")
    small_batches(monkeypatch, parquet_bytes=1000)
    somlens("predict aside aside/clusters.parquet -o again.parquet --memory 1B")
    again = pl.read_parquet("again.parquet")
    assert again["cluster_2"].equals(again["cluster"])
    assert again["note_2"].to_list() == ["not clustered: units"] + [None] * 40


def test_whole_numbers_leave_no_mark_to_remember(somlens, refused):
    pl.DataFrame({"size": SIZES, "fee": [1, 2] * 20}).write_csv("in.csv")
    somlens(f"cluster in.csv {FIT} -o model")
    Path("new.csv").write_text("size;fee\n5.260;2\n")
    assert "could be 5.26 or 5260" in refused("predict model new.csv -o out.csv")
