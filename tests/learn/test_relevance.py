import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from somlens import InputError, SOMClustering, load
from somlens.cli.app import run
from tests.samples import same_partition, three_blobs, with_blanks

NOISE = {
    "normal": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.random(n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "die": lambda rng, n: rng.integers(1, 7, n),
    "flag in two rows": lambda rng, n: rng.permutation(n) < 2,
    "flag in all but two rows": lambda rng, n: rng.permutation(n) >= 2,
    "coin flip": lambda rng, n: rng.random(n) < 0.5,
}


def kept(X, weights=None):
    """The features to which the automatic weights leave some weight."""
    model = SOMClustering(2, method="kmeans", random_state=0).fit(X, sample_weight=weights)
    return np.flatnonzero(model.feature_weights_).tolist()


@pytest.mark.parametrize("kind", NOISE)
def test_noise_is_left_out_and_the_blobs_are_found(kind):
    X, classes = three_blobs()
    noisy = [np.c_[X, NOISE[kind](np.random.default_rng(seed), len(X))] for seed in range(40)]
    assert sum(kept(table) != [0, 1] for table in noisy) <= 2  # it passes once in fifty by design
    for table in noisy[:5]:
        assert same_partition(SOMClustering(3, random_state=0).fit_predict(table), classes)


@pytest.mark.parametrize("sizes", [(100, 100), (2000, 40), (15, 15)])
def test_a_column_that_alone_carries_the_clusters_counts(sizes):
    X = np.random.default_rng(0).normal(size=(sum(sizes), 4))
    X[: sizes[1], 2] += 30
    assert 2 in kept(X)
    assert sum(sizes) < 100 or kept(X) == [2]


def test_independent_columns_on_a_lattice_count():
    rng = np.random.default_rng(0)
    lattice = np.repeat(np.indices((5, 5)).reshape(2, -1).T * 8, 20, axis=0)
    X = np.c_[rng.normal(lattice), rng.normal(size=500)]
    assert kept(X) == kept(with_blanks(X, 0.1, rng)) == [0, 1]


def test_columns_that_depend_on_each_other_without_correlation_count():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    assert kept(np.c_[x, rng.normal(x**2, 0.5), rng.normal(size=500)]) == [0, 1]


def test_a_flag_that_follows_the_clusters_counts():
    X, classes = three_blobs()
    assert kept(np.c_[X, classes == 1]) == [0, 1, 2]


def test_the_indicators_of_a_category_do_not_vouch_for_each_other():
    X, classes = three_blobs()
    table, kinds = {"x": X[:, 0], "y": X[:, 1]}, np.array(["a", "b", "c"])[classes]
    assert kept(table | {"kind": np.random.default_rng(1).permutation(kinds)}) == [0, 1]
    assert kept(table | {"kind": kinds}) == [0, 1, 2, 3, 4]


def test_where_nothing_stands_out_every_column_stays():
    assert kept(np.random.default_rng(0).normal(size=(300, 4))) == [0, 1, 2, 3]


@pytest.mark.parametrize("by_class", [(2, 1, 5), (1000, 1, 1000)])
def test_sample_weights_hide_no_cluster(by_class):
    X, classes = three_blobs()
    assert kept(X, np.array(by_class, float)[classes]) == [0, 1]


def test_sample_weights_can_make_the_clusters():
    X = np.indices((30, 30)).reshape(2, -1).T.astype(float)
    assert kept(X, np.where(abs(X[:, 0] - 15) > 5, 50.0, 1.0)) == [0]


def blobs_beside(**columns):
    X, classes = three_blobs()
    return pl.DataFrame({"x": X[:, 0], "y": X[:, 1], **columns}), classes


def weights_of(table, **options):
    model = SOMClustering(3, method="kmeans", random_state=0, **options).fit(table)
    return dict(model.columns_.select("column", "weight").iter_rows())


def repeats(n_rows):
    """Pairs of random columns, of which one determines the other."""
    rng = np.random.default_rng(0)
    town, cm = rng.integers(40, size=n_rows), rng.normal(170, 9, n_rows)
    region, slips = np.array(["north", "south", "east", "west"])[town % 4], rng.random(n_rows)
    return {
        "a code": (region, np.array([510, 10, 500, 11])[town % 4]),
        "a code with slips": (region, np.where(slips < 0.01, 0, town % 4)),
        "other words": (region, np.array(list("ABCD"))[town % 4]),
        "more towns than indicators": (region, [f"town {number}" for number in town]),
        "whole inches": (cm.round(1), (cm / 2.54).round()),
        "a copy with blanks": (cm, np.where(slips < 0.2, np.nan, cm)),
        "a flag": (town < 20, np.where(town < 20, "left", "right")),
    }


@pytest.mark.parametrize("case", repeats(1))
def test_repeats_are_no_evidence_for_each_other_and_are_named(case):
    first, second = repeats(len(three_blobs()[1]))[case]
    table, classes = blobs_beside(first=first, second=second)
    model = SOMClustering(3, random_state=0).fit(table)
    assert model.columns_["weight"].to_list() == [1, 1, 0, 0]
    assert model.columns_["remark"][2] == "counts once with second"
    assert same_partition(model.labels_, classes)


def test_a_repeated_column_counts_once(tmp_path, capsys):
    table = blobs_beside()[0].with_columns(inches=pl.col("x") / 2.54, copy="x")
    assert weights_of(table) == pytest.approx({"x": 1 / 3, "y": 1, "inches": 1 / 3, "copy": 1 / 3})
    assert weights_of(table, weighting={"*": "auto", "copy": 0, "inches": 0})["x"] == 1
    table.write_csv(tmp_path / "rows.csv")
    assert run(["cluster", str(tmp_path / "rows.csv"), "-k", "3", "-o", str(tmp_path / "out")]) == 0
    assert "determines another: x, inches, copy." in " ".join(capsys.readouterr().err.split())
    assert "counts once with x, copy" in (tmp_path / "out/report.html").read_text("utf-8")
    assert load(tmp_path / "out/model.somlens").columns_["remark"][3].endswith("with x, inches")


def test_copies_of_rows_make_no_column_a_repeat():
    table = pl.concat([blobs_beside()[0]] * 4)
    assert weights_of(table) == {"x": 1, "y": 1}


@pytest.mark.parametrize(
    ("n_rows", "share", "correlation", "n_correlated"),
    [(500, 0.5, 0.8, 2), (5000, 0.5, 0.4, 2), (1000, 0.3, 0.95, 2), (1000, 0.5, 0.7, 6)],
)
def test_correlated_noise_cannot_hide_the_only_signal(n_rows, share, correlation, n_correlated):
    rng = np.random.default_rng(0)
    classes, noise = rng.random(n_rows) < share, rng.normal(size=(n_rows, n_correlated + 1))
    noise = noise[:, :1] * correlation**0.5 + noise[:, 1:] * (1 - correlation) ** 0.5
    X = np.c_[rng.normal(3 * classes), noise, rng.random(n_rows)]
    assert adjusted_rand_score(classes, SOMClustering(2, random_state=0).fit_predict(X)) > 0.65


def test_the_only_signal_counts_where_few_rows_show_it_faintly():
    found = []
    for rng in map(np.random.default_rng, range(20)):
        classes, shared = rng.integers(2, size=200), rng.normal(size=(200, 1))
        found.append(0 in kept(np.c_[rng.normal(3 * classes), rng.normal(shared, 0.5, (200, 2))]))
    assert sum(found) >= 15


def test_shallow_valleys_from_heaping_at_round_numbers_are_no_groups():
    for rng in map(np.random.default_rng, range(4)):
        blobs = rng.normal(4 * rng.integers(3, size=(20_000, 1)), size=(20_000, 2))
        exact = (rng.random(20_000) < 0.7) * rng.integers(5, size=20_000)
        assert kept(np.c_[blobs, 5 * rng.normal(8, 2, 20_000).round() + exact]) == [0, 1]


@pytest.mark.parametrize("n_levels", [5, 30])
def test_random_categories_are_left_out(n_levels):
    shape = 100, len(three_blobs()[1])
    cells = np.random.default_rng(0).choice([f"kind {i}" for i in range(n_levels)], shape)
    weights = weights_of(blobs_beside(**{f"noise {i}": c for i, c in enumerate(cells)})[0])
    assert {name for name, weight in weights.items() if weight} == {"x", "y"}


def test_the_weights_ignore_the_order_of_rows_and_the_threads():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 60)) + rng.normal(size=(3000, 1)) * np.geomspace(0.02, 1, 60)
    with threadpool_limits(1):
        expected = kept(X)
    assert 10 < len(expected) < 50
    with threadpool_limits(4):
        assert kept(X[::-1]) == kept(rng.permutation(X)) == expected


