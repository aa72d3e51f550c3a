import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mixrank.readers.cells import blocks


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    """Even a small matrix is read in many blocks."""
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 5_000)


@pytest.fixture
def cells():
    """UMI counts of 6 donors x 2 conditions x 3 cell types.

    g0 to g14 are markers, five for each type. Treatment raises g20 to g29 eightfold in type B alone.
    """
    rng = np.random.default_rng(1)
    n_cells, n_genes = 900, 150
    donor, treated, kind = rng.permutation(np.indices((6, 2, 3)).reshape(3, -1).repeat(25, axis=1), axis=1)
    rates = rng.lognormal(-1, 0.7, n_genes) * rng.lognormal(0, 0.3, (6, n_genes))[donor]
    rates[:, :15] *= np.where(np.arange(15) // 5 == kind[:, None], 12, 1)
    rates[(treated == 1) & (kind == 1), 20:30] *= 8
    obs = pd.DataFrame(
        {
            "type": pd.Categorical(np.array(["A", "B", "C"])[kind]),
            "condition": np.array(["untouched", "treated"])[treated],
            "donor": 7 * donor**2 + 100,
            "sex": np.array(["F", "M"])[donor % 2],
        },
        index=[f"c{i}" for i in range(n_cells)],
    )
    counts = sparse.csr_matrix(rng.poisson(rates * rng.lognormal(0, 0.3, (n_cells, 1))).astype(np.float32))
    return ad.AnnData(counts, obs, pd.DataFrame(index=[f"g{i}" for i in range(n_genes)]))


@pytest.fixture
def logged(cells):
    """The same cells after scanpy's usual steps, with the counts in a layer."""
    counts = cells.X.toarray().astype(float)
    logs = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))
    return ad.AnnData(
        sparse.csr_matrix(logs),
        cells.obs.copy(),
        cells.var.copy(),
        uns={"log1p": {"base": None}},
        layers={"counts": cells.X.copy()},
    )
