"""A refit keeps numbers, names and edits, and follows the rows."""

import datetime as dt
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_circles

from somlens import SOMClustering, load
from somlens.errors import InputError
from tests.model.test_editing import CLOUD, METHODS, cloud_model
from tests.shoppers import fitted, page_of, shoppers

SHOP = shoppers()
NAMES = ("Low", "Middle", "High")


@pytest.mark.parametrize("method", METHODS)
def test_numbers_names_and_edits_stay_where_clusters_touch(method, tmp_path):
    first = SOMClustering(5, method=method, random_state=1).fit(CLOUD[:760]).name_clusters(["A"])
    for old in first, first.split(CLOUD[:760], 1).merge(CLOUD[:760], [0, 4]):
        old.refit(CLOUD).save(tmp_path / "new.somlens")
        new = load(tmp_path / "new.somlens")
        assert np.mean(new.predict(CLOUD) == old.predict(CLOUD)) >= 0.95
        assert new.cluster_names_ == old.cluster_names_
        assert new.model_.edits == old.model_.edits
        assert not np.allclose(new.cluster_centers_, old.cluster_centers_)


@pytest.mark.parametrize("method", METHODS)
def test_clusters_are_not_renumbered_when_their_sizes_change(method):
    old = fitted(SHOP, method=method)
    before = old.predict(later := shoppers(900, seed=1))
    kept = (before != 0) | (np.arange(900) % 8 == 0)
    new = old.refit(later.filter(kept))
    assert np.bincount(new.labels_).argmin() == 0
    assert np.mean(new.labels_ == before[kept]) > 0.9


@pytest.mark.parametrize("method", ["refined", "two-stage", "kmeans"])
def test_a_cluster_that_has_drifted_over_a_border_is_followed_and_reported(method):
    rng, group = np.random.default_rng(0), np.repeat([0, 1, 2], [400, 300, 200])

    def table(middle):
        centres = np.array([[0, 0], [middle, 0], [10, 20]])
        return pl.DataFrame(centres[group] + rng.normal(size=(900, 2)), ["x", "y"])

    old, later = SOMClustering(3, method=method, weighting="equal", random_state=0), table(11)
    before = old.fit(table(20)).predict(later)
    new = old.refit(later)
    assert np.mean(before == group) < 0.97
    assert np.mean(new.labels_ == group) > 0.99
    migration = new.findings(later)["migration"]
    assert migration["stayed"] == pytest.approx(np.mean(before == new.labels_))
    assert {"old": 0, "new": 1, "rows": ((before == 0) & (new.labels_ == 1)).sum()} in (
        migration["moves"]
    )
    then, now = pytest.approx(20, abs=0.3), pytest.approx(11, abs=0.3)
    assert migration["changes"] == [{"cluster": 1, "feature": "x", "then": then, "now": now}]


def test_new_levels_and_ranges_are_learned_and_new_columns_only_described():
    old = fitted(SHOP).name_clusters(NAMES)
    third = pl.int_range(pl.len()) % 3 == 0
    later = SHOP.drop("group").with_columns(
        town=pl.when(third).then(pl.lit("Bay")).otherwise("town"),
        spend=pl.col("spend") * 1.1,
        batch=third * 1000,
    )
    new = old.refit(later)
    assert "town=Bay" in new.feature_names_
    assert dict(new.columns_["column", "role"].iter_rows())["batch"] == "described"
    assert new.cluster_names_ == NAMES
    assert_array_equal(new.labels_, old.labels_)
    spend = new.encode(later)[:, new.feature_names_.index("spend")]
    assert (spend.min(), spend.max()) == (0, 1)


def test_columns_that_were_given_by_position_are_found_in_another_order():
    old = SOMClustering(3, use=[0, 1], random_state=0).fit(SHOP)
    assert_array_equal(old.refit(SHOP.select(SHOP.columns[::-1])).labels_, old.labels_)


def test_a_logarithm_and_the_screen_of_columns_are_held():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(CLOUD, ["a", "b", "c"]).with_columns(noise=rng.normal(size=900))
    frame = frame.with_columns(a=(pl.col("a") * 0.4).exp())
    mild = frame.filter(pl.col("a") < pl.col("a").quantile(0.96))
    old = SOMClustering(5, method="kmeans", random_state=0).fit(mild)
    later = frame.with_columns(noise=pl.col("b") + pl.col("noise") / 3 - 10)
    fresh, new = SOMClustering(5, random_state=0).fit(later), old.refit(later)
    logs = ["log" in model.columns_["treatment"][0] for model in (old, fresh, new)]
    weighed = [model.feature_weights_[3] > 0 for model in (old, fresh, new)]
    assert logs == weighed == [False, True, False]
    assert np.mean(new.labels_ == old.predict(later)) > 0.9


