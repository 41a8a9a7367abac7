import io
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from somlens import SOMClustering, load
from somlens.files.opening import read_table

IRIS = Path(__file__).parents[2] / "examples" / "iris.csv"
QUICK = "cluster shop.csv -k 3 --truth group --no-report"


def test_the_main_job(somlens):
    shutil.copy(IRIS, "iris.csv")
    status, out, err = somlens("cluster iris.csv -k 3 --truth species")
    assert status == 0
    assert "Against species: accuracy 9" in out
    assert "Read 150 rows, 5 columns. Clustering on 4." in err
    assert "clusters.csv, model.somlens, report.html, findings.json" in err
    assert len(list(Path("iris.somlens").iterdir())) == 5
    written = Path("iris.somlens/clusters.csv").read_text().splitlines()
    for typed, line in zip(IRIS.read_text().splitlines(), written, strict=True):
        assert line.startswith(f"{typed},")
    assert written[0].endswith(",cluster,runner_up,confidence,map_x,map_y,note")
    assert "somlens cluster iris.csv -k 3" in Path("iris.somlens/report.html").read_text("utf-8")


def test_json_is_all_that_standard_output_holds(somlens):
    results = json.loads(
        somlens("cluster shop.csv -k 3 --truth group --describe 'rep*' --json").out
    )
    clusters = pl.read_csv("shop.somlens/clusters.csv")["cluster"]
    assert (results["n_rows"], results["n_clusters"], results["accuracy"]) == (300, 3, 1)
    assert results["sizes"] == np.bincount(clusters).tolist()
    assert results["columns_used"] == ["income", "spend", "children", "town"]
    assert list(results["feature_weights"]) == results["columns_used"]


def test_the_command_and_the_estimator_agree(somlens):
    somlens("cluster shop.csv -k 5 --truth group --seed 4 --no-report")
    frame, written = pl.read_csv("shop.csv"), pl.read_csv("shop.somlens/clusters.csv")["cluster"]
    fitted = SOMClustering(5, ignore="group", random_state=4).fit(frame)
    np.testing.assert_array_equal(written, fitted.labels_)
    loaded = load("shop.somlens")
    np.testing.assert_array_equal(written, loaded.predict(frame))
    np.testing.assert_array_equal(written, loaded.fit(frame).labels_)  # still without the truth


def test_options_reach_the_model(somlens):
    somlens(
        f"{QUICK} --method two-stage --metric manhattan --shape 4x6 --topology rectangular"
        " --weighting 'spend=3,in*=2' --use 'income,spend' --use children --categorical children"
        " --sample-weight id"
    )
    model = load("shop.somlens")
    assert (model.som_.codebook_.shape, model.som_.topology) == ((4, 6, 5), "rectangular")
    assert model.som_.metric == "manhattan"
    assert model.som_.hits_.sum() == sum(range(301))
    assert model.feature_weights_.tolist() == [2, 3, 1, 1, 1]


def test_a_grown_and_shrunk_map_is_saved_shown_and_refitted(somlens):
    options = "--method two-stage --shape grow --shrinkage 2"
    assert somlens(f"cluster shop.csv -k 25 {options}").status == 0
    assert (
        somlens(f"cluster shop.csv --like shop.somlens -o again --no-report {options}").status == 0
    )
    first, again = load("shop.somlens").som_, load("again").som_
    assert (first.shape, first.shrinkage, again.hits_.shape) == ("grow", 2, first.hits_.shape)
    assert first.hits_.size >= 4 * 25


def test_a_shape_changes_the_papers_map_and_keeps_its_training(somlens):
    somlens(f"{QUICK} --method chen2017 --shape 5x5")
    som = load("shop.somlens").som_
    assert (som.shape, som.topology, som.schedule) == ((5, 5), "rectangular", "chen2017")


@pytest.mark.parametrize("format", ["parquet", "xlsx"])
def test_other_formats(somlens, format):
    somlens(f"{QUICK} --method kmeans --format {format}")
    table = read_table(f"shop.somlens/clusters.{format}")
    assert (table.n_rows, table.names[-2:]) == (300, ["cluster", "note"])


def test_standard_input(somlens, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(IRIS.read_bytes())))
    assert somlens("cluster - -k 2 --no-report").status == 0
    assert len(pl.read_csv("stdin.somlens/clusters.csv")) == 150


def test_notices_tell_what_was_skipped_and_left_without_a_cluster(somlens):
    rows = [f"{i},2024-01-0{i % 9 + 1},{i % 2 * 10 + i / 99},7" for i in range(30)]
    Path("t.csv").write_text("\n".join(["id,day,size,same", *rows, "99,2024-01-01,,7"]))
    err = somlens("cluster t.csv -k 2 --no-report").err
    assert "Skipped id (identifier); day (date); same (constant)." in err
    assert "size: 1 blank." in err
    assert "No cluster for 1 row" in err
    assert Path("t.somlens/clusters.csv").read_text().endswith(",7,,,,,,no usable values\n")


