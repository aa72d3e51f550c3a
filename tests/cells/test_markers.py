"""Cells as replicates."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import mixrank
from mixrank import InputError, SetAsideWarning

B_VS_A = {"group": "type", "case": "B", "reference": "A"}


def oracle(first, second):
    """Difference and standard error of one gene, from scipy's two t-tests."""
    first, second = first[~np.isnan(first)], second[~np.isnan(second)]
    difference = first.mean() - second.mean()
    errors = [difference / stats.ttest_ind(first, second, equal_var=same).statistic for same in (True, False)]
    return difference, max(*errors, abs(difference) * np.hypot(1 / len(first), 1 / len(second)))


def assert_matches_oracle(effects, logs, case, reference, rtol=1e-9):
    expected = np.array([oracle(gene[case], gene[reference]) for gene in logs.T])
    np.testing.assert_allclose(np.c_[effects.estimate, effects.se], expected / np.log(2), rtol=rtol)


@pytest.mark.parametrize("reference", ["A", "rest"])
@pytest.mark.parametrize("layer", [None, "counts"])
def test_effects_are_differences_of_mean_logs_in_log2(reference, layer, logged):
    labels = logged.obs["type"].to_numpy()
    effects = mixrank.estimate_effects(logged, "type", case="B", reference=reference, layer=layer)
    others = labels != "B" if reference == "rest" else labels == "A"
    assert_matches_oracle(effects, logged.X.toarray(), labels == "B", others)
    assert (effects.comparison.n_case, effects.comparison.n_reference) == (300, others.sum())


def test_the_summary_names_the_counts_and_the_replicates(cells):
    text = str(mixrank.rank(cells, **B_VS_A))
    assert "300 against 300 cells" in text
    assert "counts per 10,000" in text
    assert "`sample=`" in text


@pytest.mark.parametrize(
    ("uns", "base"),
    [({"log1p": {}}, np.e), ({}, np.e), ({"log1p": {"base": 2}}, 2), ({"log1p": {"base": 10}}, 10)],
)
def test_logs_of_any_base_give_log2_effects(uns, base, logged, cells):
    logged.X, logged.uns = logged.X / np.log(base), uns
    found, expected = (mixrank.estimate_effects(adata, **B_VS_A) for adata in (logged, cells))
    np.testing.assert_allclose(found.estimate, expected.estimate)


@pytest.mark.parametrize("subset", [slice(None), slice(500)])
def test_scaled_data_is_in_sd_units(subset, logged):
    logged.X = stats.zscore(logged.X.toarray())
    adata = logged[subset]
    effects = mixrank.estimate_effects(adata, **B_VS_A)
    means = adata.to_df().groupby(adata.obs["type"], observed=True).mean()
    np.testing.assert_allclose(effects.estimate, means.loc["B"] - means.loc["A"])
    assert effects.comparison.units == "SD units"


def test_values_too_large_to_be_logs_ask_for_a_scale(logged, cells):
    logged.X = logged.X.expm1()
    with pytest.raises(InputError, match="scale="):
        mixrank.rank(logged, **B_VS_A)
    found = mixrank.estimate_effects(logged, **B_VS_A, scale="linear")
    np.testing.assert_allclose(found.estimate, mixrank.estimate_effects(cells, **B_VS_A).estimate)


@pytest.mark.parametrize("total", [1, 40])
def test_small_normalised_values_are_not_taken_for_logs(total, cells):
    expected = mixrank.estimate_effects(cells, **B_VS_A)
    counts = cells.X.toarray()
    cells.X = sparse.csr_matrix(counts / (counts.sum(axis=1, keepdims=True) / total))
    with pytest.raises(InputError, match=f'add up to {total}, .*scale="linear"'):
        mixrank.rank(cells, **B_VS_A)
    found = mixrank.estimate_effects(cells, **B_VS_A, scale="linear")
    np.testing.assert_allclose(found.estimate, expected.estimate, atol=1e-6)


def assert_plain_difference(effects, values, labels):
    assert effects.comparison.replicates == "cells"
    np.testing.assert_allclose(
        effects.estimate, values[labels == "B"].mean(0) - values[labels == "A"].mean(0)
    )