def test_dates_count_back_from_the_new_table_unless_a_day_was_given():
    def table(latest):
        ago = {"low": 0, "middle": 100, "high": 200}
        days = [latest - dt.timedelta(ago[g] + at % 20) for at, g in enumerate(SHOP["group"])]
        return SHOP.select("spend").with_columns(seen=pl.Series(days))

    first, later = table(dt.date(2025, 1, 31)), table(dt.date(2025, 5, 31))
    old = SOMClustering(3, numeric="seen", random_state=0).fit(first)
    new = old.refit(later)
    assert "2025-05-31" in new.columns_["treatment"][1]
    assert_array_equal(new.labels_, old.labels_)
    fixed = old.refit(first, as_of="2025-02-03")
    assert "2025-02-03" in fixed.refit(table(dt.date(2025, 2, 2))).columns_["treatment"][1]


def test_a_table_without_a_column_is_refused():
    with pytest.raises(InputError, match="lacks 'spend'"):
        fitted(SHOP).refit(SHOP.drop("spend"))


@pytest.mark.parametrize("method", ["refined", "two-stage", "kmeans"])
def test_a_cluster_that_empties_keeps_its_number_name_and_place(method, tmp_path):
    """The high group has the highest incomes and the town Hill to itself."""
    old, later = fitted(SHOP, method=method).name_clusters(NAMES), shoppers(seed=1)
    rest = later.filter(pl.col("group") != "high")
    old.refit(rest).refit(rest).save(tmp_path / "new.somlens")
    new = load(tmp_path / "new.somlens")
    assert new.cluster_names_ == NAMES
    assert_array_equal(new.predict(later), old.predict(later))
    assert new.cluster_centers_[2, 0] == pytest.approx(80_000, rel=0.05)
    findings = new.findings(rest)
    assert (findings["sizes"][2], findings["migration"]["emptied"]) == (0, [2])
    assert findings["stability"]["agreement"] > 0.95
    assert "no row is in cluster 2" in page_of(new, rest)
    assert new.drift(later)["clusters"][2]["flagged"]
    assert new.merge(rest, [0, 1]).cluster_names_ == ("Low + Middle", "High")
    assert_array_equal(new.refit(later).labels_, old.predict(later))


@pytest.mark.parametrize("method", METHODS)
def test_a_few_strays_do_not_drag_an_emptied_cluster_into_its_neighbours(method):
    old = cloud_model(method)
    inside = np.flatnonzero(old.labels_ == 1)
    gaps = np.linalg.norm(CLOUD[inside] - old.cluster_centers_[0], axis=1)
    rest = np.delete(CLOUD, inside[gaps.argsort()[2:]], axis=0)
    new = old.refit(rest)
    assert np.mean(new.labels_ == 1) < 0.02
    assert np.mean(new.predict(CLOUD) == old.labels_) > 0.9


@pytest.mark.parametrize("method", METHODS)
def test_an_emptied_cluster_takes_no_rows_from_those_that_it_touches(method):
    old = cloud_model(method)
    for cluster in 0, 4:
        new = old.refit(CLOUD[old.labels_ != cluster])
        assert cluster not in new.labels_
        assert np.mean(new.predict(CLOUD[old.labels_ == cluster]) == cluster) > 0.75


def test_a_cut_along_density_follows_rings_that_have_moved():
    rows, ring = make_circles(1200, noise=0.03, factor=0.4, random_state=0)
    old = SOMClustering(2, weighting="equal", random_state=0).fit(rows)
    for later in rows + np.outer(ring, [0.35, 0]), rows + 0.25:
        assert np.mean(old.predict(later) == old.labels_) < 0.93
        assert np.mean(old.refit(later).labels_ == old.labels_) > 0.99
    with_a_new_group = np.vstack([rows, rows[:300] / 20 + [2, 0]])
    assert np.mean(old.refit(with_a_new_group).labels_[:1200] == old.labels_) > 0.99


