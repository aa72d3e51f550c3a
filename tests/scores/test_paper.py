import numpy as np
import pytest
from scipy import integrate, optimize, stats

import mixrank
from mixrank import MixturePrior

PAPER = MixturePrior([0.7, 0.15, 0.15], [0, 0.5, -0.4], [0, 0.2, 0.25], model="noma")
MANY = MixturePrior([0.5, 0.1, 0.1, 0.2, 0.1], [0, 0.3, 1.0, 0, -0.6], [0, 0.1, 0.4, 0.3, 0.2])


@pytest.mark.parametrize("prior", [PAPER, MANY])
def test_effect_columns_match_quadrature(prior, draw_effects):
    effects = draw_effects(prior, 12)
    ranking = mixrank.rank(effects, prior=prior)
    grid = np.linspace(-6, 6, 240_001)
    slab = sum(
        weight * stats.norm.pdf(grid, mean, sd)
        for weight, mean, sd in zip(prior.weights[1:], prior.means[1:], prior.sds[1:], strict=True)
    )
    for row, exceeds in zip(ranking.table.itertuples(), ranking.prob_exceeds(0.3), strict=True):
        null = prior.weights[0] * stats.norm.pdf(row.effect, 0, row.se)
        density = slab * stats.norm.pdf(row.effect, grid, row.se)
        total = null + integrate.trapezoid(density, grid)
        null, density = null / total, density / total
        cdf = integrate.cumulative_trapezoid(density, grid, initial=0)
        mean = integrate.trapezoid(grid * density, grid)
        negative = np.interp(0, grid, cdf)
        assert row.ppde == pytest.approx(1 - null, abs=1e-8)
        assert row.pm == pytest.approx(mean, abs=1e-8)
        assert row.pm_sd**2 == pytest.approx(integrate.trapezoid(grid**2 * density, grid) - mean**2, abs=1e-8)
        assert row.lfsr == pytest.approx(min(negative + null, 1 - negative), abs=1e-7)
        assert exceeds == pytest.approx(cdf[-1] - np.diff(np.interp([-0.3, 0.3], grid, cdf))[0], abs=1e-7)
        ends = grid[np.searchsorted(cdf + null * (grid >= 0), [0.025, 0.975])]
        assert [row.pm_low, row.pm_high] == pytest.approx(ends, abs=1e-4)


def pairwise_rpm(weights, means, sds):
    """(3.3), with the gene itself counted as the definition of R_j has it."""
    wins = stats.norm.cdf((means[:, None] - means) / np.hypot(sds[:, None], sds))
    np.fill_diagonal(wins, 0)
    return weights * (wins @ weights + 1)


@pytest.mark.parametrize(("direction", "component", "sign"), [("up", 1, 1), ("down", 2, -1)])
@pytest.mark.parametrize(
    ("n_genes", "noise", "error"), [(300, 0.15, 1e-6), (300, 0.002, 1e-4), (3000, 0.3, 1e-5)]
)
def test_rpm_matches_the_pairwise_sum(
    direction, component, sign, n_genes, noise, error, oracle, draw_effects
):
    effects = draw_effects(PAPER, n_genes, noise)
    slow = oracle(effects, PAPER)
    weights = slow.weights[:, component]
    table = mixrank.rank(effects, prior=PAPER, direction=direction).table
    expected = pairwise_rpm(weights, sign * slow.means[:, component], slow.sds[:, component])
    np.testing.assert_allclose(table["ppde"], weights, atol=1e-12)
    np.testing.assert_allclose(table["rpm"], expected, atol=error * weights.sum())


@pytest.mark.parametrize("k", [1, 10, 30, 1000])
def test_tpp_matches_equation_3_4(k, oracle, draw_effects):
    effects = draw_effects(PAPER, 500)
    slow = oracle(effects, PAPER)
    ppde, mean, sd = slow.weights[:, 1], slow.means[:, 1], slow.sds[:, 1]
    gamma, threshold = k / (ppde.sum() + 1), -np.inf
    if gamma < 1:
        threshold = optimize.brentq(lambda t: ppde @ stats.norm.sf(t, mean, sd) / ppde.sum() - gamma, -9, 9)
    table = mixrank.rank(effects, prior=PAPER, direction="up", k=k).table
    np.testing.assert_allclose(table["tpp"], ppde * stats.norm.sf(threshold, mean, sd), atol=2e-6)


@pytest.mark.parametrize("direction", ["both", "up", "down"])
def test_rpm_and_ppde_match_sampling_with_many_components(direction, oracle, draw_effects):
    effects = draw_effects(MANY, 80)
    sizes = oracle(effects, MANY).draw_sizes(direction, 20_000)
    differential = np.isfinite(sizes)
    from_bottom = stats.rankdata(sizes, axis=1) - (~differential).sum(axis=1, keepdims=True)
    table = mixrank.rank(effects, prior=MANY, direction=direction).table
    np.testing.assert_allclose(table["ppde"], differential.mean(axis=0), atol=0.015)
    draws = from_bottom * differential
    sampling_error = draws.std(axis=0) / np.sqrt(len(draws))
    assert (np.abs(table["rpm"] - draws.mean(axis=0)) < 4 * sampling_error + 0.005).all()


def test_scores_at_tau_zero_are_the_limit_of_small_tau(draw_effects):
    spikes, narrow = (MixturePrior([0.8, 0.1, 0.1], [0, 0.5, -0.4], [0, tau, tau]) for tau in (0, 1e-6))
    effects = draw_effects(spikes, 400)
    at_zero, near = (mixrank.rank(effects, prior=p, direction="up", k=10).table for p in (spikes, narrow))
    for column in ("pm", "pm_low", "pm_high", "ppde", "rpm", "tpp", "top_prob"):
        np.testing.assert_allclose(at_zero[column], near[column], atol=5e-3, err_msg=column)
    ppde = at_zero["ppde"]
    np.testing.assert_allclose(at_zero["tpp"], ppde * 10 / (ppde.sum() + 1), atol=1e-5)


@pytest.mark.parametrize(
    "prior", [MixturePrior([0.9, 0.1], [0, -0.5], [0, 0.1], model="noma"), MixturePrior([1], [0], [0])]
)
def test_a_side_with_no_component_has_zero_scores_and_a_whole_order(prior, draw_effects):
    table = mixrank.rank(draw_effects(prior, 50), prior=prior, direction="up", by="rpm").table
    assert (table[["ppde", "rpm", "tpp", "top_prob"]] == 0).all(axis=None)
    assert sorted(table["rank"]) == list(range(1, 51))
