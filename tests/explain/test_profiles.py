import operator

import numpy as np
import pytest

from somlens.explain.bins import bin_levels, bin_numbers
from somlens.explain.contrasts import contrasts_of
from somlens.explain.profiles import profiles_of
from somlens.explain.sample import quantiles, whole_batch

RNG = np.random.default_rng(0)
THIRDS = np.repeat([0, 1, 2], 200)
OPERATORS = {"≤": operator.le, ">": operator.gt}


def sample_of(clusters, weights=None, **values):
    weights = np.ones(len(clusters)) if weights is None else weights
    features = np.zeros((len(clusters), 1))
    return whole_batch(values, features, clusters, weights, clusters.max() + 1).thinned(20_000)


def binned(sample):
    return [
        bin_numbers(name, sample) if values.dtype.kind == "f" else bin_levels(name, "abc", sample)
        for name, values in sample.values.items()
    ]


def profiles(clusters, weights=None, **values):
    sample = sample_of(clusters, weights, **values)
    return profiles_of(sample, binned(sample), [], [""] * len(sample.sizes))


@pytest.mark.parametrize("n", [1, 2, 7, 100])
def test_a_weighted_median_is_that_of_repeated_rows(n):
    values, repeats = RNG.normal(size=n), RNG.integers(1, 4, n)
    median = quantiles(values, repeats * 0.1, (0.5,))[0]
    assert median == pytest.approx(np.median(np.repeat(values, repeats)))


def test_an_amount_is_told_by_its_median_against_everyones():
    income = RNG.normal(30_000 + 25_000 * THIRDS, 2_000)
    income[::50] = np.nan
    (trait,) = profiles(THIRDS, income=income)[2].traits
    assert trait.kind == "median"
    assert trait.value == pytest.approx(np.nanmedian(income[THIRDS == 2]))
    assert trait.everyone == pytest.approx(np.nanmedian(income))


def test_a_cluster_in_the_middle_is_told_by_a_range():
    values = np.tile(np.linspace(0, 1, 200), 3) + 10.0 * THIRDS
    (trait,) = profiles(THIRDS, x=values)[1].traits
    assert str(trait) == "x typically 10.2 to 10.8 (vs 0.751 to 20.2)"


def test_a_cluster_at_both_ends_is_told_by_its_range_and_not_by_a_chance_median():
    values = np.concatenate(
        [np.linspace(0, 1, 28), np.linspace(19, 20, 32), np.linspace(8, 12, 540)]
    )
    (trait,) = profiles(np.repeat([1, 0], [60, 540]), x=values)[1].traits
    assert trait.kind == "range"
    assert trait.quantiles[0][1:4] == pytest.approx(
        np.quantile(values[:60], [0.25, 0.5, 0.75]), 0.02
    )


def test_a_median_leads_a_somewhat_stronger_range():
    middle = np.tile(np.linspace(0, 1, 200), 3) + 10.0 * THIRDS
    high = np.tile(np.linspace(0, 1, 200), 3) + 0.85 * (THIRDS == 1)
    traits = profiles(THIRDS, middle=middle, high=high)[1].traits
    assert [trait.kind for trait in traits] == ["median", "range"]


def test_a_cluster_at_the_low_end_has_its_median_though_the_column_is_wide():
    values = np.tile(np.linspace(0, 1, 200), 3) + np.array([0, 1, 50])[THIRDS]
    assert str(profiles(THIRDS, x=values)[0].traits[0]) == "x 0.5 vs 1.5"


def test_a_cluster_that_is_all_at_zero_is_said_to_be():
    values = np.tile(np.arange(200.0) ** 4 + 1, 3) * (THIRDS > 0)
    assert str(profiles(THIRDS, x=values)[0].traits[0]) == "100% have x = 0 (vs 33%)"


def test_flags_small_counts_and_levels_are_told_in_per_cent():
    flag = ((THIRDS == 0) & (np.arange(600) % 5 > 0)) * 1.0
    assert str(profiles(THIRDS, x=flag)[0].traits[0]) == "80% have x = 1 (vs 27%)"
    assert str(profiles(THIRDS, x=THIRDS * 1.0)[2].traits[0]) == "100% have x = 2 (vs 33%)"
    assert str(profiles(THIRDS, x=THIRDS)[1].traits[0]) == "100% have x = b (vs 33%)"


def test_a_mostly_zero_amount_never_reads_zero_against_zero():
    amount = RNG.uniform(10, 99, 600) * ((THIRDS == 0) & (np.arange(600) % 5 < 2))
    (trait,) = profiles(THIRDS, x=amount)[0].traits
    assert str(trait) == "40% have x > 0 (vs 13%)"


def test_a_slight_difference_in_a_tail_is_no_trait():
    values = np.tile(np.linspace(0, 100, 200), 3)
    values[:200] = np.minimum(values[:200], 78)
    assert profiles(THIRDS, x=values)[0].traits == ()


