"""Write the files of test_current.py. Run it once for a new format, under new names: old files stay."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import mixrank

HERE = Path(__file__).parent

rng = np.random.default_rng(0)
obs = pd.DataFrame({"dose": ["none", "low", "high"] * 4, "subject": np.repeat(list("ABCD"), 3)})
effects = np.outer(np.tile([0, 0.5, 1], 4), np.r_[rng.normal(0, 3, 40), np.zeros(110)])
counts = rng.poisson(np.exp2(rng.normal(6, 1, 150) + effects + rng.normal(0, 0.3, effects.shape)))
counts[:, -1] = 0
adata = ad.AnnData(counts, obs.rename(index=str))
mixrank.tl.rank_genes(adata, "dose", reference="none", block="subject", replicates="samples", k=10)

table = mixrank.get.rankings(adata).table
adata.uns["expected"] = {name: table[name].to_numpy() for name in ("effect", "se", "pm", "pm_sd", "lfsr")}
adata.X = None
adata.write_h5ad(HERE / "format_2.h5ad", compression="gzip")