@pytest.fixture(scope="module")
def noisy():
    rng, n_rows = np.random.default_rng(0), len(three_blobs()[1])
    return blobs_beside(age=rng.random(n_rows), pet=rng.choice(["cat", "dog", "eel"], n_rows))[0]


def test_a_coarse_column_weighs_less_than_a_fine_one():
    rng = np.random.default_rng(0)
    table = {f"of {n}": rng.integers(n, size=200) for n in (3, 5, 10, 1000)}
    assert list(weights_of(table, use=list(table)).values()) == [0.5, 0.8, 1, 1]
    assert weights_of(table, use=["of 3"])["of 3"] == 1


def test_flags_and_categories_get_like_shares_of_the_distance():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            "number": rng.random(2000),
            "even": rng.random(2000) < 0.5,
            "lopsided": rng.random(2000) < 0.2,
            "kind": rng.choice(list("abcdefgh"), 2000),
            "rare": rng.random(2000) < 0.01,
        }
    )
    weights = weights_of(table, use=table.columns)
    variances = {"even": 0.25, "lopsided": 0.16, "kind": 7 / 8}
    shares = [weights[name] * variance for name, variance in variances.items()]
    assert shares == pytest.approx([0.7 / 12] * 3, rel=0.15)
    assert (weights["number"], weights["rare"]) == (1, 0.4)