DAYS = [f"{day:02}/{month:02}/2024" for month in (1, 2, 3) for day in range(1, 29)]
ANSWERS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


@pytest.mark.filterwarnings("ignore:Took 99")
@pytest.mark.parametrize(
    ("then", "now"),
    [
        (DAYS, ["01/02/2024", "03/02/2024", "02/03/2024"]),
        (ANSWERS, ["Neutral", "Agree", "Agree"]),
        (ANSWERS, [*ANSWERS, "Ask my wife", "Purple", "It depends"]),
        (["A", "B", "7", "8", "9"], ["7", "8", "9"]),
        (["1,5", "2,25", "3,125"], ["1,500", "2,250", "3,125"]),
        (["Bus", "Bus;Car", "Car;Rail", "Rail;Bus", "Car", "Rail"], ["Bus", "Car", "Rail"]),
        ([1.0, 2, 3, 4, 5, 99], [1.0, 2, 3, 4, 5, 99, 60, 70, 80, 90, 97, 98]),
        ([1.5, 2.5, 3.25], [1.5, 2.5, 3.25, *[None] * 7]),
    ],
    ids=["date", "scale", "new answers", "category", "decimal", "options", "code", "blanks"],
)
def test_a_column_is_read_as_before_where_the_new_table_alone_leaves_doubt(then, now):
    def table(cells):
        return SHOP.select("spend").with_columns(c=pl.Series((cells * 600)[:600]))

    options = {"numeric": "c", "as_of": "2024-12-31"} if then is DAYS else {}
    old = SOMClustering(3, method="kmeans", weighting={"c": 1e-6}, random_state=0, **options)
    new = old.fit(table(then)).refit(table(now))
    before, after = (model.model_.plan["c"] for model in (old, new))
    assert (after.use, type(after.kind)) == ("fit", type(before.kind))
    assert replace(after.kind.notation, missing=()) == before.kind.notation
    assert np.mean(new.labels_ == old.labels_) > 0.99


@pytest.mark.parametrize("method", ["refined", "kmeans"])
@pytest.mark.parametrize(
    ("answers", "added"),
    [(["Low", "Medium", "High"], "Very low"), (["18-24", "25-34", "35-44"], "Under 18")],
)
def test_a_new_answer_at_the_foot_of_a_scale_moves_no_cluster(method, answers, added):
    noise = np.random.default_rng(0).normal(size=300)
    first = pl.DataFrame({"c": answers * 100, "x": noise})
    old = SOMClustering(3, method=method, weighting={"x": 0.01}, random_state=0).fit(first)
    new = old.refit(later := first.vstack(first[:3].with_columns(c=pl.lit(added))))
    assert_array_equal(new.labels_, [*old.labels_, *[old.labels_[0]] * 3])
    assert new.findings(later)["migration"]["changes"] == []


def test_a_flag_with_a_new_word_keeps_the_cluster_of_the_old_one():
    noise = np.random.default_rng(0).normal(size=300)
    first = pl.DataFrame({"c": ["Female", "Male", "Male"] * 100, "x": noise})
    old = SOMClustering(2, method="kmeans", weighting={"x": 0.01}, random_state=0).fit(first)
    later = first.with_columns(pl.col("c").replace("Female", "Woman"))
    assert_array_equal(old.refit(later).labels_, old.labels_)


def test_a_new_table_that_speaks_against_the_old_reading_has_its_way():
    first = SHOP.select("spend").with_columns(seen=pl.Series((DAYS * 8)[:600]))
    old = SOMClustering(3, method="kmeans", numeric="seen", random_state=0).fit(first)
    later = first.with_columns(pl.col("seen").str.replace(r"(..)/(..)", "$2/$1"))
    assert_array_equal(old.refit(later).labels_, old.labels_)


def test_a_refit_on_true_numbers_still_reads_the_decimal_commas_of_before():
    numbers = pl.DataFrame(CLOUD[:200, :2].round(3) + 20, ["x", "y"])
    text = numbers.with_columns(pl.col("x").cast(str).str.replace(".", ",", literal=True))
    model = SOMClustering(3, method="kmeans").fit(text).refit(numbers)
    assert_array_equal(model.predict(text), model.predict(numbers))
    with pytest.raises(InputError, match=r"'2\.25' is not a number with the decimal mark ','"):
        model.predict({"x": "2.25", "y": 20})