def test_data_scaled_without_centring_and_clipped_is_in_sd_units(logged):
    values = logged.X.toarray()
    values /= values.std(axis=0, ddof=1)
    logged.X = values = values.clip(max=np.quantile(values.max(axis=0), 0.2))
    effects = mixrank.estimate_effects(logged, **B_VS_A)
    assert_plain_difference(effects, values, logged.obs["type"])
    assert effects.comparison.units == "SD units"


@pytest.mark.parametrize("where", ["X", "layer", "file"])
def test_pearson_residuals_are_cells_in_their_own_units(where, cells, logged, tmp_path):
    import scanpy as sc

    sc.experimental.pp.normalize_pearson_residuals(cells, clip=1)  # Unclipped, these have unit variance.
    logged.layers["residuals"] = cells.X = cells.X.astype(float)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    data = {"X": cells, "layer": logged, "file": tmp_path / "cells.h5ad"}[where]
    effects = mixrank.estimate_effects(data, **B_VS_A, layer="residuals" if where == "layer" else None)
    assert_plain_difference(effects, cells.X, cells.obs["type"])
    assert "units of the matrix" in effects.comparison.units


def test_logs_corrected_in_place_are_still_converted(logged):
    expected = mixrank.estimate_effects(logged, **B_VS_A)
    logged.X = logged.X.toarray() - logged.X.toarray().mean(axis=0)
    np.testing.assert_allclose(mixrank.estimate_effects(logged, **B_VS_A).estimate, expected.estimate)


def test_the_whole_matrix_decides_the_scale(logged):
    logs, labels = logged.X.toarray(), logged.obs["type"].to_numpy()
    logs[labels == "A"] = logs[labels == "A"].round()
    logged.X = logs
    assert_matches_oracle(mixrank.estimate_effects(logged, **B_VS_A), logs, labels == "B", labels == "A")


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_missing_values_and_a_tiny_spread_around_a_large_mean(container, logged):
    logs, labels = logged.X.toarray(), logged.obs["type"].to_numpy()
    rng = np.random.default_rng(0)
    logs[:, 3] = 10 + 1e-7 * rng.normal(size=900)
    logs[:, 5:9][rng.random((900, 4)) < 0.3] = np.nan
    logged.X = container(logs)
    effects = mixrank.estimate_effects(logged, "type", case="B", reference="rest")
    assert_matches_oracle(effects, logs, labels == "B", labels != "B", rtol=1e-4)
    np.testing.assert_array_equal(effects.df, (~np.isnan(logs)).sum(axis=0) - 2)


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_unusable_genes_keep_their_rows_and_degenerate_ones_do_not_lead(container, logged):
    logs, in_b = logged.X.toarray(), (logged.obs["type"] == "B").to_numpy()
    logs[:, 40], logs[:, 41], logs[in_b, 42], logs[0, 43] = 0, 1.1, np.nan, np.inf
    logs[:, 44] = np.where(in_b, 1.2, 1.1)
    logs[:, 45] = np.where(in_b, 0, np.arange(900) % 50 == 0)
    logged.X = container(logs)
    with pytest.warns(SetAsideWarning, match="4 of 150") as caught:
        ranking = mixrank.rank(logged, "type", case="B", reference="rest")
    assert len(caught) == 1
    assert list(ranking.effects.set_aside[40:44]) == [
        "not expressed",
        "constant",
        "too few values",
        "infinite values",
    ]
    assert ranking.table.iloc[40:44].isna().all(axis=None)
    assert np.isfinite(ranking.table.iloc[44:46]).all(axis=None)
    assert (ranking.table["rank"].iloc[44:46] > 15).all()


def test_empty_cells_and_missing_counts_spoil_no_gene(cells):
    counts = cells.X.toarray()
    counts[:5], counts[7, 3] = 0, np.nan
    cells.X = sparse.csr_matrix(counts)
    assert mixrank.estimate_effects(cells, "type", case="B", reference="rest").usable.all()