def test_a_column_named_for_use_is_used(noisy):
    assert weights_of(noisy, use="x,y,age") == {"x": 1, "y": 1, "age": 1, "pet": None}
    assert weights_of(noisy, use="*")["age"] == 0


def test_some_automatic_weights_can_be_changed(noisy, tmp_path):
    changed = {"*": "auto", "age": 2}
    assert weights_of(noisy, weighting=changed) == {"x": 1, "y": 1, "age": 2, "pet": 0}
    noisy.write_csv(tmp_path / "rows.csv")
    options = "--weighting", "auto,age=2", "-k", "2", "--no-report", "-o", str(tmp_path / "out")
    assert run(["cluster", str(tmp_path / "rows.csv"), *options]) == 0
    model = load(tmp_path / "out/model.somlens")
    assert (model.weighting, model.columns_["weight"].to_list()) == (changed, [1, 1, 2, 0])
    with pytest.raises(InputError, match="'auto'"):
        weights_of(noisy, weighting={"*": "atuo", "age": 2})


def test_a_column_of_weight_0_is_neither_used_nor_needed(noisy, tmp_path):
    model, rows = SOMClustering(3, random_state=0).fit(noisy), noisy.select("x", "y")
    assert model.findings(rows)["columns_used"] == ["x", "y"]
    assert model.assign(rows).equals(model.assign(noisy).drop("age", "pet"))
    assert {column["column"] for column in model.drift(rows)["columns"]} == {"x", "y"}
    model.report(rows, tmp_path / "report.html")
    model.save(tmp_path / "model")
    rows.write_csv(tmp_path / "rows.csv")
    files = (str(tmp_path / name) for name in ("model", "rows.csv"))
    assert run(["predict", *files, "-o", str(tmp_path / "scored.csv")]) == 0
    assert pl.read_csv(tmp_path / "scored.csv")["cluster"].to_list() == model.labels_.tolist()
    with pytest.raises(InputError, match="lacks the column 'y'"):
        model.predict(noisy.drop("y"))
