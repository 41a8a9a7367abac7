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
    assert str(trait) == "100% have 6 < x ≤ 16 (vs 33%)"


def test_a_cluster_at_both_ends_is_told_by_the_range_that_it_avoids():
    values = np.tile(np.linspace(0, 1, 200), 3) + 10.0 * THIRDS
    (trait,) = profiles(THIRDS % 2, x=values)[0].traits
    assert " < x ≤ " in trait.subject
    assert (trait.value, trait.everyone) == pytest.approx((0, 1 / 3), abs=0.01)


def test_flags_small_counts_and_levels_are_told_in_per_cent():
    flag = ((THIRDS == 0) & (np.arange(600) % 5 > 0)) * 1.0
    assert str(profiles(THIRDS, x=flag)[0].traits[0]) == "80% have x = 1 (vs 27%)"
    assert str(profiles(THIRDS, x=THIRDS * 1.0)[2].traits[0]) == "100% have x = 2 (vs 33%)"
    assert str(profiles(THIRDS, x=THIRDS)[1].traits[0]) == "100% have x = b (vs 33%)"


def test_a_mostly_zero_amount_never_reads_zero_against_zero():
    amount = RNG.uniform(10, 99, 600) * ((THIRDS == 0) & (np.arange(600) % 5 < 2))
    (trait,) = profiles(THIRDS, x=amount)[0].traits
    assert str(trait) == "40% have x > 0 (vs 13%)"


def test_medians_that_barely_differ_give_way_to_a_share():
    values = np.tile(np.linspace(0, 100, 200), 3)
    values[:200] = np.minimum(values[:200] + 2, 55)
    assert profiles(THIRDS, x=values)[0].traits[0].kind == "share"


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


def test_a_lone_row_is_not_spelled_out():
    clusters = np.append(np.zeros(50, int), 1)
    (contrast,) = contrasts_of(binned(sample_of(clusters, x=np.arange(51.0))))
    assert contrast.values == (24.5, None, 25)
    assert profiles(clusters, x=np.arange(51.0))[1].traits == ()


def test_a_sample_keeps_a_small_cluster_and_weighs_it_fairly():
    clusters = np.repeat([0, 1], [199_960, 40])
    sample = sample_of(clusters).thinned(1_000)
    assert len(sample.clusters) < 1_200
    assert len(sample.members[1]) == 40
    assert np.bincount(sample.clusters, sample.weights) == pytest.approx([199_960, 40])
