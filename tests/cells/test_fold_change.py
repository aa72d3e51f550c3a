"""The effect for cells: against formulas written out, and against the truth of simulated cells."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import mixrank

pytestmark = pytest.mark.filterwarnings("ignore::mixrank.SetAsideWarning")


def simulate(rng, folds, n_genes=2000, depth=1.0, **obs):
    """Mostly rare genes, a tenth of them bursty. `folds` multiplies the rates, cells x genes."""
    n_cells = len(next(iter(obs.values())))
    shape = np.where(np.arange(n_genes) % 10 == 9, 0.1, 3)
    rates = np.geomspace(5, 0.003, n_genes) * rng.gamma(shape, 1 / shape, (n_cells, n_genes))
    sizes = rng.lognormal(0, 0.4, n_cells) * depth
    counts = sparse.csr_matrix(rng.poisson(rates * folds * sizes[:, None]))
    return ad.AnnData(counts, pd.DataFrame(obs).rename(index=str))


def changed(rows, log2_changes, n_genes=2000):
    folds = np.ones((len(rows), n_genes))
    for genes, change in log2_changes:
        folds[np.ix_(rows, np.r_[genes])] *= 2.0**change
    return folds


@pytest.mark.parametrize("reference", ["A", "rest"])
@pytest.mark.parametrize("layer", [None, "counts"])
def test_effects_are_log_ratios_of_mean_expression_from_counts_and_logs(reference, layer, logged):
    labels, counts = logged.obs["type"].to_numpy(), logged.layers["counts"].toarray().astype(float)
    sides = counts[labels == "B"], counts[labels != "B" if reference == "rest" else labels == "A"]
    found = mixrank.estimate_effects(
        logged, "type", case="B", reference=reference, layer=layer, normalize=False
    )

    levels = [side.sum(axis=0) / side.sum() for side in sides]
    np.testing.assert_allclose(found.estimate, np.log2(levels[0] / levels[1]), atol=0.03)
    np.testing.assert_allclose(found.detected.T, [(side > 0).mean(axis=0) for side in sides])
    np.testing.assert_allclose(2**found.mean, 1e6 * np.vstack(sides).sum(axis=0) / np.vstack(sides).sum())
    assert (found.comparison.n_case, found.comparison.n_reference) == tuple(map(len, sides))

    rng = np.random.default_rng(0)
    draws = [rng.multinomial(len(x), np.full(len(x), 1 / len(x)), 500) @ x for x in sides]
    bootstrap = np.subtract(*(np.log2(x / x.sum(axis=1, keepdims=True)) for x in draws)).std(axis=0)
    assert 0.97 < np.median(found.se / bootstrap) < 1.1
    assert (found.se / bootstrap).min() > 0.85


def test_without_overdispersion_the_statistic_is_the_poisson_likelihood_ratio():
    counts = np.zeros((400, 3))
    counts[:, 0], counts[:6, 1], counts[390:, 1] = 1, 1, 1
    counts[:, 2] = 1 - counts[:, 1]
    adata = ad.AnnData(counts, pd.DataFrame({"case": np.arange(400) < 40}).rename(index=str))
    found = mixrank.estimate_effects(adata, "case")
    expected = stats.power_divergence([6, 10], [1.6, 14.4], lambda_="log-likelihood").statistic
    assert (found.estimate[1] / found.se[1]) ** 2 == pytest.approx(expected)


def test_halving_one_groups_depth_changes_nothing():
    case = np.arange(700) < 300
    ranking = mixrank.rank(
        simulate(np.random.default_rng(0), 1, depth=np.where(case, 0.5, 1), case=case), "case"
    )
    assert ranking.confident().empty
    assert abs(ranking.table["effect"][:500].mean()) < 0.02


def test_the_knockdown_of_a_rare_gene_has_its_true_size():
    case, genes = np.arange(2000) < 1000, np.arange(900, 910, 2)
    table = mixrank.rank(
        simulate(np.random.default_rng(0), changed(case, [(genes, -3)]), case=case), "case"
    ).table
    assert (table["pct_reference"].iloc[genes] < 0.25).all()
    assert table["pm"].iloc[genes].mean() == pytest.approx(-3, abs=0.4)
    assert (table["rank"].iloc[genes] <= 10).all()


def test_a_few_abundant_genes_do_not_lower_all_others():
    case = np.arange(800) < 400
    adata = simulate(np.random.default_rng(0), changed(case, [(slice(40), 3)]), case=case)
    centred, relative = (mixrank.rank(adata, "case", normalize=choice) for choice in (None, False))
    assert centred.table["effect"][:40].mean() == pytest.approx(3, abs=0.05)
    assert abs(centred.table["effect"][40:500].median()) < 0.03
    assert relative.table["effect"][40:500].median() < -0.8


@pytest.mark.parametrize(
    ("n_case", "n_reference", "depth"), [(3, 500, 1), (12, 12, 1), (12, 500, 1), (200, 300, 0.1)]
)
def test_small_and_shallow_groups_keep_their_error_rates(n_case, n_reference, depth):
    rng, case, pvalues, covered = np.random.default_rng(0), np.arange(n_case + n_reference) < n_case, [], []
    raised = np.arange(0, 300, 10)
    for _ in range(5):
        adata = simulate(rng, changed(case, [(raised, 2)]), depth=np.where(case, depth, 1), case=case)
        found = mixrank.estimate_effects(adata, "case", replicates="cells")
        pvalues.append(np.delete(2 * stats.t.sf(np.abs(found.estimate / found.se), found.df), raised))
        covered.append(np.abs(found.estimate - 2)[raised] < stats.t.isf(0.025, found.df) * found.se[raised])
    assert np.mean(np.array(pvalues) < 0.01) < 0.012
    assert np.mean(np.array(pvalues) < 0.001) < 0.002
    assert np.mean(covered) > 0.88


def test_one_stray_cell_makes_no_marker():
    case = np.arange(600) < 100
    adata = simulate(np.random.default_rng(0), 1, case=case)
    counts = adata.X.toarray()
    counts[0, 1500] = 2000
    adata.X = counts
    assert mixrank.rank(adata, "case").table["pvalue"].iloc[1500] > 0.01


def test_a_batch_is_not_taken_for_the_group():
    rng = np.random.default_rng(0)
    batch = np.arange(1000) % 2 == 0
    case = rng.random(1000) < np.where(batch, 0.7, 0.2)
    folds = changed(batch, [(slice(100, 150), 2)]) * changed(case, [(slice(200, 220), 2)])
    adata = simulate(rng, folds, case=case, batch=batch)
    pooled, apart = (mixrank.rank(adata, "case", batch=name) for name in (None, "batch"))
    assert (pooled.table["svalue"][100:150] < 0.05).sum() > 35
    assert (apart.table["svalue"][100:150] < 0.05).sum() <= 1
    assert apart.table["effect"][200:220].mean() == pytest.approx(2, abs=0.1)
    assert (apart.table["effect"] / apart.table["se"])[220:1000].std() == pytest.approx(1, abs=0.08)
    with pytest.raises(mixrank.InputError, match="cannot be told apart"):
        mixrank.rank(adata, "case", batch=~case)


@pytest.mark.parametrize("sample", [None, "donor"])
def test_markers_against_each_group_leave_out_what_two_groups_share(sample):
    kind, own, shared = np.array(list("abcd")).repeat([300, 300, 600, 4]), slice(300, 320), slice(400, 500)
    folds = changed(kind == "a", [(own, 2)]) * changed(np.isin(kind, ["a", "b"]), [(shared, 3)])
    adata = simulate(np.random.default_rng(0), folds, kind=kind, donor=np.arange(len(kind)) % 6)
    pooled, each = (
        mixrank.rank(adata, "kind", case="a", reference=x, sample=sample) for x in ("rest", "each")
    )
    assert (pooled.table["svalue"][shared] < 0.05).sum() > 80
    called = each.confident().index.astype(int)
    assert np.isin(called, np.r_[own]).sum() >= 17
    assert np.isin(called, np.r_[own], invert=True).sum() <= 2
    assert each.table["pct_reference"][shared].mean() > 0.9
    assert "Too small to compare with: 'd'" in str(each)


@pytest.mark.parametrize("reference", ["0", "rest"])
def test_the_stated_correlation_is_that_of_the_errors(reference):
    kind = np.repeat(range(4), [150, 100, 200, 400])
    adata = simulate(np.random.default_rng(0), 1, kind=kind)
    found = mixrank.readers.dispatch.read_effect_set(adata, {"group": "kind", "reference": reference})
    scores = [(one.estimate / one.se)[:1200] for one in found.values()]
    np.testing.assert_allclose(found.correlation, np.corrcoef(scores), atol=0.09)
