"""The formats that version 0.2 stores. Add a case for a new format; edit none."""

from pathlib import Path

import anndata as ad
import numpy as np
from scipy.stats import norm

import mixrank

PRIOR_2 = """{"format_version": 2, "weights": [0.5, 0.5], "means": [0.0, 0.0], "sds": [0.0, 1.0],
"alphas": [0.0, 1.0], "peaks": [0.0, 3.0], "noise_factors": [1.5, 1.0],
"end_weights": null, "end_means": null, "model": "custom"}"""


def test_a_prior_of_format_2_keeps_its_meaning(tmp_path):
    (tmp_path / "prior.json").write_text(PRIOR_2)
    prior = mixrank.MixturePrior.load(tmp_path / "prior.json")

    # In units of the standard error: a null of variance 1.5, and N(3, 1) and N(-3, 1) under unit noise.
    z, peaks = 2.0, np.array([3, -3])
    pair = norm.pdf(z, peaks, np.sqrt(2)) / 2
    mean = pair @ ((z + peaks) / 2) / (pair.sum() + norm.pdf(z, 0, np.sqrt(1.5)))
    table = mixrank.rank(mixrank.Effects([z / 2], [1 / 2]), prior=prior).table
    np.testing.assert_allclose(table["pm"], mean / 2, rtol=1e-3)


def test_an_anndata_of_format_2_opens_whole():
    adata = ad.read_h5ad(Path(__file__).with_name("format_2.h5ad"))
    rankings = mixrank.get.rankings(adata)
    for name, expected in adata.uns["expected"].items():
        np.testing.assert_allclose(rankings.table[name], expected, rtol=1e-3, atol=1e-4)

    high = rankings["high"]
    assert (high.k, high.table["set_aside"].iloc[-1]) == (10, "too few counts")
    assert high.samples["group"].value_counts().to_dict() == {"none": 4, "low": 4, "high": 4}
    assert "high vs none" in str(high)
    assert (rankings.shared().head(10).index.astype(int) < 40).all()
