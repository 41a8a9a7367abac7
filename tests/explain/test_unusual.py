import numpy as np
import polars as pl
import pytest

from somlens import SOMClustering

CLEAN = {
    "normal": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.random(n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "log-normal": lambda rng, n: rng.lognormal(size=n),
    "rare counts": lambda rng, n: rng.poisson(0.3, n) * 1.0,
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.05),
}


def unusual(groups=None, **values):
    """The unusual rows of `values`, by a model whose clusters are `groups`, or else one."""
    n_rows = len(next(iter(values.values())))
    groups = np.zeros(n_rows) if groups is None else groups * 1.0
    k, names = int(groups.max()) + 1, list(values)
    model = SOMClustering(k, method="kmeans", weighting=dict.fromkeys(names, 0), random_state=0)
    model.fit({"key": [0.0, 1] * 3, **{name: np.linspace(0, 1, 6) for name in names}})
    return model.findings(pl.DataFrame({"key": groups, **values}))["unusual"]


def rows_of(found):
    return [row["row"] for row in found["rows"]]


@pytest.mark.parametrize("kind", CLEAN)
@pytest.mark.parametrize("n", [150, 5_000])
def test_clean_columns_have_almost_none(kind, n):
    rng = np.random.default_rng(0)
    assert unusual(**{f"x{j}": CLEAN[kind](rng, n) for j in range(20)})["count"] <= 1


@pytest.mark.parametrize("kind", CLEAN)
def test_one_wild_cell_among_many_rows_is_found(kind):
    values = CLEAN[kind](np.random.default_rng(1), 100_000)
    values[76_543] = 50_000
    assert rows_of(unusual(x=values))[0] == 76_543


def test_ten_deviations_among_150_rows_are_nearly_always_found():
    values = np.random.default_rng(0).normal(size=(100, 150))
    np.fill_diagonal(values, 10)
    assert unusual(**{f"x{j}": column for j, column in enumerate(values)})["count"] >= 90


def test_the_worst_comes_first_with_its_value_and_the_typical_one():
    income, born = np.linspace(20_000, 80_000, 501), np.linspace(1950, 1990, 501).round()
    income[[7, 400]], born[[7, 9]] = (666_666, np.nan), (1500, 1800)
    income[499] = 66_666_666
    found = unusual(income=income, born=born)
    cells = [(row["row"], row["column"]) for row in found["rows"]]
    assert cells == [(499, "income"), (7, "born"), (9, "born")]
    worst = found["rows"][0]
    assert (worst["value_text"], worst["typical"]) == ("66,666,666", np.nanmedian(income))
    assert (found["count"], found["complete"]) == (3, True)


def test_a_small_far_cluster_is_not_unusual_but_its_own_outlier_is():
    values = np.random.default_rng(0).normal(size=10_030)
    values[10_000:] += 1_000
    values[-1] = 1e6
    found = unusual(np.repeat([0, 1], [10_000, 30]), x=values)
    assert rows_of(found) == [10_029]


def test_a_cluster_that_gathers_odd_rows_does_not_excuse_them():
    values = np.random.default_rng(0).normal(size=2_020)
    values[2_000:] = [*np.linspace(-5, 5, 19), 30]
    assert rows_of(unusual(np.repeat([0, 1], [2_000, 20]), x=values)) == [2_019]


def test_clusters_that_hardly_differ_on_a_column_share_its_limit():
    groups = np.arange(2_000) % 2
    values = np.tile(np.random.default_rng(0).normal(0.8 * groups), (16, 1))
    values[:, :2] = np.arange(5, 9, 0.25)[:, None]
    assert {unusual(groups, x=column)["count"] for column in values} == {0, 2}


def test_an_outlier_alone_in_its_cluster_is_still_unusual():
    assert unusual(np.repeat([0, 1], [99, 1]), x=np.append(np.arange(99.0), 1e5))["count"] == 1


def test_too_many_to_count_is_said():
    values = np.random.default_rng(0).normal(size=100_000)
    values[::250] = 999
    found = unusual(x=values)
    assert (found["count"], found["complete"], len(found["rows"])) == (200, False, 20)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[np.nan] * 9, [5.0] * 9, [1.0], np.linspace(-1, 1, 21) * 1e308])
def test_degenerate_columns_have_none(values):
    assert unusual(x=np.array(values))["count"] == 0
