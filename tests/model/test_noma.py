import numpy as np
import pytest
from scipy import optimize, stats

import mixrank
from mixrank import InputError, MixturePrior
from mixrank.core.column_names import SCORES

TRUTH = MixturePrior([0.7, 0.1, 0.2], [0, 0.8, -0.6], [0, 0.2, 0.15])


def simulated(prior=TRUTH, n_genes=3000, n=20, seed=0):
    study = mixrank.simulate(n_genes, n, prior=prior, seed=seed)
    return mixrank.estimate_effects(study.matrix, study.group, reference="control")


def joint(effects, weights, means, sds):
    return weights * stats.norm.pdf(effects.estimate[:, None], means, np.hypot(sds, effects.se[:, None]))


def log_likelihood(effects, prior):
    return np.log(joint(effects, prior.weights, prior.means, prior.sds).sum(axis=1)).sum()


def em_step(effects, prior, pseudo_counts=None):
    """The paper's EM. Without pseudo-counts, pi0 stays fixed."""
    member = joint(effects, prior.weights, prior.means, prior.sds)
    member /= member.sum(axis=1, keepdims=True)
    totals = member.sum(axis=0)
    trust = prior.sds**2 / (prior.sds**2 + effects.se[:, None] ** 2)
    expected = prior.means + trust * (effects.estimate[:, None] - prior.means)
    means = np.sum(member * expected, axis=0) / totals
    variances = np.sum(member * ((expected - means) ** 2 + trust * effects.se[:, None] ** 2), axis=0) / totals
    if pseudo_counts is None:
        weights = np.r_[prior.weights[0], (1 - prior.weights[0]) * totals[1:] / totals[1:].sum()]
    else:
        weights = (totals + pseudo_counts) / np.sum(totals + pseudo_counts)
    return MixturePrior(weights, means, np.sqrt(variances))


@pytest.mark.parametrize(
    ("proportions", "pseudo_counts"), [(None, None), (0.6, None), ("free", 0), ((500, 20, 20), (500, 20, 20))]
)
def test_the_fit_is_where_em_converges(proportions, pseudo_counts):
    effects = simulated(n_genes=1000)
    fitted = mixrank.fit_prior(effects, "noma", proportions=proportions)
    slow = MixturePrior(
        [fitted.weights[0], *[(1 - fitted.weights[0]) / 2] * 2], [0, 0.5, -0.5], [0, 0.3, 0.3]
    )
    for _ in range(600):
        slow = em_step(effects, slow, pseudo_counts)
    for name in ("weights", "means", "sds"):
        np.testing.assert_allclose(getattr(fitted, name), getattr(slow, name), atol=1e-4)


def test_the_fit_recovers_the_prior():
    fitted = mixrank.fit_prior(simulated(n_genes=10_000, n=60), "noma")
    for name in ("weights", "means", "sds"):
        np.testing.assert_allclose(getattr(fitted, name), getattr(TRUTH, name), atol=0.03)


def test_variances_are_pooled_and_not_moderated():
    study = mixrank.simulate(200, (4, 6), seed=1)
    table = mixrank.rank(study.matrix, study.group, reference="control", prior="noma").table
    test = stats.ttest_ind(study.matrix.iloc[:, 4:], study.matrix.iloc[:, :4], axis=1)
    np.testing.assert_allclose(table["effect"] / table["se"], test.statistic)
    np.testing.assert_allclose(table["pvalue"], test.pvalue)


def test_the_fit_reaches_tau_zero_where_em_crawls():
    effects = simulated(MixturePrior([0.8, 0.1, 0.1], [0, 0.4, -0.4], [0, 0, 0]), 1000, seed=3)
    ranking = mixrank.rank(effects, prior="noma", proportions=0.8)
    slow = MixturePrior([0.8, 0.1, 0.1], [0, 0.4, -0.4], [0, 0.1, 0.1])
    for _ in range(300):
        slow = em_step(effects, slow)
    assert ranking.prior.sds[1:].min() == 0
    assert log_likelihood(effects, ranking.prior) > log_likelihood(effects, slow)
    assert np.isfinite(ranking.table[list(SCORES)]).all(axis=None)


def test_the_normal_prior_maximises_its_likelihood():
    effects = simulated()
    ranking = mixrank.rank(effects, prior="normal", direction="up")
    best = optimize.minimize(
        lambda x: -stats.norm.logpdf(effects.estimate, x[0], np.hypot(x[1], effects.se)).sum(),
        [0, 1],
        method="Nelder-Mead",
        options={"xatol": 1e-8, "fatol": 1e-8},
    )
    assert [*ranking.prior.means, *ranking.prior.sds] == pytest.approx([best.x[0], abs(best.x[1])], abs=1e-6)
    table = ranking.table
    np.testing.assert_allclose(table["ppde"], stats.norm.cdf(table["pm"] / table["pm_sd"]), atol=1e-12)


@pytest.mark.parametrize("prior", ["adaptive", "noma", "normal"])
@pytest.mark.parametrize("direction", ["both", "up", "down"])
@pytest.mark.parametrize("kind", ["too quiet", "all zero", "one side", "no nulls"])
def test_degenerate_studies_get_finite_answers(kind, direction, prior):
    noise = np.random.default_rng(0).standard_normal(300)
    estimate = {
        "too quiet": 0.5 * noise,
        "all zero": 0 * noise,
        "one side": noise + 6 * (np.arange(300) < 40),
        "no nulls": noise + 30,
    }[kind]
    table = mixrank.rank(mixrank.Effects(estimate, np.ones(300)), prior=prior, direction=direction).table
    assert np.isfinite(table[list(SCORES)]).all(axis=None)
    assert sorted(table["rank"]) == list(range(1, 301))


@pytest.mark.parametrize("proportions", ["fixed", 1.0, -0.1, (1, 2), (1, -1, 1)])
def test_a_mixing_rule_without_meaning_is_refused(proportions):
    with pytest.raises(InputError, match="proportions"):
        mixrank.rank(simulated(n_genes=50), prior="noma", proportions=proportions)


@pytest.mark.parametrize(("prior", "proportions"), [("noma", None), ("noma", "free"), ("normal", None)])
@pytest.mark.parametrize("seed", range(4))
def test_pure_noise_gives_no_confident_genes(prior, proportions, seed):
    estimate = np.random.default_rng(seed).normal(0, 0.98, 2000)
    ranking = mixrank.rank(mixrank.Effects(estimate, np.ones(2000)), prior=prior, proportions=proportions)
    assert ranking.confident().empty
