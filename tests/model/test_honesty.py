"""Ordinary situations in which a posterior is easily too sure, or too timid."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mixrank
from mixrank import Effects
from mixrank.priors.variance_mixture import moderate_freely

AS_GIVEN = {"normalize": False, "sample_weights": False}
LEUKEMIA = mixrank.datasets.leukemia()
NOISE = LEUKEMIA.values.loc[:, LEUKEMIA.samples["group"] == "NEG"].to_numpy()[::3]


def planted(truth, n, seed, **options):
    """Real noise from one class, with known effects."""
    chosen = np.random.default_rng(seed).permutation(NOISE.shape[1])[: 2 * n]
    group = np.repeat([0, 1], n)
    return mixrank.rank(NOISE[:, chosen] + np.outer(truth, group), group, **options)


def calls(ranking, truth):
    """The numbers of right and of wrong signs among the confident genes."""
    called = ranking.columns["svalue"] < 0.05
    right = np.count_nonzero(ranking.columns["pm"][called] * truth[called] > 0)
    return right, called.sum() - right


def false_share(rankings_and_truths):
    counts = np.array([calls(*pair) for pair in rankings_and_truths])
    assert counts[:, 0].mean() > 100
    return np.mean(counts[:, 1] / np.maximum(counts.sum(axis=1), 1))


def test_a_small_studys_wald_table_rarely_raises_an_alarm():
    alarms = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        mean, dispersion = np.exp(rng.uniform(0, 8, 4000)), 0.05 * rng.lognormal(0, 0.7, 4000)
        dispersion += 2 / mean  # DESeq2's fitted trend rises towards low counts.
        se = np.sqrt((1 / mean + dispersion) * 2 / 3) / np.log(2)
        stat = rng.standard_t(7, 4000)
        pvalue = 2 * stats.norm.sf(np.abs(stat))
        columns = {"baseMean": mean, "log2FoldChange": stat * se, "lfcSE": se, "stat": stat, "pvalue": pvalue}
        table = pd.DataFrame(columns).assign(padj=stats.false_discovery_control(pvalue))
        alarms += not mixrank.rank(table).confident().empty
    assert alarms <= 1


@pytest.mark.parametrize("options", [{}, AS_GIVEN])
def test_many_genes_that_move_one_way(options):
    def study(seed):
        rng = np.random.default_rng(seed)
        truth = (rng.random(len(NOISE)) < 0.4) * rng.gamma(2, 0.3, len(NOISE))
        ranking = planted(truth, 15, seed, **options)
        confident = ranking.confident()
        assert (confident["pm"] * confident["effect"] < 0).mean() < 0.02
        return ranking, truth

    assert false_share(map(study, range(4))) < 0.08


@pytest.mark.parametrize("shift", [0.3, 0.6, 1.0, 1.8])
def test_a_small_shift_of_all_genes_is_no_effect(shift):
    rng = np.random.default_rng(0)
    se = 0.2 * rng.lognormal(0, 0.3, 10_000)
    assert len(mixrank.rank(Effects(rng.normal(0.2 * shift, se), se)).confident()) <= 2


def test_a_large_shift_of_all_genes_is_kept_and_named():
    rng = np.random.default_rng(0)
    ranking = mixrank.rank(Effects(rng.normal(1, 0.2, 2000), np.full(2000, 0.2)))
    assert ranking.table["pm"].median() == pytest.approx(1, abs=0.1)
    assert "Nearly all genes change" in str(ranking)


def test_two_samples_a_group_and_no_effect():
    counts = [len(planted(np.zeros(len(NOISE)), 2, seed).confident()) for seed in range(30)]
    assert np.count_nonzero(counts) <= 3
    assert max(counts) <= 20


def test_many_effects_of_one_size():
    def study(seed):
        rng = np.random.default_rng(seed)
        truth = rng.choice([-3.0, 0, 0, 3], 6000)
        return mixrank.rank(Effects(rng.normal(truth), np.ones(6000))), truth

    assert false_share(map(study, range(3))) < 0.065


def test_effects_along_one_strong_factor_are_not_removed_as_noise():
    errors = []
    for seed in range(6):
        rng, group = np.random.default_rng(seed), np.repeat([0, 1], 6)
        loading = rng.normal(0, 0.7, 2000)
        truth = 3 * loading + (rng.random(2000) < 0.3) * rng.normal(0, 1.5, 2000)
        noise = np.outer(loading, rng.normal(size=12)) + rng.normal(0, 0.3, (2000, 12))
        table = mixrank.rank(8 + np.outer(truth, group) + noise, group, scale="log").table
        errors.append(table[["pm", "effect"]].sub(truth, axis=0).pow(2).mean() ** 0.5)
    pm, effect = np.mean(errors, axis=0)
    assert pm < 1.15 * effect


def test_a_weak_studys_intervals_cover():
    covered, collapsed = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        truth = (rng.random(len(NOISE)) < 0.25) * rng.normal(0, 0.17, len(NOISE))
        top = planted(truth, 3, seed).top(50)
        covered.append(np.mean((top["pm_low"] <= truth[top.index]) & (truth[top.index] <= top["pm_high"])))
        collapsed.append(np.mean(top["pm_low"] == top["pm_high"]))
    assert np.mean(covered) > 0.88
    assert np.mean(collapsed) < 0.1


def test_a_strong_study_of_three_a_group_calls_as_much_as_the_moderated_t_test():
    found = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        truth = (rng.random(len(NOISE)) < 0.7) * rng.standard_t(4, len(NOISE)) * 1.5 * NOISE.std(axis=1)
        ranking = planted(truth, 3, seed)
        found.append([calls(ranking, truth)[0], np.sum(ranking.columns["padj"] < 0.05)])
    posterior, test = np.sum(found, axis=0)
    assert posterior > test > 400


@pytest.mark.parametrize("spread", [0.5, 1.5])
@pytest.mark.parametrize("df", [1, 2, 4])
def test_plain_t_tests_on_few_degrees_of_freedom(df, spread):
    rng = np.random.default_rng(df)
    sigma = rng.lognormal(0, spread, 10_000)
    effects = Effects(rng.normal(0, sigma), sigma * np.sqrt(rng.chisquare(df, 10_000) / df), df)
    assert len(mixrank.rank(effects).confident()) <= 2


def test_free_moderation_gives_uniform_pvalues_at_every_variance():
    rng = np.random.default_rng(0)
    true = np.where(rng.random(40_000) < 0.8, 1, 30) * 12 / rng.chisquare(12, 40_000)
    seen, df = true * rng.chisquare(4, 40_000) / 4, np.full(40_000, 4.0)
    variance, total_df = moderate_freely(seen, df, np.ones(40_000), np.full(40_000, np.nan))
    pvalues = 2 * stats.t.sf(np.abs(rng.normal(0, np.sqrt(true / variance))), total_df)
    shares = pd.Series(pvalues < 0.05).groupby(pd.qcut(seen, 5, labels=False)).mean()
    assert shares.between(0.03, 0.065).all()
