"""What users have stored must open in every later version. Add a case for a new format; edit none."""

import json
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import mixrank

NAN = np.nan
GENES = ["x", "y", "z"]
COLUMNS_1 = {
    "effect": [2.645, NAN, -0.481],
    "se": [1.247, NAN, 1.521],
    "pvalue": [0.101, NAN, 0.768],
    "pm": [1.214, NAN, -0.118],
    "pm_sd": [1.445, NAN, 0.885],
    "pm_low": [-0.561, NAN, -2.434],
    "pm_high": [4.37, NAN, 1.824],
    "ppde": [0.637, NAN, 0.386],
    "lfsr": [0.418, NAN, 0.774],
    "svalue": [0.418, NAN, 0.596],
    "rpm": [0.813, NAN, 0.457],
    "tpp": [0.393, NAN, 0.113],
    "top_prob": [0.562, NAN, 0.213],
    "rank_low": [1, NAN, 1],
    "rank_high": [2, NAN, 2],
    "rank": [1, NAN, 2],
    "input_estimate": [2.645, NAN, -0.481],
    "input_se": [1.247, NAN, 1.521],
    "input_df": [4, 4, 4],
    "input_mean": [1.563, 0, 1.683],
    "adjusted_estimate": [2.5, NAN, -0.4],
    "adjusted_se": [1.247, NAN, 1.521],
    "adjusted_df": [4, NAN, 4],
    "adjusted_coverage": [1, NAN, 1],
    "adjusted_mean": [1.563, NAN, 1.683],
    "input_set_aside": [0, 1, 0],
}
STATE_1 = """{
    "direction": "both", "by": "pm", "k": 1,
    "prior": {
        "format_version": 1, "weights": [0.5, 0.5], "means": [0.0, 0.0], "sds": [0.0, 2.0],
        "alphas": [0.0, 0.0], "noise_factors": [1.0, 1.0], "end_weights": null, "end_means": null,
        "model": "custom"
    },
    "comparison": {
        "label": "a/b vs c", "source": "log values of adata.X", "units": "log2 fold change",
        "case": "a/b", "reference": "c", "n_case": 3, "n_reference": 3, "n_replicates": 6,
        "replicates": "cells", "design": null, "notes": ["Cells are the replicates."]
    },
    "causes": ["", "not expressed"], "steps": [], "null_spread": 0.1
}"""
INDEX_1 = {"group": "a/b", "within": None, "columns": list(COLUMNS_1), "state": json.loads(STATE_1)}
RECORD_1 = {
    "format": "mixrank",
    "format_version": 1,
    "replicates": "cells",
    "params": {"groupby": "type", "reference": "c", "use_raw": False},
    "skipped": "",
    "n_genes": 3,
    "comparisons": json.dumps([INDEX_1]),
}


@pytest.mark.parametrize("slot", ["varm", "uns"])
def test_format_1_opens_whole(slot):
    stored = pd.DataFrame(COLUMNS_1, index=GENES, dtype=float)
    adata = ad.AnnData(var=pd.DataFrame(index=GENES if slot == "varm" else ["z"]))
    if slot == "varm":
        adata.uns["mixrank"], adata.varm["mixrank"] = RECORD_1, stored.to_numpy()
    else:
        adata.uns["mixrank"] = RECORD_1 | {"values": stored.to_numpy(), "genes": np.array(GENES, object)}

    ranking = mixrank.get.result(adata, "a/b")
    pd.testing.assert_frame_equal(ranking.table[stored.columns[:16]], stored.iloc[:, :16])
    assert ranking.effects.count_set_aside() == {"not expressed": 1}
    assert list(ranking.prior.sds) == [0, 2]
    assert "a/b vs c (3 against 3 cells)" in str(ranking)
    assert ranking.rerank(direction="down").top(1).index[0] == "z"


def test_a_file_of_version_0_1_opens_whole():
    """Two groups in two strata, and the tables that mixrank 0.1 gave of them."""
    adata = ad.read_h5ad(Path(__file__).with_name("format_1.h5ad"))
    expected = adata.uns["tables"].set_index("gene").rename_axis(None)
    found = mixrank.get.ranking(adata)
    assert list(mixrank.get.rankings(adata)) == ["a/b in F", "c in F", "a/b in M", "c in M"]
    pd.testing.assert_frame_equal(
        found[expected.columns], expected, check_dtype=False, check_categorical=False, check_index_type=False
    )
    assert "a/b vs rest in M" in str(mixrank.get.result(adata, "a/b", within="M"))
    part = mixrank.get.result(adata[:, 5:], "c", within="F")
    assert list(part.table["rank"]) == list(expected.query("group == 'c' and within == 'F'")["rank"][5:])
    assert "holds 19 of the 24 genes" in str(part)
    mixrank.get.to_scanpy(adata, within="F")
    assert adata.uns["rank_genes_groups"]["names"]["c"][0] == mixrank.get.top_genes(adata, within="F")["c"][0]


def test_the_layout_changes_only_with_the_version(cells):
    mixrank.tl.rank_genes(cells, "type")
    record = cells.uns["mixrank"]
    assert record["format_version"] == 2
    assert record.keys() == {*RECORD_1, "state", "arrays", "genes", "in_varm"}
    assert json.loads(record["comparisons"])[0] == {"name": "A", "group": "A", "within": None}