def test_large_amounts_are_short():
    values = np.tile(np.linspace(0, 1e8, 200), 3) + 1.7e9 * THIRDS
    assert str(profiles(THIRDS, x=values)[0].traits[0]) == "x 50M vs 1.75B"


def test_years_keep_all_their_digits():
    years = np.tile(np.arange(-2.0, 3), 120) + np.array([1957, 1971, 1984])[THIRDS]
    assert str(profiles(THIRDS, born=years)[0].traits[0]) == "born 1957 vs 1971"


def test_copies_of_one_trait_give_way_to_a_weaker_but_different_one():
    size = RNG.normal(5.0 * (THIRDS == 0))
    copies = {f"size{j}": size * (j + 1) + RNG.normal(0, 0.01, 600) for j in range(6)}
    traits = profiles(THIRDS, **copies, other=RNG.normal(1.0 * (THIRDS == 0)))[0].traits
    assert [trait.column[:4] for trait in traits] == ["size", "othe"]


def test_noise_is_no_trait():
    assert profiles(THIRDS, x=np.tile(np.arange(200.0), 3))[0].traits == ()


def test_the_luckiest_of_many_noise_columns_is_seldom_a_trait():
    rng = np.random.default_rng(0)
    found = profiles(THIRDS, **{f"x{j}": rng.integers(4, size=600) * 1.0 for j in range(300)})
    assert [profile.traits for profile in found] == [(), (), ()]


def test_a_clusters_share_counts_weights_as_everyones_figures_do():
    first = profiles(THIRDS, np.array([6.0, 1, 1])[THIRDS], x=THIRDS)[0]
    assert (first.size, first.share, first.traits[0].everyone) == (200, 0.75, 0.75)


def test_weight_two_is_a_repeated_row():
    values, weights = RNG.normal(3.0 * THIRDS), RNG.integers(1, 3, 600)
    weighted = profiles(THIRDS, weights * 1.0, x=values)[0].traits[0]
    repeated = profiles(np.repeat(THIRDS, weights), x=np.repeat(values, weights))[0].traits[0]
    assert (weighted.value, weighted.everyone) == pytest.approx((repeated.value, repeated.everyone))


def test_a_rule_finds_the_box_that_made_the_cluster():
    x, y, noise = RNG.integers(0, 10, (3, 2000)) * 1.0
    rule = profiles(1 - ((x > 2) & (x <= 6) & (y > 4)), x=x, y=y, noise=noise)[0].rule
    assert set(map(str, rule.conditions)) == {"x > 2", "x ≤ 6", "y > 4"}
    assert (rule.precision, rule.coverage) == (1, 1)


@pytest.mark.parametrize("seed", range(4))
def test_a_rule_is_right_as_often_as_it_says(seed):
    rng = np.random.default_rng(seed)
    values = {name: rng.normal(rng.normal(size=3)[THIRDS] * 2) for name in "uvwxy"}
    values["u"][::7] = np.nan
    for profile in profiles(THIRDS, **values):
        conditions = profile.rule.conditions
        met = np.all([OPERATORS[c.operator](values[c.column], c.value) for c in conditions], axis=0)
        inside = profile.cluster == THIRDS
        assert 1 <= len(conditions) <= 3
        assert profile.rule.precision == pytest.approx(inside[met].mean())
        assert profile.rule.coverage == pytest.approx(met[inside].mean())


def test_contrasts_come_best_separating_first():
    sample = sample_of(THIRDS, weak=RNG.normal(THIRDS), strong=THIRDS * 1.0, none=RNG.random(600))
    strong, weak, none = contrasts_of(binned(sample))
    assert (strong.column, weak.column, none.column) == ("strong", "weak", "none")
    assert strong.separation == pytest.approx(1)
    assert none.separation < 0.02
    assert weak.leanings[0] < 0 < weak.leanings[2]


def test_a_lone_row_is_told_by_where_it_differs_but_not_spelled_out():
    clusters, x = np.append(np.zeros(50, int), 1), np.append(np.arange(50.0), 987)
    (contrast,) = contrasts_of(binned(sample_of(clusters, x=x)))
    assert contrast.values == (24.5, None, 25)
    (trait,) = profiles(clusters, x=x, ordinary=np.append(np.arange(50.0), 30.5))[1].traits
    assert (str(trait), trait.quantiles) == ("100% have x > 500 (vs 2%)", ())


def test_a_cluster_without_traits_falls_back_on_its_rule():
    x = np.append(np.repeat([0.0, 9], 25), 5)
    profile = profiles(np.append(np.zeros(50, int), 1), x=x + np.arange(51) / 100)[1]
    assert (profile.traits, profile.without_traits) == ((), "Picked out by x > 3 and x ≤ 7.")


def test_a_sample_keeps_a_small_cluster_and_weighs_it_fairly():
    clusters = np.repeat([0, 1], [199_960, 40])
    sample = sample_of(clusters).thinned(1_000)
    assert len(sample.clusters) < 1_200
    assert len(sample.members[1]) == 40
    assert np.bincount(sample.clusters, sample.weights) == pytest.approx([199_960, 40])
