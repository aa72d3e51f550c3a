"""scanpy's own tools on what `get.to_scanpy` writes."""

import anndata as ad
import numpy as np
import pytest

from mixrank import InputError, MixrankWarning, get, tl

sc = pytest.importorskip("scanpy")


def test_scanpys_table_follows_the_ranking_also_from_a_file(logged, tmp_path):
    tl.rank_genes(logged, "type")
    get.to_scanpy(logged)
    logged.write_h5ad(tmp_path / "cells.h5ad")
    table = sc.get.rank_genes_groups_df(ad.read_h5ad(tmp_path / "cells.h5ad"), "B").set_index("names")
    expected = get.result(logged, "B").top(150)
    assert list(table.index) == list(expected.index)
    columns = {
        "logfoldchanges": "pm",
        "pvals_adj": "padj",
        "pct_nz_group": "pct_case",
        "pct_nz_reference": "pct_reference",
    }
    np.testing.assert_allclose(table[list(columns)], expected[list(columns.values())], atol=1e-6)


@pytest.mark.parametrize("reference", [None, "A"])
def test_scanpys_filter_and_plots(reference, logged):
    tl.rank_genes(logged, "type", reference=reference, direction="up")
    get.to_scanpy(logged)
    sc.tl.filter_rank_genes_groups(logged, min_fold_change=1.5, max_out_group_fraction=1)
    kept = sc.get.rank_genes_groups_df(logged, "B", key="rank_genes_groups_filtered")["names"].dropna()
    assert {f"g{i}" for i in range(5, 10)} <= set(kept) <= {f"g{i}" for i in [*range(5, 10), *range(20, 30)]}
    plot = sc.pl.rank_genes_groups_dotplot(
        logged[logged.obs["type"] != reference].copy(),
        n_genes=2,
        values_to_plot="logfoldchanges",
        dendrogram=False,
        return_fig=True,
    )
    assert plot.dot_color_df.loc["B", kept.iloc[0]] == pytest.approx(
        get.result(logged, "B").top(1)["pm"].item()
    )


def test_strata_become_scanpys_groups(cells):
    tl.rank_genes(cells, "condition", reference="untouched", sample="donor", within="type")
    get.to_scanpy(cells, n_genes=5)
    assert cells.uns["rank_genes_groups"]["params"]["groupby"] == "type"
    assert list(sc.get.rank_genes_groups_df(cells, "B")["names"]) == get.top_genes(cells)["B"]
    tl.rank_genes(cells, "type", within="sex")
    with pytest.raises(InputError, match="Choose one"):
        get.to_scanpy(cells)


def test_scanpys_own_lists_are_kept(logged):
    sc.tl.rank_genes_groups(logged, "type", method="t-test")
    theirs = logged.uns["rank_genes_groups"]
    tl.rank_genes(logged, "type")
    with pytest.warns(MixrankWarning, match="moved"):
        get.to_scanpy(logged)
    get.to_scanpy(logged)
    assert logged.uns["rank_genes_groups_t-test"] is theirs
    with pytest.raises(InputError, match="would be lost"):
        get.to_scanpy(logged, key_added="mixrank")
