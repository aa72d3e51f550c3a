"""Samples as replicates: pseudobulk, and an AnnData of bulk samples. The matrix route is the oracle."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import mixrank
from mixrank import InputError

pytestmark = pytest.mark.filterwarnings("ignore::mixrank.SetAsideWarning")

BY_DONOR = {"group": "condition", "reference": "untouched", "sample": "donor"}
CONTRAST = ("condition", "treated", "untouched")


def summed(cells, design, contrast=CONTRAST, target=None):
    """Sum with pandas, and fit the sums as a matrix."""
    obs = cells.obs.assign(donor="d" + cells.obs["donor"].astype(str))
    keys = [obs["donor"], obs[contrast[0]]]
    counts = cells.to_df().astype(int).groupby(keys, observed=True).sum().reset_index(drop=True)
    sheet = obs.groupby(keys, observed=True).head(1).sort_values(["donor", contrast[0]])
    counts.index = sheet.index
    block = {} if "donor" in design else {"block": "donor"}
    target = target or {"contrast": contrast}
    return mixrank.estimate_effects(counts.T, samples=sheet, design=design, scale="counts", **target, **block)


def assert_same(found, expected):
    assert found.comparison.replicates == "samples"
    assert expected.usable.sum() > 50
    for name in ("estimate", "se", "df"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-6, atol=1e-9)


def notes(effects):
    return " ".join(step.summary() for step in effects.comparison.steps)


@pytest.mark.parametrize(
    ("options", "design"),
    [
        (BY_DONOR, "~ condition"),
        ({"sample": "donor", "contrast": CONTRAST}, "~ condition"),
        (BY_DONOR | {"design": "~ condition"}, "~ condition"),
        (BY_DONOR | {"covariates": "sex"}, "~ sex + condition"),
        (BY_DONOR | {"batch": "sex"}, "~ sex + condition"),
        (
            {"sample": "donor", "contrast": CONTRAST, "design": "~ C(donor) + condition"},
            "~ donor + condition",
        ),
    ],
)
def test_the_donor_is_the_block_on_every_route_unless_it_is_a_term(options, design, cells):
    assert_same(mixrank.estimate_effects(cells, **options), summed(cells, design))


def test_a_number_that_is_tested_splits_a_donors_cells(cells):
    cells.obs["dose"] = 2.5 * (cells.obs["condition"] == "treated")
    slope = mixrank.estimate_effects(cells, sample="donor", design="~ dose", coef="dose")
    np.testing.assert_allclose(2.5 * slope.estimate, summed(cells, "~ condition").estimate, atol=1e-6)


@pytest.mark.parametrize(
    "target", [{"coef": "condition[T.untouched]"}, {"coef": "conditionuntouched"}, {"contrast": [0, 0, 1]}]
)
def test_a_coefficient_of_a_design(target, cells):
    found = mixrank.estimate_effects(cells, sample="donor", design="~ sex + condition", **target)
    assert_same(found, summed(cells, "~ sex + condition", target={"coef": "condition[T.untouched]"}))


def test_only_a_design_that_blocks_on_donors_may_split_them_further(cells):
    options = {"sample": "donor", "contrast": CONTRAST}
    found = mixrank.estimate_effects(cells, design="~ C(donor) + type + condition", **options)
    assert found.comparison.n_replicates == 36
    with pytest.raises(InputError, match="'type' varies"):
        mixrank.rank(cells, design="~ type + condition", **options)


def test_unpaired_donors_take_covariates(cells):
    cells = cells[(cells.obs["donor"] > 150) == (cells.obs["condition"] == "treated")]
    found = mixrank.estimate_effects(cells, **BY_DONOR, covariates="sex")
    assert_same(found, summed(cells, "~ sex + condition"))


def test_unpaired_donors_count_beside_paired_ones(cells):
    donor = cells.obs["donor"].rank(method="dense")
    cells = cells[(donor <= 2) | ((donor % 2 == 0) == (cells.obs["condition"] == "treated"))]
    found = mixrank.estimate_effects(cells, **BY_DONOR)
    assert_same(found, summed(cells, "~ condition"))
    assert found.comparison.n_replicates == 8


def test_a_group_against_the_rest_by_donor(cells):
    cells.obs["is_b"] = np.where(cells.obs["type"] == "B", "yes", "no")
    found = mixrank.estimate_effects(cells, "type", case="B", reference="rest", sample="donor")
    assert_same(found, summed(cells, "~ is_b", ("is_b", "yes", "no")))


def test_sums_of_few_cells_are_left_out_and_named(cells):
    thin = ((cells.obs["donor"] == 100) & (cells.obs["condition"] == "treated")).to_numpy()
    few = cells[~thin | (thin.cumsum() <= 4)]
    found = mixrank.estimate_effects(few, **BY_DONOR)
    assert_same(found, summed(cells[~thin], "~ condition"))
    assert "'100 / treated'" in notes(found)
    assert mixrank.estimate_effects(few, **BY_DONOR, min_cells=4).comparison.n_case == 6


def test_a_rare_cell_type_keeps_its_small_sums_unless_told_otherwise(cells):
    keys = ["donor", "condition", "type"]
    rare = cells[(cells.obs["type"] != "B") | (cells.obs.groupby(keys, observed=True).cumcount() < 4)]
    ranking = mixrank.rank_many(rare, **BY_DONOR, within="type")["B"]
    assert set(ranking.top(8).index) < {f"g{i}" for i in range(20, 30)}
    assert "kept those of 3 or more" in str(ranking)
    assert "B" in mixrank.rank_many(rare, **BY_DONOR, within="type", min_cells=10).skipped


def test_each_cell_type_in_one_call(cells):
    mixrank.tl.rank_genes(
        cells, "condition", reference="untouched", sample="donor", within="type", joint=False
    )
    assert cells.uns["mixrank"]["replicates"] == "samples"
    assert set(mixrank.get.top_genes(cells, n=8)["B"]) < {f"g{i}" for i in range(20, 30)}
    for kind in "ABC":
        alone = mixrank.rank(cells[cells.obs["type"] == kind], **BY_DONOR)
        pd.testing.assert_frame_equal(mixrank.get.ranking(cells, within=kind), alone.table, atol=1e-4)
    assert "treated vs untouched in B" in str(mixrank.get.result(cells, within="B"))


def test_a_cell_type_without_replicates_is_skipped(cells):
    cells = cells[(cells.obs["type"] != "C") | (cells.obs["donor"] == 100)].copy()
    with pytest.warns(mixrank.SetAsideWarning, match="Skipped 'C'.*no replication"):
        mixrank.tl.rank_genes(cells, "condition", reference="untouched", sample="donor", within="type")
    assert list(mixrank.get.top_genes(cells)) == ["A", "B"]
    with pytest.raises(InputError, match=r"'C' was skipped.*no replication"):
        mixrank.get.result(cells, within="C")


def test_a_design_and_contrasts_in_rank_genes(cells):
    options = {"sample": "donor", "within": "type", "design": "~ sex + condition"}
    asked = [{"groupby": "condition", "reference": "untouched"}, {"contrasts": {"treated": CONTRAST}}]
    tables = [mixrank.get.ranking(mixrank.tl.rank_genes(cells, **options, **one, copy=True)) for one in asked]
    pd.testing.assert_frame_equal(*(table[["group", "within", "effect"]] for table in tables))
    mixrank.tl.rank_genes(cells, **options, coef="condition[T.untouched]")
    np.testing.assert_allclose(mixrank.get.ranking(cells)["effect"], -tables[0]["effect"], atol=1e-5)


def donors(rng, n_cells, n_genes=1500):
    """Shallow cells of 8 donors, in which the more abundant genes come in bursts."""
    donor = rng.integers(8, size=n_cells)
    rates = rng.lognormal(-3, 1.8, n_genes)
    shape = np.where((rates > 0.2) & (rng.random(n_genes) < 0.3), 0.02, 5)
    rates = (
        rates * rng.lognormal(0, 0.1, (8, n_genes))[donor] * rng.gamma(shape, 1 / shape, (n_cells, n_genes))
    )
    return donor, rates


def from_rates(rng, rates, **obs):
    return ad.AnnData(sparse.csr_matrix(rng.poisson(rates)), pd.DataFrame(obs).rename(index=str))


def test_a_random_group_from_three_donors_has_no_markers():
    rng = np.random.default_rng(0)
    donor, rates = donors(rng, 2000)
    adata, found = from_rates(rng, rates, donor=donor), []
    for _ in range(8):
        chosen = np.isin(np.arange(2000), rng.choice(np.flatnonzero(donor < 3), 70, replace=False))
        ranking = mixrank.rank(adata, chosen, case=True, reference="rest", sample="donor")
        found.append((ranking.table["svalue"] < 0.05).sum())
    assert np.mean(found) < 1


def test_cell_types_with_few_reads_are_ranked():
    rng = np.random.default_rng(0)
    donor, rates = donors(rng, 800)
    treated, kind = rng.integers(2, size=(2, 800))
    changed = np.flatnonzero((rates.mean(axis=0) > 0.1) & (rates.max(axis=0) < 8 * rates.mean(axis=0)))[:30]
    rates[np.ix_(treated == 1, changed)] *= 6
    adata = from_rates(rng, rates / 3, donor=donor, treated=treated, kind=kind)
    rankings = mixrank.rank_many(adata, "treated", reference=0, sample="donor", within="kind")
    assert list(rankings) == ["0", "1"]
    for ranking in rankings.values():
        assert ranking.confident().index.astype(int).isin(changed).sum() > 24


def test_logs_are_never_summed(logged, cells):
    with pytest.raises(InputError, match='Pass `layer="counts"`'):
        mixrank.rank(logged, **BY_DONOR)
    assert_same(mixrank.estimate_effects(logged, **BY_DONOR, layer="counts"), summed(cells, "~ condition"))
    logged.raw = cells
    del logged.layers["counts"]
    with pytest.raises(InputError, match="Pass `use_raw=True`"):
        mixrank.rank(logged, **BY_DONOR)
    with pytest.raises(InputError, match="raw counts"):
        mixrank.rank(logged, **BY_DONOR, scale="log")


def test_counts_with_fractions_must_be_declared(cells):
    cells.X.data[-1] += 0.5
    with pytest.raises(InputError, match='scale="counts"'):
        mixrank.rank(cells, **BY_DONOR)
    assert mixrank.estimate_effects(cells, **BY_DONOR, scale="counts").usable.sum() > 50


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": "type"}, "'type' varies among the cells of one donor"),
        ({"covariates": "age"}, "no column 'age'"),
        ({"sample": "condition"}, "holds the groups"),
        ({"sample": "library"}, "no replication"),
        ({"sample": "run", "covariates": "library"}, "confounded"),
        ({"min_cells": 1000}, "min_cells"),
        ({"min_cells": "ten"}, "whole number"),
        ({"replicates": "cells"}, "Leave out"),
        ({"design": np.ones((900, 1))}, "formula"),
    ],
)
def test_bad_pseudobulk_names_the_cause(options, message, cells):
    cells.obs["library"] = "pool " + cells.obs["condition"]
    cells.obs["run"] = cells.obs["donor"].astype(str) + cells.obs["condition"]
    with pytest.raises(InputError, match=message):
        mixrank.rank(cells, **BY_DONOR | options)


@pytest.fixture(params=["logs", "counts"])
def bulk(request):
    rng = np.random.default_rng(2)
    values = rng.normal(rng.uniform(4, 10, 200), 0.4, (12, 200))
    values[:6, :10] += 2
    if request.param == "counts":
        values = rng.poisson(2**values)
    else:
        values[rng.random(values.shape) < 0.05] = np.nan
    obs = pd.DataFrame(
        {
            "condition": np.repeat(["treated", "untouched"], 6),
            "batch": list("xyz") * 4,
            "age": rng.normal(50, 9, 12),
        },
        index=[f"s{i}" for i in range(12)],
    )
    return ad.AnnData(values, obs, pd.DataFrame(index=[f"g{i}" for i in range(200)]))


@pytest.mark.parametrize(
    "options",
    [
        {"group": "condition", "reference": "untouched"},
        {"group": "condition", "reference": "untouched", "covariates": ["batch", "age"]},
        {"design": "~ batch + condition", "contrast": CONTRAST},
        {"design": "~ condition + age", "coef": "age"},
    ],
)
def test_bulk_rows_are_fitted_as_a_matrix_is(options, bulk):
    expected = mixrank.estimate_effects(bulk.to_df().T, samples=bulk.obs, **options)
    assert_same(mixrank.estimate_effects(bulk, **options), expected)
    bulk.X = sparse.csc_matrix(bulk.X)
    assert_same(mixrank.estimate_effects(bulk, **options), expected)


def test_rank_genes_serves_bulk_too(bulk):
    mixrank.tl.rank_genes(bulk, "condition")
    assert bulk.uns["mixrank"]["replicates"] == "samples"
    assert "6 against 6 samples" in str(mixrank.get.result(bulk, "treated"))
    assert set(mixrank.get.top_genes(bulk, n=10)["treated"]) == {f"g{i}" for i in range(10)}
    mixrank.tl.rank_genes(bulk, "condition", reference="untouched", within="batch", joint=False)
    alone = mixrank.rank(bulk[bulk.obs["batch"] == "y"], "condition", reference="untouched")
    pd.testing.assert_frame_equal(mixrank.get.ranking(bulk, within="y"), alone.table, atol=1e-4)


@pytest.mark.parametrize("bulk", ["logs"], indirect=True)
def test_natural_logs_of_bulk_samples_become_log2(bulk):
    expected = mixrank.estimate_effects(bulk, contrast=CONTRAST)
    bulk.X, bulk.uns["log1p"] = bulk.X * np.log(2), {}
    found = mixrank.estimate_effects(bulk, contrast=CONTRAST)
    assert_same(found, expected)
    assert found.comparison.units == "log2 fold change"


@pytest.mark.parametrize("bulk", ["counts"], indirect=True)
def test_lanes_of_bulk_samples_are_summed_however_few(bulk):
    bulk.obs["donor"] = np.arange(12) // 2
    assert_same(mixrank.estimate_effects(bulk, **BY_DONOR), summed(bulk, "~ condition"))


@pytest.mark.parametrize(
    ("n_rows", "kind", "zeros", "expected"),
    [
        (10, "deep", 0.6, "samples"),
        (300, "deep", 0.3, "samples"),
        (2500, "deep", 0.3, "samples"),
        (300, "deep", 0.6, None),
        (300, "deep", 0.8, "cells"),
        (20, "shallow", 0, "cells"),
        (20, "antibodies", 0, "samples"),
        (300, "antibodies", 0.05, None),
        (2500, "antibodies", 0.05, None),
        (20, "logs", 0, "samples"),
        (20, "logs", 0.8, None),
        (300, "logs", 0.3, "samples"),
        (300, "logs", 0.7, "cells"),
        (2500, "logs", 0, None),
        (79, "scaled", 0, "samples"),
        (300, "scaled", 0.9, "cells"),
    ],
)
def test_the_values_alone_tell_cells_from_samples_or_the_caller_is_asked(n_rows, kind, zeros, expected):
    rng = np.random.default_rng(3)
    size = (n_rows, 60)
    rates = {"deep": np.geomspace(20, 50_000, 60), "antibodies": np.geomspace(2, 500, 60)}.get(kind, 2)
    values = rng.uniform(1, 6, size) if kind in ("logs", "scaled") else rng.poisson(rates, size)
    values = values * (rng.random(size) >= zeros)
    obs = pd.DataFrame({"treated": np.arange(n_rows) % 2 == 1}, index=np.arange(n_rows).astype(str))
    adata = ad.AnnData(stats.zscore(values) if kind == "scaled" else values, obs, uns={"neighbors": {}})
    if expected is None:
        with pytest.raises(InputError, match=r"do not show.*replicates="):
            mixrank.estimate_effects(adata, "treated")
    else:
        assert mixrank.estimate_effects(adata, "treated").comparison.replicates == expected
    for stated in ("cells", "samples"):
        assert mixrank.estimate_effects(adata, "treated", replicates=stated).comparison.replicates == stated


@pytest.mark.parametrize(("mean", "expected"), [(3, "cells"), (3000, "samples")])
def test_logs_and_scaled_values_are_judged_by_the_counts_behind_them(mean, expected):
    rng = np.random.default_rng(0)
    counts = rng.poisson(mean * rng.lognormal(0, 1, 100), (300, 100))
    obs = pd.DataFrame({"treated": np.arange(300) % 2 == 1}).rename(index=str)
    logs = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))
    for adata in (
        ad.AnnData(logs, obs, uns={"log1p": {}}),
        ad.AnnData(stats.zscore(logs), obs, layers={"counts": counts}),
    ):
        assert mixrank.estimate_effects(adata, "treated").comparison.replicates == expected


@pytest.mark.parametrize("bulk", ["logs"], indirect=True)
def test_scaled_bulk_samples_stay_in_sd_units(bulk):
    bulk.uns["log1p"], bulk.var["std"] = {}, np.nanstd(bulk.X, axis=0)
    bulk.X = (bulk.X - np.nanmean(bulk.X, axis=0)) / bulk.var["std"].to_numpy()
    for adata in (bulk, bulk[3:9]):
        effects = mixrank.estimate_effects(adata, contrast=CONTRAST)
        means = adata.to_df().groupby(adata.obs["condition"]).mean()
        np.testing.assert_allclose(effects.estimate, means.loc["treated"] - means.loc["untouched"])
        assert "SD units" in effects.comparison.units