def test_earlier_results_are_replaced_only_with_force(somlens, refused):
    somlens("cluster shop.csv -k 2")
    assert "--force" in refused(QUICK)
    err = somlens(f"{QUICK} --force --format parquet").err
    assert load("shop.somlens").n_clusters_ == 3
    assert not Path("shop.somlens/report.html").exists()
    assert "clusters.csv is from an earlier run" in err


def test_the_input_is_never_replaced(refused):
    Path("clusters.csv").hardlink_to("shop.csv")
    for file in ("clusters.csv", "shop.csv"):
        assert "is an input" in refused(f"cluster {file} -o . --force")


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_run_that_stops_at_its_last_file_changes_nothing(
    somlens, prepared, files, monkeypatch, fault, earlier
):
    def fail(path, *_):
        path.write_bytes(b"<html")
        raise fault

    if earlier:
        prepared(f"{QUICK} -o deep/down")
    before = files()
    monkeypatch.setattr(Path, "write_text", fail)
    status, out, err = somlens("cluster shop.csv -k 2 --method kmeans -o deep/down --force")
    assert (status, out) == (2 if isinstance(fault, OSError) else 130, "")
    assert ("No space left" in err) == isinstance(fault, OSError)
    assert files() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-k three", "-k takes a whole number"),
        ("-k 0", "1 or more"),
        ("-k 301", "301 clusters of 300 rows"),
        ("--method ward", "Use 'refined', 'two-stage'"),
        ("--metric cosine", "'two-stage' or 'kmeans'"),
        ("--weighting spend=much", "'age=2,income=0.5'"),
        ("--shape big", "12x8"),
        ("--shape 100000x100000", "out of range"),
        ("--shrinkage -1", "--shrinkage"),
        ("--method chen2017 --shrinkage 1", "batch training"),
        ("--topology round", "hexagonal"),
        ("--truth grup", "Did you mean 'group'"),
        ("--ignore '*'", "No column can be clustered on"),
        ("--format pdf", "--format"),
        ("--seed -1", "--seed"),
        ("--colour", "No such option"),
        ("-o shop.csv", "is a file"),
        (f"-o {'long' * 99}", "name too long"),
        ("-o shop.csv/under", "Cannot write"),
    ],
)
def test_mistakes(refused, options, message):
    assert message in refused(f"cluster shop.csv {options}")


def test_a_missing_file(refused):
    assert "Cannot read none.csv" in refused("cluster none.csv")


def test_users_text_is_never_markup_or_an_escape_code(somlens, refused):
    names = {"income": "[/bold]in\x1b[2Jcome", "spend": "[red]spend", "group": "\x1b]0;g\x07"}
    pl.read_csv("shop.csv").rename(names | {"id": "id \x1b[1m"}).write_csv("odd.csv")
    pl.read_csv("odd.csv").with_columns(town=pl.lit("\x1b[5m")).write_csv("next.csv")
    runs = [
        somlens("cluster odd.csv -k 3 --truth '\x1b]0;g\x07' --no-report"),
        somlens("name odd.somlens '0=[/]\x1b[31m'"),
        somlens("predict odd.somlens next.csv -o out.csv"),
        somlens("inspect odd.csv"),
    ]
    assert [run.status for run in runs] == [0] * 4
    assert "[red]spend" in runs[0].out
    assert r"[/bold]in\x1b[2Jcome" in runs[3].out
    said = [run.out + run.err for run in runs]
    said += [refused("cluster '\x1b[2J.csv'"), refused("cluster odd.csv '--\x1b[2J[/]'")]
    assert "\x1b" not in "".join(said)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_path_that_is_not_utf8_works_for_csv_and_is_refused_for_parquet(somlens, refused):
    folder = Path(os.fsdecode(b"caf\xe9"))
    pl.read_csv("shop.csv").write_parquet("shop.parquet")
    assert somlens(f"cluster shop.csv -k 2 -o {folder}").status == 0
    Path("shop.parquet").rename(folder / "shop.parquet")
    assert "in UTF-8" in refused(f"cluster {folder}/shop.parquet -k 2")
    assert "in UTF-8" in refused(f"predict {folder} shop.csv -o {folder}/new.parquet")


def test_a_table_of_over_a_thousand_columns_keeps_its_row_of_totals(somlens):
    cells = np.random.default_rng(0).integers(50, size=(12, 1001))
    cells[:6] += 100
    table = pl.DataFrame(np.vstack([cells, cells.sum(axis=0)]))
    table.insert_column(0, pl.Series("name", [*"abcdefghijkl", "Total"])).write_csv("wide.csv")
    assert somlens("cluster wide.csv -k 2 --no-report").status == 0
    written = pl.read_csv("wide.somlens/clusters.csv")
    assert written[:, : table.width].equals(table)
    assert written["cluster"].to_list() in ([0] * 6 + [1] * 6 + [None], [1] * 6 + [0] * 6 + [None])


@pytest.mark.parametrize("k", ["3", "auto"])
def test_a_fresh_fit_and_its_saved_model_give_the_same_findings(somlens, k):
    printed = json.loads(somlens(f"cluster shop.csv -k {k} -o out --json").out)
    found = load("out/model.somlens").findings(pl.read_csv("shop.csv"))
    for name in "k_scores", "separation", "near_border", "verdict":
        assert printed[name] == found[name]