@pytest.mark.filterwarnings("ignore::mixrank.SetAsideWarning")
def test_random_groups_of_any_size_have_no_confident_markers():
    """Most genes are rare here, as in real cells: either t-test alone would call hundreds."""
    rng = np.random.default_rng(0)
    labels = np.repeat(["2", "3", "10", "50", "many"], [2, 3, 10, 50, 1435])
    counts = sparse.csr_matrix(rng.poisson(rng.lognormal(-4, 1.7, 2000), (1500, 2000)))
    adata = ad.AnnData(counts, pd.DataFrame({"size": labels}, index=np.arange(1500).astype(str)))
    mixrank.tl.rank_genes(adata, "size", direction="both")
    assert mixrank.get.ranking(adata)["svalue"].min() > 0.05
    assert "No clear signal" in str(mixrank.get.result(adata, 10))


def test_swapping_the_groups_negates_the_effects(cells):
    forth, back = (mixrank.rank(cells, "type", case=a, reference=b).table for a, b in ("AB", "BA"))
    np.testing.assert_allclose(forth[["effect", "pm"]], -back[["effect", "pm"]], atol=1e-6)
    np.testing.assert_allclose(forth[["se", "lfsr", "rank"]], back[["se", "lfsr", "rank"]], atol=1e-6)


def test_integer_and_missing_labels(cells):
    cells.obs["cluster"] = cells.obs["type"].cat.codes.add(2).mask(np.arange(900) < 30)
    with pytest.warns(SetAsideWarning, match="30 of 900 cells"):
        found = mixrank.estimate_effects(cells, "cluster", case="3", reference="rest")
    expected = mixrank.estimate_effects(cells[30:], "type", case="B", reference="rest")
    np.testing.assert_allclose(found.estimate, expected.estimate)
    assert any("30 of 900" in note for note in found.comparison.notes)


def test_labels_may_be_passed_themselves_and_are_joined_by_name(cells):
    expected = mixrank.estimate_effects(cells, **B_VS_A).estimate
    for labels in (list(cells.obs["type"]), cells.obs["type"].iloc[::-1]):
        np.testing.assert_array_equal(
            mixrank.estimate_effects(cells, labels, case="B", reference="A").estimate, expected
        )
    with pytest.raises(InputError, match="no label for 'c0'"):
        mixrank.rank(cells, cells.obs["type"].iloc[1:], case="B", reference="A")


def test_raw_is_used_only_when_asked_for(logged):
    expected = mixrank.estimate_effects(logged, **B_VS_A).estimate
    logged.raw = ad.AnnData(2 * logged.X, logged.obs, logged.var)
    np.testing.assert_allclose(mixrank.estimate_effects(logged, **B_VS_A).estimate, expected)
    np.testing.assert_allclose(
        mixrank.estimate_effects(logged, **B_VS_A, use_raw=True).estimate, 2 * expected
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say what to compare"),
        ({"group": "condition"}, "reference="),
        ({"group": "kind"}, "no column 'kind'.*'type'"),
        ({"group": ["A", "B"]}, "one label for each"),
        ({"group": "type", "reference": "rest"}, "case="),
        (B_VS_A | {"layer": "spliced"}, "no layer 'spliced'.*'counts'"),
        (B_VS_A | {"use_raw": True}, "no .raw"),
        (B_VS_A | {"use_raw": True, "layer": "counts"}, "one of them"),
        (B_VS_A | {"covariates": "sex"}, "sample="),
        (B_VS_A | {"design": "~ sex + type"}, "sample="),
        (B_VS_A | {"min_cells": 3}, "sample="),
        (B_VS_A | {"replicates": "donors"}, "must be"),
        (B_VS_A | {"scale": "tpm"}, "must be"),
    ],
)
def test_bad_arguments_name_the_remedy(options, message, logged):
    with pytest.raises(InputError, match=message):
        mixrank.rank(logged, **options)


def test_too_few_genes_and_too_many_groups(cells, monkeypatch):
    with pytest.raises(InputError, match="Pass all genes"):
        mixrank.tl.rank_genes(cells[:, :5].copy(), "type")
    monkeypatch.setattr("mixrank.readers.cells.groups.MAX_GROUP_VALUES", 10_000)
    with pytest.raises(InputError, match="900 groups"):
        mixrank.tl.rank_genes(cells, cells.obs_names)
