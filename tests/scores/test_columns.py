"""The error bounds of the lattice, which docs/model.md states."""

import numpy as np
import pytest
from scipy import stats

import mixrank
from mixrank import MixturePrior
from mixrank.priors import posterior
from mixrank.priors.lattice import Lattice
from mixrank.priors.student import two_sided_pvalues
from mixrank.scores import columns, sizes

WIDE = MixturePrior([0.7, 0.25, 0.05], [0, 0, 0], [0, 0.3, 1.5])
PAPER = MixturePrior([0.7, 0.15, 0.15], [0, 0.5, -0.4], [0, 0.2, 0.25], model="noma")
N = 8000


def assert_close(table, exact, end=0.1, sign=0.01, top_error=0.01):
    def worst(column, unit=1):
        return ((table[column] - exact[column]).abs() / unit).max()

    assert worst("pm", exact["se"]) < 0.02
    assert worst("pm_sd", exact["se"]) < 0.02
    # An end jumps where the probability of no effect crosses its level, so a few genes differ by more.
    for column in ("pm_low", "pm_high"):
        assert np.quantile((table[column] - exact[column]).abs() / exact["se"], 0.98) < end
    assert max(worst("ppde"), worst("lfsr")) < sign
    # Among the many genes of nearly equal lfsr, the least error moves a gene past many others.
    assert worst("svalue", np.where(exact["svalue"] < 0.25, 1, 1.5)) < sign
    assert max(worst("tpp"), worst("top_prob")) < top_error
    assert worst("rpm", exact["ppde"].sum()) < 0.02
    top = exact["rank"] <= 100
    for column in ("rank_low", "rank_high"):
        assert np.quantile(((table[column] - exact[column]).abs() - 1)[top] / exact[column][top], 0.95) < 0.1


@pytest.mark.parametrize(
    ("truth", "prior", "noise", "direction", "k", "with_fields"),
    [
        (WIDE, "adaptive", 0.3, "both", 100, False),
        (WIDE, "adaptive", 0.02, "up", 600, False),
        (WIDE, "adaptive", 0.3, "down", 5, True),
        (PAPER, "adaptive", 0.1, "down", 5, True),
        (PAPER, "adaptive", 0.1, "both", 100, False),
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
    table = ranking.table
    monkeypatch.setattr(columns, "EXACT_UP_TO", np.inf)
    exact = ranking.rerank().table
    assert not exact.equals(table)
    assert_close(table, exact)


@pytest.mark.parametrize(("truth", "df"), [(WIDE, None), (PAPER, None), (WIDE, 8)])
def test_pooling_components_keeps_the_scores(truth, df, draw_effects, monkeypatch):
    monkeypatch.setattr(columns, "EXACT_UP_TO", np.inf)
    ranking = mixrank.rank(draw_effects(truth, 1500, 0.3, df=df), k=30)
    table = ranking.table
    monkeypatch.setattr(posterior, "_MOST_UNPOOLED", np.inf)
    exact = ranking.rerank().table
    assert not exact.equals(table)
    np.testing.assert_allclose(table[["pm", "pm_sd", "ppde"]], exact[["pm", "pm_sd", "ppde"]], atol=1e-12)
    assert_close(table, exact, end=0.15, sign=0.015, top_error=0.03)


def test_default_top_prob_is_within_two_points_of_sampling(draw_effects):
    ranking = mixrank.rank(draw_effects(WIDE, 3000, 0.4), k=20)
    prior, genes = ranking.prior, ranking.fit.data.genes
    y, se = genes.estimate[:, None], genes.se[:, None]
    # Every component is written as a pair; without a peak, its halves coincide.
    centres = np.hstack([sign * prior.peaks * se**prior.alphas for sign in (1, -1)])
    spread, noise = (
        np.tile(x, 2) for x in ((prior.sds * se**prior.alphas) ** 2, prior.noise_factors * se**2)
    )
    joint = np.cumsum(np.tile(prior.weights, 2) * stats.norm.pdf(y, centres, np.sqrt(spread + noise)), axis=1)
    trust = spread / (spread + noise)
    means, sds = centres + trust * (y - centres), np.sqrt(trust * noise)

    rng, n_draws = np.random.default_rng(0), 8000
    drawn_sizes = np.empty((len(y), n_draws), dtype=np.float32)
    for gene, steps in enumerate(joint / joint[:, -1:]):
        drawn = rng.permutation(np.searchsorted(steps, (np.arange(n_draws) + 0.5) / n_draws))
        drawn_sizes[gene] = np.abs(rng.normal(means[gene, drawn], sds[gene, drawn]))
    on_top = drawn_sizes >= np.partition(drawn_sizes, -20, axis=0)[-20]
    np.testing.assert_allclose(ranking.table["top_prob"], on_top.mean(axis=1), atol=0.02)


def test_the_rough_normal_cdf_is_within_its_stated_error():
    z = np.linspace(-40, 40, 400_001)
    np.testing.assert_allclose(sizes._rough_ndtr(z.astype(np.float32)), stats.norm.cdf(z), rtol=0, atol=3e-5)


def test_the_lattice_by_size_counts_sharp_genes_above_any_size(draw_effects):
    fit = mixrank.rank(draw_effects(WIDE, 40_000, 0.01)).fit
    genes = fit.data.genes
    sharp = genes.take(np.flatnonzero(genes.estimate > 12 * genes.se))
    lattice = Lattice.by_size(sharp)
    assert len(lattice.points) < len(sharp) / 2
    rough, exact = fit.posterior_at(lattice.points), fit.posterior_at(sharp)
    np.testing.assert_allclose(lattice.interpolate(rough.mean()), exact.mean(), rtol=3e-3)
    for size in np.geomspace(0.1, 4, 20):
        expected = exact.beyond(size, 1).sum()
        assert abs(lattice.counts() @ rough.beyond(size, 1) - expected) < 1 + 0.01 * expected


@pytest.mark.parametrize("df", [1, 2.5, 9.3, 300, np.inf])
def test_interpolated_pvalues_keep_nine_digits(df):
    t = np.linspace(0, 12, 20_001)
    np.testing.assert_allclose(two_sided_pvalues(t, np.full(len(t), df)), 2 * stats.t.sf(t, df), rtol=1e-9)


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
