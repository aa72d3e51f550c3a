import numpy as np
import pytest

import mixrank
from mixrank import Effects, MixturePrior
from mixrank.priors.mixing import mixing_weights

NULL = MixturePrior([1], [0], [0])
SPARSE = MixturePrior([0.9, 0.1], [0, 0], [0, 0.8])


def test_mixing_weights_are_where_em_converges():
    rng = np.random.default_rng(0)
    densities, counts, pseudo_counts = (
        rng.gamma(0.5, size=(6, 200)),
        rng.random(200),
        np.geomspace(1e-4, 2, 6),
    )
    slow = start = np.full(6, 1 / 6)
    for _ in range(5000):
        slow = slow * (densities @ (counts / (slow @ densities))) + pseudo_counts
        slow /= slow.sum()
    np.testing.assert_allclose(mixing_weights(densities, counts, pseudo_counts, start), slow, rtol=1e-7)


@pytest.mark.parametrize("alpha", [0, 1])
def test_it_learns_how_effects_follow_the_standard_error(alpha):
    rng = np.random.default_rng(alpha)
    se = np.exp(rng.normal(0, 0.7, 10_000))
    truth = (rng.random(10_000) < 0.15) * rng.normal(0, 3 * se**alpha)
    effects = Effects(truth + se * rng.standard_normal(10_000), se)

    def error(prior):
        return np.mean((mixrank.rank(effects, prior=prior).table["pm"] - truth) ** 2)

    right, wrong = (MixturePrior([0.85, 0.15], [0, 0], [0, 3], alphas=a) for a in (alpha, 1 - alpha))
    assert error("adaptive") < 1.06 * error(right) < error(wrong)


def test_it_learns_that_only_expressed_genes_change():
    rng = np.random.default_rng(0)
    mean = rng.uniform(2, 12, 8000)
    estimate = rng.standard_normal(8000) + (mean > 8) * (rng.random(8000) < 0.5) * rng.normal(0, 4, 8000)
    estimate[:2], mean[:2] = 2.5, (3, 11)
    pm = mixrank.rank(Effects(estimate, np.ones(8000), mean=mean)).table["pm"]
    assert pm[1] > 3 * pm[0]


def test_fewer_degrees_of_freedom_give_less_certainty():
    study = mixrank.simulate(1000, 10, prior=SPARSE, seed=0)
    prior = mixrank.rank(study.matrix, study.group, reference="control").prior
    table = mixrank.rank(Effects([1.0] * 3, [0.2] * 3, df=[4, 30, np.inf]), prior=prior).table
    assert table["lfsr"].is_monotonic_decreasing
    assert table["pm_sd"].is_monotonic_decreasing


def test_correlated_noise_rarely_gives_discoveries():
    studies = [mixrank.simulate(1500, 5, prior=NULL, correlation=0.6, seed=seed) for seed in range(40)]
    rankings = [mixrank.rank(study.matrix, study.group, reference="control") for study in studies]
    assert sum(len(ranking.confident()) > 0 for ranking in rankings) <= 4


def test_removing_shared_noise_brings_the_estimates_closer():
    errors = []
    for seed in range(4):
        study = mixrank.simulate(2000, 8, prior=SPARSE, correlation=0.7, seed=seed)
        ranking = mixrank.rank(
            study.matrix, study.group, reference="control", normalize=False, sample_weights=False
        )
        genes = ranking.fit.data.plain
        bare = mixrank.rank(Effects(genes.estimate, genes.se, genes.df))
        errors.append([np.mean((r.table["pm"].to_numpy() - study.truth) ** 2) for r in (ranking, bare)])
        plain = study.matrix.iloc[:, 8:].mean(axis=1) - study.matrix.iloc[:, :8].mean(axis=1)
        np.testing.assert_allclose(ranking.table["effect"], plain, atol=1e-12)
    with_residuals, without = np.mean(errors, axis=0)
    assert with_residuals < 0.8 * without


def test_independent_genes_are_left_nearly_as_they_are():
    study = mixrank.simulate(5000, 5, prior=SPARSE, seed=0)
    ranking = mixrank.rank(study.matrix, study.group, reference="control")
    seen, table = ranking.fit.data.genes, ranking.table
    assert np.max(np.abs(seen.estimate - table["effect"]) / table["se"]) < 0.2
    assert ranking.prior.weights @ ranking.prior.noise_factors < 1.05
    covered = study.truth.between(table["pm_low"], table["pm_high"])
    assert covered[table["rank"] <= 200].mean() > 0.9
    assert ranking.expected_hits() == pytest.approx(
        len(ranking.top(100).index.intersection(study.truth.abs().nlargest(100).index)), abs=10
    )


@pytest.mark.parametrize("df", [None, 4])
@pytest.mark.parametrize("n_genes", [500, 20_000])
@pytest.mark.parametrize(("estimate", "se"), [(-12, 0.01), (1e4, 1e-6)])
def test_a_very_large_precise_effect_keeps_its_size(estimate, se, n_genes, df):
    noise = np.random.default_rng(0).normal(0, 0.2, n_genes)
    top = mixrank.rank(Effects(np.r_[estimate, noise], np.r_[se, np.full(n_genes, 0.2)], df)).table.iloc[0]
    assert top["pm"] == pytest.approx(estimate, rel=1e-3)
    assert top["rank"] == top["rank_low"] == top["rank_high"] == 1


def test_a_wild_standard_error_does_not_lead():
    study = mixrank.simulate(3000, 6, prior=SPARSE, seed=0)
    genes = mixrank.rank(study.matrix, study.group, reference="control").fit.data.plain
    table = mixrank.rank(Effects(np.r_[30, genes.estimate], np.r_[100, genes.se], 10)).table
    assert table["rank"][0] > 100


def test_no_signal_gives_an_order_and_says_so():
    study = mixrank.simulate(2000, 4, prior=NULL, seed=0)
    ranking = mixrank.rank(study.matrix, study.group, reference="control")
    assert ranking.confident().empty
    assert ranking.table["pm"].abs().is_unique
    assert "No clear signal" in str(ranking)


@pytest.mark.parametrize("df", [2, 4, 8])
def test_plain_t_tests_on_pure_noise_give_no_discoveries(df):
    rng = np.random.default_rng(df)
    sigma = 0.3 * np.exp(rng.normal(0, 0.5, 8000))
    effects = Effects(rng.normal(0, sigma), sigma * np.sqrt(rng.chisquare(df, 8000) / df), df)
    ranking = mixrank.rank(effects)
    assert len(ranking.confident()) <= 1
    assert "moderated them" in str(ranking)
    np.testing.assert_array_equal(ranking.table["se"], effects.se)
    assert mixrank.rank(effects, prior=ranking.prior).table.equals(ranking.table)
    assert mixrank.Ranking.from_state(*ranking.to_state()).rerank().table.equals(ranking.table)


def test_moderated_standard_errors_are_not_moderated_again():
    study = mixrank.simulate(5000, 3, seed=0)
    genes = mixrank.rank(study.matrix, study.group, reference="control").fit.data.plain
    assert "moderated" not in mixrank.rank(Effects(genes.estimate, genes.se, genes.df)).steps
