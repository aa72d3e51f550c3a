import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixrank

pytestmark = pytest.mark.filterwarnings("ignore::mixrank.SetAsideWarning")


@pytest.fixture
def draw(rng):
    return lambda means, dispersion=0.05: rng.negative_binomial(1 / dispersion, 1 / (1 + dispersion * means))


@pytest.fixture
def levels(rng):
    return rng.lognormal(4, 1.5, (2000, 1))


def test_effects_are_log_ratios_with_honest_errors(rng, draw, levels, fit, share_significant):
    truth = rng.normal(0, 1, 2000) * (np.arange(2000) % 5 == 0)
    effects = fit(
        draw(levels * 2 ** np.outer(truth, np.arange(10) > 4) * rng.uniform(0.5, 2, 10)), "aaaaabbbbb"
    )
    strong = levels[:, 0] > 10
    assert np.polyfit(truth[strong], effects.estimate[strong], 1) == pytest.approx([1, 0], abs=0.03)
    assert 0.035 < share_significant(effects, truth) < 0.07


@pytest.mark.parametrize("dispersion", [0.02, 0.3])
def test_a_shallow_group_gives_weak_genes_no_effect(draw, levels, fit, share_significant, dispersion):
    effects = fit(draw(levels * np.repeat([1, 0.03], 30), dispersion), "a" * 30 + "b" * 30)
    weak = (levels[:, 0] > 5) & (levels[:, 0] < 40)
    assert abs(np.mean((effects.estimate / effects.se)[weak])) < 0.25
    assert share_significant(effects, genes=weak) < 0.075


def test_two_groups_without_reads_do_not_differ_by_their_depth(draw, levels, fit):
    counts = draw(levels * np.repeat([1, 0.05, 1], 4))
    counts[0] = [0] * 8 + [500] * 4
    effects = fit(counts, "aaaabbbbcccc")
    assert abs(effects.estimate[0]) < min(effects.unscaled_se[0], np.log2(20) / 3)


def test_a_gene_that_is_off_in_one_group_leads_and_its_zeros_give_no_freedom(draw, levels):
    counts = draw(levels * np.ones(6))
    counts[0] = 0, 0, 0, 40, 55, 48
    ranking = mixrank.rank(counts, list("aaabbb"), reference="a")
    assert ranking.table["rank"].iloc[0] == 1
    assert ranking.effects.df[0] == pytest.approx(2, abs=0.01)
    assert 5 < ranking.effects.estimate[0] < 8


def test_only_genes_with_under_ten_reads_are_set_aside(draw, levels, fit):
    counts = draw((levels + 20) * np.ones(6))
    counts[:2] = [[0, 0, 0, 3, 3, 3], [0, 0, 0, 3, 3, 4]]
    assert list(fit(counts, "aaabbb").causes[:3]) == ["too few counts", "", ""]


def test_empty_genes_and_the_order_of_rows_and_columns_change_nothing(rng, draw, fit):
    counts = draw(rng.lognormal(1, 1.5, (6000, 1)) * rng.uniform(0.5, 2, 6))
    expected = fit(counts, "aaabbb")
    order = rng.permutation(30_000)
    found = fit(np.vstack([counts, np.zeros((24_000, 6), dtype=int)])[order, ::-1], "bbbaaa")
    for name in ("estimate", "se", "df"):
        assert_allclose(getattr(found, name)[np.argsort(order)][:6000], getattr(expected, name), atol=1e-8)


def test_libraries_of_a_few_thousand_reads_are_ranked(rng, draw):
    means = rng.lognormal(-3.5, 2, (10_000, 1)) * np.ones(8)
    means[:5] = np.repeat([4, 40], 4)
    assert set(mixrank.rank(draw(means), list("aaaabbbb"), reference="a").top(5).index) == set(range(5))


def test_one_wild_count_moves_an_effect_no_more_than_it_would_among_logs(draw, levels, fit):
    counts = draw(levels * np.ones(8))
    counts[0] = [200] * 7 + [200 * 16]
    effects = fit(counts, "aaaabbbb")
    assert effects.estimate[0] == pytest.approx(1, abs=0.1)
    assert effects.estimate[0] / effects.se[0] < 1.2


@pytest.mark.parametrize("field", ["offsets", "lengths"])
def test_a_container_s_offsets_are_used(rng, draw, levels, fit, share_significant, field):
    lengths = 2.0 ** np.outer(rng.normal(size=2000), np.repeat([-0.5, 0.5], 4))
    sizes = rng.uniform(0.5, 2, 8)
    counts = pd.DataFrame(draw(levels * lengths * sizes))
    given = np.log(lengths * sizes) + rng.normal(size=(2000, 1)) if field == "offsets" else lengths
    assert share_significant(fit(counts, "aaaabbbb")) > 0.4
    assert share_significant(fit(mixrank.Study(counts, **{field: given}), "aaaabbbb")) < 0.07


def test_given_library_sizes_hold_until_normalising_is_asked_for(draw, levels, fit):
    study = mixrank.Study(pd.DataFrame(draw(levels * np.repeat([1, 2], 3))), library_sizes=np.full(6, 1e6))
    assert np.nanmedian(fit(study, "aaabbb").estimate) == pytest.approx(1, abs=0.05)
    assert np.nanmedian(fit(study, "aaabbb", normalize=True).estimate) == pytest.approx(0, abs=0.05)


def test_a_count_of_weight_zero_is_a_missing_one(rng, draw, levels, fit):
    counts = pd.DataFrame(draw(levels * np.ones(8)))
    kept = rng.random(counts.shape) > 0.1
    weighted = fit(mixrank.Study(counts.where(kept, 9999), weights=kept.astype(float)), "aaaabbbb")
    missing = fit(counts.where(kept), "aaaabbbb")
    assert_allclose(weighted.estimate, missing.estimate, atol=1e-9)
    assert_allclose(weighted.se, missing.se, atol=1e-9)


def test_values_are_log_counts_per_million(draw, levels, fit):
    counts = draw((levels + 100) * np.array([1, 2, 3, 1, 2, 3]))
    assert_allclose(fit(counts, "aaabbb").values, np.log2(counts / counts.sum(axis=0) * 1e6), atol=0.08)
