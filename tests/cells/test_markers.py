"""Cells as replicates."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import mixrank
from mixrank import InputError, SetAsideWarning

B_VS_A = {"group": "type", "case": "B", "reference": "A"}


def assert_same(found, expected, atol=1e-6):
    assert expected.usable.sum() > 50
    for name in ("estimate", "se", "df", "mean", "detected"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-5, atol=atol)


def assert_matches_t_tests(effects, values, case, reference, rtol=1e-8):
    expected = []
    for gene in values.T:
        first, second = (x[~np.isnan(x)] for x in (gene[case], gene[reference]))
        gap = first.mean() - second.mean()
        errors = [gap / stats.ttest_ind(first, second, equal_var=same).statistic for same in (True, False)]
        expected.append((gap, max(*errors, abs(gap) * np.hypot(1 / len(first), 1 / len(second)))))
    np.testing.assert_allclose(np.c_[effects.estimate, effects.se], expected, rtol=rtol)


def test_the_summary_names_the_counts_and_the_replicates(cells):
    text = str(mixrank.rank(cells, **B_VS_A))
    assert "300 against 300 cells" in text
    assert "log2 fold change" in text
    assert "`sample=`" in text


@pytest.mark.parametrize(
    ("uns", "base"),
    [({"log1p": {}}, np.e), ({}, np.e), ({"log1p": {"base": 2}}, 2), ({"log1p": {"base": 10}}, 10)],
)
def test_logs_of_any_base_give_log2_effects(uns, base, logged, cells):
    logged.X, logged.uns = logged.X / np.log(base), uns
    found, expected = (mixrank.estimate_effects(adata, **B_VS_A) for adata in (logged, cells))
    assert_same(found, expected)


@pytest.mark.parametrize("base", [np.e, 2, 10])
def test_the_record_of_x_says_nothing_about_a_layer(base, logged, cells):
    logged.layers["logs"], logged.uns["log1p"] = logged.X / np.log(base), {"base": 3}
    assert_same(
        *(mixrank.estimate_effects(x, **B_VS_A, layer=y) for x, y in [(logged, "logs"), (cells, None)])
    )
    logged.layers["logs"].data *= np.random.default_rng(0).uniform(0.8, 1.2, logged.X.nnz)
    assert "natural logs were assumed" in str(mixrank.rank(logged, **B_VS_A, layer="logs"))


def test_logs_keep_their_normalisation_when_genes_are_dropped(logged):
    whole = mixrank.estimate_effects(logged, **B_VS_A, normalize=False)
    part = mixrank.estimate_effects(logged[:, 20:], **B_VS_A, normalize=False)
    np.testing.assert_allclose(part.estimate, whole.estimate[20:], atol=1e-6)


def test_a_container_from_r_may_bring_its_own_name_and_base(logged):
    logged.X, logged.uns = logged.X.toarray() - 1, {"mixrank_origin": {"name": "the assay", "base": 2}}
    text = str(mixrank.rank(logged, **B_VS_A))
    assert "log values of the assay" in text
    assert "logs to base 2 were assumed" in text


def test_a_stated_scale_wins_over_a_column_of_var(logged):
    logged.X, logged.var["std"] = logged.X.toarray() - 4, 1.0
    assert mixrank.estimate_effects(logged, **B_VS_A, replicates="cells").comparison.units == "SD units"
    stated = mixrank.estimate_effects(logged, **B_VS_A, replicates="cells", scale="log")
    assert stated.comparison.units == "difference of mean log2 expression"
    with pytest.raises(InputError, match="cannot be negative"):
        mixrank.rank(logged, **B_VS_A, replicates="cells", scale="linear")


@pytest.mark.parametrize("subset", [slice(None), slice(600)])
def test_scaled_data_is_in_sd_units(subset, logged):
    logged.X = stats.zscore(logged.X.toarray())
    adata = logged[subset]
    if subset.stop:  # A subset is no longer at unit variance, but has scanpy's column.
        adata = adata.copy()
        adata.var["std"] = 1.0
    effects = mixrank.estimate_effects(adata, **B_VS_A)
    means = adata.to_df().groupby(adata.obs["type"], observed=True).mean()
    np.testing.assert_allclose(effects.estimate, means.loc["B"] - means.loc["A"])
    assert effects.comparison.units == "SD units"


def test_values_too_large_to_be_logs_ask_for_a_scale(logged, cells):
    logged.X = logged.X.expm1()
    with pytest.raises(InputError, match="scale="):
        mixrank.rank(logged, **B_VS_A)
    found = mixrank.estimate_effects(logged, **B_VS_A, scale="linear")
    assert_same(found, mixrank.estimate_effects(cells, **B_VS_A))


@pytest.mark.parametrize("total", [1, 40])
def test_small_normalised_values_are_not_taken_for_logs(total, cells):
    expected = mixrank.estimate_effects(cells, **B_VS_A)
    counts = cells.X.toarray()
    cells.X = sparse.csr_matrix(counts / (counts.sum(axis=1, keepdims=True) / total))
    with pytest.raises(InputError, match=r'not logged.*scale="linear"'):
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
    logs, labels = logged.X.toarray(), logged.obs["type"].to_numpy()
    logged.X = logs - logs.mean(axis=0)
    effects = mixrank.estimate_effects(logged, **B_VS_A)
    assert_matches_t_tests(effects, logs / np.log(2), labels == "B", labels == "A")


def test_the_whole_matrix_decides_the_scale(logged):
    logs, labels = logged.X.toarray(), logged.obs["type"].to_numpy()
    logs[labels == "A"] = logs[labels == "A"].round()
    logged.X = logs
    assert_same(*(mixrank.estimate_effects(logged, **B_VS_A, scale=scale) for scale in (None, "log")))


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_a_missing_value_leaves_its_cell_out_for_that_gene(container, logged):
    logs, labels = logged.X.toarray(), logged.obs["type"].to_numpy()
    known = np.random.default_rng(0).random(900) > 0.3
    options = {"group": "type", "case": "B", "reference": "rest", "normalize": False}
    expected = mixrank.estimate_effects(logged[known], **options)
    logs[~known, 5:9] = np.nan
    logged.X = container(logs)
    found = mixrank.estimate_effects(logged, **options)
    np.testing.assert_allclose(
        np.c_[found.estimate, found.se][5:9], np.c_[expected.estimate, expected.se][5:9]
    )
    np.testing.assert_array_equal(found.df, (~np.isnan(logs)).sum(axis=0) - 2)

    logged.X, logged.uns = container(logs - 3), {}
    found = mixrank.estimate_effects(logged, **options, replicates="cells")
    assert_matches_t_tests(found, logs, labels == "B", labels != "B")


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_unusable_genes_keep_their_rows_and_degenerate_ones_do_not_lead(container, logged):
    logs, in_b = logged.X.toarray(), (logged.obs["type"] == "B").to_numpy()
    logs[:, 40], logs[in_b, 41], logs[0, 42] = 0, np.nan, np.inf
    logs[:, 43] = np.where(in_b, 0, 5 * (np.arange(900) % 300 == 1))
    logged.X = container(logs)
    with pytest.warns(SetAsideWarning, match="3 of 150") as caught:
        ranking = mixrank.rank(logged, "type", case="B", reference="rest", direction="both")
    assert len(caught) == 1
    assert list(ranking.table["set_aside"][40:44]) == [
        "not expressed",
        "too few values",
        "infinite values",
        "",
    ]
    assert ranking.table["rank"].iloc[40:43].isna().all()
    assert ranking.table["rank"].iloc[43] > 15


def test_a_constant_gene_of_residuals_is_set_aside(logged):
    values = stats.zscore(logged.X.toarray())
    values[:, 3] = 1.1
    logged.X = values
    assert mixrank.estimate_effects(logged, **B_VS_A).count_set_aside() == {"constant": 1}


def test_empty_cells_and_missing_counts_spoil_no_gene(cells):
    counts = cells.X.toarray()
    counts[:5], counts[7, 3] = 0, np.nan
    cells.X = sparse.csr_matrix(counts)
    assert mixrank.estimate_effects(cells, "type", case="B", reference="rest").usable.all()


@pytest.mark.filterwarnings("ignore::mixrank.SetAsideWarning")
def test_random_groups_of_any_size_seldom_have_a_confident_marker():
    """Most genes are rare here, as in real cells: either t-test alone would call hundreds."""
    rng, calls = np.random.default_rng(0), []
    labels = np.repeat(["2", "3", "10", "50", "many"], [2, 3, 10, 50, 1435])
    obs = pd.DataFrame({"size": labels}, index=np.arange(1500).astype(str))
    for _ in range(5):
        adata = ad.AnnData(sparse.csr_matrix(rng.poisson(rng.lognormal(-4, 1.7, 2000), (1500, 2000))), obs)
        calls += list((mixrank.rank_many(adata, "size", direction="both").wide("svalue") < 0.05).sum())
    assert np.mean(calls) < 0.3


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
    assert any("30 of 900" in step.summary() for step in found.comparison.steps)


def test_labels_may_be_passed_themselves_and_are_joined_by_name(cells):
    expected = mixrank.estimate_effects(cells, **B_VS_A).estimate
    for labels in (list(cells.obs["type"]), cells.obs["type"].iloc[::-1]):
        np.testing.assert_array_equal(
            mixrank.estimate_effects(cells, labels, case="B", reference="A").estimate, expected
        )
    with pytest.raises(InputError, match="no label for 'c0'"):
        mixrank.rank(cells, cells.obs["type"].iloc[1:], case="B", reference="A")


def test_raw_is_used_only_when_asked_for(logged):
    expected = mixrank.estimate_effects(logged, **B_VS_A)
    logged.raw = ad.AnnData(logged.X[:, ::-1], logged.obs, logged.var)
    assert_same(mixrank.estimate_effects(logged, **B_VS_A), expected)
    found = mixrank.estimate_effects(logged, **B_VS_A, use_raw=True)
    np.testing.assert_allclose(found.estimate, expected.estimate[::-1])


def test_the_table_has_the_columns_of_var_and_can_take_its_symbols(cells):
    cells.var["symbol"] = [None, *(f"S{i}" for i in range(1, 150))]
    assert mixrank.rank(cells, **B_VS_A).table["symbol"].equals(cells.var["symbol"])
    lazy = mixrank.rank(cells, **B_VS_A)
    cells.var.iloc[5, 0] = "changed later"
    assert lazy.table["symbol"].iloc[5] == "S5"
    table = mixrank.rank(cells, **B_VS_A, gene_symbols="symbol").table
    assert list(table.index[:2]) == ["g0", "S1"]
    assert list(table["var_name"]) == list(cells.var_names)


def test_up_is_the_default_against_the_rest(cells):
    assert mixrank.rank(cells, "type", case="B", reference="rest").direction == "up"
    assert mixrank.rank(cells, "type", case="B", reference="rest", sample="donor").direction == "up"
    assert mixrank.rank_many(cells, "type")["B"].direction == "up"
    assert mixrank.rank(cells, **B_VS_A).direction == "both"


def test_no_message_offers_x_as_a_layer(logged, monkeypatch):
    """From version 0.14, anndata lists X among the layers."""
    if None not in list(logged.layers):
        layers = {None: logged.X, "counts": logged.layers["counts"]}
        monkeypatch.setattr(ad.AnnData, "layers", property(lambda _: layers))
    for options in ({"layer": "spliced"}, {"sample": "donor"}):
        with pytest.raises(InputError, match="counts") as error:
            mixrank.rank(logged, **B_VS_A, **options)
        assert "None" not in str(error.value)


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
        (B_VS_A | {"block": "donor"}, "sample="),
        (B_VS_A | {"batch": "type"}, "holds the groups"),
        (B_VS_A | {"gene_symbols": "name"}, "var has no column 'name'"),
        (B_VS_A | {"se": "x"}, "does not apply"),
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
