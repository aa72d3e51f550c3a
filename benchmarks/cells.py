"""Single-cell inputs for speed.py, and a check of the standard error for cells."""

from __future__ import annotations

import warnings
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from scipy import sparse, stats

import mixrank

GROUPBY = "cell_type"
CONTROL = "control"
_CELLS_AT_ONCE = 10_000


def make_cells(
    seed: int, n_cells: int = 100_000, n_genes: int = 20_000, n_groups: int = 20, *, counts: bool = False
) -> ad.AnnData:
    """Float32 CSR data, log-normalised unless `counts`, with about 5% non-zero values."""
    rng = np.random.default_rng(seed)
    obs, rates = _population(rng, n_cells, n_genes, n_groups)
    blocks = [_draw(rng, rates, groups, counts=counts) for groups in _batches(obs)]
    uns = {} if counts else {"log1p": {"base": None}}
    return ad.AnnData(sparse.vstack(blocks, format="csr"), obs, _genes(n_genes), uns)


def make_screen(
    seed: int, n_perturbations: int = 500, n_cells: int = 100, n_genes: int = 8_000
) -> ad.AnnData:
    """Log-normalised cells of a CRISPR screen, with about 15% non-zero values and 2,000 control cells."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(range(n_perturbations + 1), [2_000] + [n_cells] * n_perturbations))
    labels = pd.Categorical.from_codes(groups, [CONTROL, *(f"guide {i}" for i in range(n_perturbations))])
    obs = pd.DataFrame({GROUPBY: labels}, index=np.arange(len(groups)).astype(str))
    shape = (n_perturbations + 1, n_genes)
    folds = np.where(rng.random(shape) < 0.01, rng.lognormal(0, 1, shape), 1)
    folds[0] = 1
    rates = rng.lognormal(-2.6, 1.5, n_genes) * folds
    blocks = [_draw(rng, rates, batch, counts=False) for batch in _batches(obs)]
    return ad.AnnData(sparse.vstack(blocks, format="csr"), obs, _genes(n_genes), {"log1p": {"base": None}})


def write_atlas(
    path: Path, seed: int, n_cells: int = 1_000_000, n_genes: int = 20_000, n_groups: int = 20
) -> None:
    """The same kind of counts as an .h5ad file, written in pieces. A million cells take about 8 GB."""
    rng = np.random.default_rng(seed)
    obs, rates = _population(rng, n_cells, n_genes, n_groups)
    ad.AnnData(obs=obs, var=_genes(n_genes)).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        for groups in _batches(obs):
            block = _draw(rng, rates, groups, counts=True)
            if "X" in file:
                ad.io.sparse_dataset(file["X"], should_cache_indptr=False).append(block)
            else:
                ad.io.write_elem(file, "X", block, dataset_kwargs={"indptr_dtype": np.int64})


def false_markers(counts: ad.AnnData, seed: int = 0, repeats: int = 10) -> pd.DataFrame:
    """Genes with a Bonferroni p-value below 0.05 in a random group against the rest, by the group's size."""
    rng = np.random.default_rng(seed)
    logs = counts.to_df().to_numpy(float)
    logs = np.log1p(1e4 * logs / logs.sum(axis=1, keepdims=True))
    rows = []
    for size in np.repeat([3, 10, 30, 100, 300], repeats):
        chosen = rng.permutation(counts.n_obs) < size
        with warnings.catch_warnings(action="ignore"):
            pvalues = {
                "pooled": stats.ttest_ind(logs[chosen], logs[~chosen]).pvalue,
                "unequal": stats.ttest_ind(logs[chosen], logs[~chosen], equal_var=False).pvalue,
                "mixrank": mixrank.rank(counts, chosen).table["pvalue"],
            }
        rows.append({"cells": size} | {name: (p < 0.05 / len(p)).sum() for name, p in pvalues.items()})
    return pd.DataFrame(rows).groupby("cells").mean().T


def _population(
    rng: np.random.Generator, n_cells: int, n_genes: int, n_groups: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """Cells in groups of unequal size, and each group's expected counts, with 1% of genes as its markers."""
    shares = 1 / np.arange(1, n_groups + 1)
    groups = rng.choice(n_groups, n_cells, p=shares / shares.sum())
    labels = pd.Categorical.from_codes(groups, [f"type {i}" for i in range(n_groups)])
    obs = pd.DataFrame({GROUPBY: labels}, index=np.arange(n_cells).astype(str))
    folds = np.where(rng.random((n_groups, n_genes)) < 0.01, rng.lognormal(1.5, 0.5, (n_groups, n_genes)), 1)
    rates = rng.lognormal(0, 1.8, n_genes) * folds
    return obs, rates * (0.078 * n_genes / rates.sum(axis=1, keepdims=True))


def _batches(obs: pd.DataFrame) -> list[np.ndarray]:
    return np.split(obs[GROUPBY].cat.codes.to_numpy(), range(_CELLS_AT_ONCE, len(obs), _CELLS_AT_ONCE))


def _draw(
    rng: np.random.Generator, rates: np.ndarray, groups: np.ndarray, *, counts: bool
) -> sparse.csr_matrix:
    """Poisson counts, drawn as a total for each gene that is then dealt out to the cells."""
    parts = []
    for group, size in enumerate(np.bincount(groups)):
        pointer = np.append(0, np.cumsum(rng.poisson(size * rates[group])))
        cells = rng.integers(max(size, 1), size=pointer[-1], dtype=np.int32)
        molecules = sparse.csc_matrix(
            (np.ones(len(cells), np.float32), cells, pointer), (size, rates.shape[1])
        )
        parts.append(molecules.tocsr())
    block = sparse.vstack(parts, format="csr")[np.argsort(np.argsort(groups, kind="stable"))]
    block.sum_duplicates()
    if not counts:
        totals = np.repeat(np.asarray(block.sum(axis=1)).ravel(), np.diff(block.indptr))
        block.data = np.log1p(block.data * (1e4 / totals))
    return block


def _genes(n_genes: int) -> pd.DataFrame:
    return pd.DataFrame(index=[f"gene{i}" for i in range(n_genes)])
