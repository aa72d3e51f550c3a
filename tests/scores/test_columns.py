"""The error bounds of the lattice, which docs/model.md states."""

import numpy as np
import pytest
from scipy import stats

import mixrank
from mixrank import MixturePrior
from mixrank.scores import columns

WIDE = MixturePrior([0.7, 0.25, 0.05], [0, 0, 0], [0, 0.3, 1.5])
PAPER = MixturePrior([0.7, 0.15, 0.15], [0, 0.5, -0.4], [0, 0.2, 0.25], model="noma")
N = 8000


def assert_close(table, exact):
    def worst(column, unit=1):
        return ((table[column] - exact[column]).abs() / unit).max()

    assert worst("pm", exact["se"]) < 0.02
    assert worst("pm_sd", exact["se"]) < 0.02
    # An end jumps where the probability of no effect crosses its level, so a few genes differ by more.
    for column in ("pm_low", "pm_high"):
        assert np.quantile((table[column] - exact[column]).abs() / exact["se"], 0.98) < 0.1
    assert max(worst("ppde"), worst("lfsr"), worst("svalue")) < 0.01
    assert max(worst("tpp"), worst("top_prob")) < 0.01
    assert worst("rpm", exact["ppde"].sum()) < 0.02
    top = exact["rank"] <= 100
    for column in ("rank_low", "rank_high"):
        assert np.quantile(((table[column] - exact[column]).abs() - 1)[top] / exact[column][top], 0.95) < 0.1


@pytest.mark.parametrize(
    ("truth", "prior", "noise", "direction", "k", "with_fields"),
    [
        (WIDE, "adaptive", 0.3, "both", 100, False),
        (WIDE, "adaptive", 0.02, "up", 600, False),
        (PAPER, "adaptive", 0.1, "down", 5, True),
        (PAPER, PAPER, 0.1, "up", 100, False),
    ],
)
def test_the_lattice_matches_the_direct_sum(
    truth, prior, noise, direction, k, with_fields, draw_effects, monkeypatch
):
    rng = np.random.default_rng(1)
    fields = {"df": rng.choice([6.0, 8.0], N), "mean": rng.normal(size=N)} if with_fields else {}
    effects = draw_effects(truth, N, noise, **fields)
    monkeypatch.setattr(columns, "EXACT_UP_TO", 0)
    ranking = mixrank.rank(effects, prior=prior, direction=direction, k=k)
    monkeypatch.setattr(columns, "EXACT_UP_TO", np.inf)
    exact = ranking.rerank().table
    assert not exact.equals(ranking.table)
    assert_close(ranking.table, exact)


def test_pooling_components_keeps_the_scores(draw_effects):
    effects = draw_effects(WIDE, 1500, 0.3, df=8)
    ranking = mixrank.rank(effects, k=30)
    unpooled = MixturePrior.from_dict({**ranking.prior.to_dict(), "model": "custom"})
    exact = mixrank.rank(effects, prior=unpooled, k=30).table
    np.testing.assert_allclose(
        ranking.table[["pm", "pm_sd", "ppde"]], exact[["pm", "pm_sd", "ppde"]], atol=1e-12
    )
    assert_close(ranking.table, exact)


def test_default_top_prob_is_within_two_points_of_sampling(draw_effects):
    effects = draw_effects(WIDE, 5000, 0.4)
    ranking = mixrank.rank(effects, k=20)
    prior, y, se = ranking.prior, effects.estimate[:, None], effects.se[:, None]
    spread, noise = (prior.sds * se**prior.alphas) ** 2, prior.noise_factors * se**2
    joint = np.cumsum(prior.weights * stats.norm.pdf(y, 0, np.sqrt(spread + noise)), axis=1)
    genes, trust = np.arange(len(y)), spread / (spread + noise)
    steps = (joint / joint[:, -1:] + genes[:, None]).ravel()
    means, sds = (trust * y).ravel(), np.sqrt(trust * noise).ravel()

    rng, hits, n_draws = np.random.default_rng(0), np.zeros(len(y)), 8000
    for _ in range(n_draws):
        drawn = np.searchsorted(steps, genes + rng.random(len(y)))
        hits[np.argpartition(-np.abs(rng.normal(means[drawn], sds[drawn])), 20)[:20]] += 1
    np.testing.assert_allclose(ranking.table["top_prob"], hits / n_draws, atol=0.02)


def test_estimated_variances_match_integration_over_the_variance():
    prior, df = MixturePrior([0.7, 0.2, 0.1], [0, 0.4, 0], [0, 0.3, 2.0]), 6
    effects = mixrank.Effects([0.1, -0.9, 1.4, 5.0], [0.3, 0.3, 0.4, 0.5], df=df)
    table = mixrank.rank(effects, prior=prior).table
    scale = np.geomspace(1e-2, 1e4, 20_000)[:, None]
    for row in table.itertuples():
        total = scale * (prior.sds**2 + row.se**2)
        joint = prior.weights * stats.norm.pdf(row.effect, prior.means, np.sqrt(total))
        joint *= scale * stats.invgamma.pdf(scale, df / 2, scale=df / 2)
        joint /= joint.sum()
        trust = prior.sds**2 / (prior.sds**2 + row.se**2)
        means = prior.means + trust * (row.effect - prior.means)
        assert row.ppde == pytest.approx(joint[:, 1:].sum())
        assert row.pm == pytest.approx(np.sum(joint * means))
        variance = np.sum(joint * (scale * trust * row.se**2 + (means - row.pm) ** 2))
        assert row.pm_sd**2 == pytest.approx(variance, rel=1e-4)
