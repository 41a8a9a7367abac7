import re

import numpy as np
import pytest
import scipy.stats

from tests.columns.planned import columns_of, fit


def scaled(values, **options):
    table = np.reshape(values, (-1, 1))
    model = fit(table, **options)
    return columns_of(model)["x0"], model.encode(table)[:, 0]


def naive_capped(values, ceiling):
    beyond = values[values > ceiling]
    if 0 < len(set(beyond)) <= 2 and len(beyond) <= 0.02 * len(values):
        ceiling = values[values <= ceiling].max()
    return np.minimum(values, ceiling)


def naive_scaled(values):
    q10, q90 = np.quantile(values, [0.1, 0.9], method="inverted_cdf")
    inside = np.ones(len(values), bool)
    if q90 > q10:
        floor, ceiling = q10 - 3 * (q90 - q10), q90 + 3 * (q90 - q10)
        inside = (values >= floor) & (values <= ceiling)
        values = -naive_capped(-naive_capped(values, ceiling), -floor)
    if len(set(values)) > 2 and scipy.stats.skew(values[inside]) > 1:
        lifted = values - min(values.min(), 0)
        quartile = np.quantile(lifted[inside & (lifted > 0)], 0.25, method="inverted_cdf")
        logged = np.log(lifted + (quartile if lifted.min() == 0 else 0))
        if abs(scipy.stats.skew(logged[inside])) < scipy.stats.skew(values[inside]):
            values = logged
    return (values - values.min()) / np.ptp(values)


SHAPES = {
    "normal": lambda rng, n: rng.normal(5, 2, n),
    "heavy": lambda rng, n: rng.standard_t(2, n),
    "lognormal": lambda rng, n: rng.lognormal(0, 1.5, n),
    "centred lognormal": lambda rng, n: rng.lognormal(0, 1, n) - 2,
    "counts": lambda rng, n: rng.geometric(0.3, n) - 1.0,
    "mostly zero": lambda rng, n: rng.exponential(9, n) * (np.arange(n) % 15 == 0),
    "left tail": lambda rng, n: 100 - rng.lognormal(0, 1, n),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [40, 333, 2000])
def test_matches_the_naive_recipe_in_any_unit(shape, n):
    values = SHAPES[shape](np.random.default_rng(n), n)
    expected = naive_scaled(values)
    for factor in (1, 2.54, 1e200, 1e-200):
        column, encoded = scaled(values * factor, weighting="standard")
        np.testing.assert_allclose(encoded, expected, atol=1e-7)
        assert 1 / column.weight == pytest.approx(expected.var())


@pytest.mark.parametrize(
    "values", [[0, 1e-20, 2e-20], [-1e308, 0, 1e308], [1e15, 1e15 + 1, 1e15 + 2]]
)
@pytest.mark.parametrize("method", ["kmeans", "chen2017"])
def test_extreme_ranges_scale_exactly(values, method):
    assert scaled(values, method=method)[1].tolist() == [0, 0.5, 1]


def test_rounding_noise_is_no_spread_to_fence_by():
    encoded = scaled([0.3] * 20 + [0.1 + 0.2] * 20 + [1, 2, 3])[1]
    assert encoded[-3] < encoded[-2] < encoded[-1]


@pytest.mark.parametrize(
    "values", [[0, 5e-324, 1e-323] * 9 + [1], [1e15, 1e15 + 1] * 9 + [1e15 + 9]]
)
def test_a_skewed_column_at_the_edge_of_precision_stays_finite(values):
    encoded = scaled(values)[1]
    assert (encoded.min(), encoded.max()) == (0, 1)


def test_minmax_neither_fences_nor_logs():
    values = np.random.default_rng(0).lognormal(0, 2, 200)
    column, encoded = scaled(values, method="chen2017")
    np.testing.assert_allclose(encoded, (values - values.min()) / np.ptp(values), atol=1e-7)
    assert column.treatment == "scaled to 0..1"


def test_a_wild_cell_is_capped_and_described():
    column, encoded = scaled([*range(-9, 10), np.nan, 666_666])
    assert column.treatment == "capped at 56, scaled to 0..1"
    assert column.remark == "1 blank; 1 extreme value (666,666) capped"
    assert encoded[-1] == 1


@pytest.mark.parametrize("typo", [1e4, -1e4])
def test_one_typo_leaves_the_other_cells_where_they_were(typo):
    values = np.random.default_rng(0).normal(50, 5, 150)
    np.testing.assert_array_equal(scaled(np.r_[values, typo])[1][:-1], scaled(values)[1])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("n", "far"), [(20_000, 5), (300_000, 300)])
def test_a_small_far_cluster_stays_far(n, far, sign):
    rng = np.random.default_rng(0)
    values = sign * np.r_[rng.normal(10, 1, n), rng.normal(1000, 1, far), 1e9]
    column, encoded = scaled(values)
    assert abs(encoded[n:-1].mean() - encoded[:n].mean()) > 900 * encoded[:n].std()
    assert re.fullmatch(r"(about )?1 extreme value \(-?1,000,000,000\) capped", column.remark)


def test_several_small_clusters_beyond_the_fence_stay_apart():
    centres = np.repeat([0, 10, 20, 30], [2000, 30, 30, 30])
    assert scaled(np.random.default_rng(0).normal(centres))[0].remark == ""


def test_top_segments_of_a_logged_column_keep_their_values():
    rng = np.random.default_rng(0)
    spend = rng.lognormal(np.log(np.repeat([50, 400, 5000, 60_000], [2400, 1320, 180, 100])), 0.5)
    logs = np.log(spend)
    np.testing.assert_allclose(scaled(spend)[1], (logs - logs.min()) / np.ptp(logs), atol=1e-6)
    column, with_typo = scaled(np.append(spend, 1e12))
    assert column.remark.startswith("1 extreme value")
    np.testing.assert_allclose(with_typo[:-1], scaled(spend)[1], atol=1e-6)


def test_long_tails_are_not_taken_for_clusters():
    for seed in range(50):
        values = np.random.default_rng(seed).standard_cauchy(2000)
        assert float(re.search(r"capped at ([\d.]+)", scaled(values)[0].treatment)[1]) < 40


def test_weight_two_is_a_repeated_row():
    rng = np.random.default_rng(1)
    values, weights = rng.lognormal(0, 1.5, 300), rng.integers(0, 4, 300)
    for weighting in ("standard", "cv"):
        weighted = scaled(values, sample_weight=weights, weighting=weighting)[0]
        repeated = scaled(values.repeat(weights), weighting=weighting)[0]
        assert weighted.treatment == repeated.treatment != "scaled to 0..1"
        assert weighted.weight == pytest.approx(repeated.weight)


def test_a_far_group_is_not_capped_though_strays_join_it_to_the_rest():
    rng = np.random.default_rng(0)
    cells = np.concatenate([rng.uniform(0, 10, 1850), np.arange(12, 50, 4), rng.normal(70, 8, 150)])
    assert columns_of(fit({"x": cells}))["x"].remark == ""
