import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from somlens import KMeans
from somlens.model import fitting
from tests.files.samples import small_batches
from tests.shoppers import shoppers


@pytest.fixture(autouse=True)
def model(prepared):
    prepared("cluster shop.csv -k 3 --truth group --no-report -o model")


def test_scoring_the_fitted_file_repeats_its_results(somlens):
    status, out, _ = somlens("predict model shop.csv -o out.csv")
    assert (status, "No drift" in out) == (0, True)
    assert Path("out.csv").read_bytes() == Path("model/clusters.csv").read_bytes()


def test_batches_change_nothing(somlens, monkeypatch):
    shoppers(3000, seed=1).with_columns(pl.col("town").replace("Hill", "Moon")).write_csv("big.csv")
    whole = somlens("predict model big.csv -o whole.csv --json")
    small_batches(monkeypatch, 10_000)
    parts = somlens("predict model big.csv -o parts.csv --json")
    assert Path("parts.csv").read_bytes() == Path("whole.csv").read_bytes()
    assert parts.err.replace("parts", "whole") == whole.err
    assert json.loads(parts.out)["sizes"] == json.loads(whole.out)["sizes"]


def test_columns_match_by_name_and_an_unseen_value_is_noted(somlens):
    frame = pl.read_csv("shop.csv").drop("id", "group")
    frame[4, "town"] = "Moon"
    frame.select(*reversed(frame.columns), extra=pl.lit("007")).write_csv("next.csv")
    _, out, err = somlens("predict model/model.somlens next.csv -o out.parquet --json")
    scored = pl.read_parquet("out.parquet")
    assert scored["cluster"].to_list() == pl.read_csv("model/clusters.csv")["cluster"].to_list()
    assert scored["note"].is_not_null().arg_true().to_list() == [4]
    assert set(scored["extra"]) == {"007"}
    assert "Notes on 1 row:\n  row 6: " in err
    assert json.loads(out)["sizes"] == np.bincount(scored["cluster"]).tolist()


def test_standard_output_gets_only_the_rows(somlens):
    status, out, err = somlens("predict model shop.csv -o -")
    assert (status, out, "No drift" in err) == (0, Path("model/clusters.csv").read_text(), True)


@pytest.mark.parametrize("name", ["shop.csv", "shop.parquet"])
def test_a_table_that_grows_during_a_fit_leaves_the_earlier_results(
    somlens, files, monkeypatch, name
):
    def fit_and_grow(*arguments, **options):
        found = fit(*arguments, **options)
        getattr(shoppers(400).with_row_index("id", 1), f"write_{name[5:]}")(name)
        return found

    pl.read_csv("shop.csv").write_parquet("shop.parquet")
    fit, before = fitting.fit, files()
    monkeypatch.setattr(fitting, "fit", fit_and_grow)
    status, _, err = somlens(f"cluster {name} -k 2 -o model --force --memory 1kB")
    assert (status, f"{name} changed while it was being read" in err) == (2, True)
    assert {path for path, content in files().items() if before.get(path) != content} == {
        Path(name)
    }


def test_drift_is_reported(somlens):
    shoppers(600, seed=1).filter(pl.col("group") != "low").write_csv("next.csv")
    assert "Drift: 3 cluster shares" in somlens("predict model next.csv -o out.csv").out


def test_a_renamed_column(somlens, refused):
    pl.read_csv("shop.csv").rename({"income": "pay=gross"}).write_csv("next.csv")
    assert "--rename 'pay=gross=income'" in refused("predict model next.csv -o out.csv")
    somlens("predict model next.csv -o out.csv --rename pay=gross=income")
    assert pl.read_csv("out.csv")["cluster"].equals(pl.read_csv("model/clusters.csv")["cluster"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("model shop.csv", "Missing option"),
        ("model shop.csv -o out.pdf", "End its name in .csv"),
        ("model shop.csv -o shop.csv --force", "is an input"),
        ("model shop.csv -o model/model.somlens --force", "is an input"),
        ("model shop.csv -o model/clusters.csv", "--force"),
        ("model shop.csv -o model --force", "is an input"),
        ("model shop.csv -o nowhere/out.csv", "Cannot write"),
        ("model shop.csv -o out.csv --rename income", "OLD=NEW"),
        ("model shop.csv -o - --json", "only the rows go to standard output"),
        ("shop.csv shop.csv -o out.csv", "not a somlens model"),
        ("nowhere shop.csv -o out.csv", "Cannot open the model"),
    ],
)
def test_mistakes(refused, line, message):
    assert message in refused(f"predict {line}")


def test_a_model_without_columns_is_refused(refused):
    KMeans(2).fit([[0], [1]]).save("plain")
    assert "holds a KMeans" in refused("predict plain shop.csv -o out.csv")


def test_parquet_output_never_joins_a_folder_of_input(refused):
    Path("parts").mkdir()
    pl.read_csv("shop.csv").write_parquet("parts/a.parquet")
    assert "part of the table" in refused("predict model parts -o parts/b.parquet")
    assert "part of the table" in refused("cluster parts -o parts/out --format parquet")
