"""Simulated inputs for speed.py: `python inputs.py KIND FOLDER SEED ARGUMENT...` writes one."""

from __future__ import annotations

import sys
from pathlib import Path

import cells
import numpy as np
import pandas as pd

import mixrank


def effects(folder: Path, seed: int, n_genes: int, kind: str = "ordinary") -> None:
    """A fifth of genes are differential. If "precise", all are, and three in four have z past 15."""
    rng = np.random.default_rng(seed)
    scale, share, size = {"ordinary": (0.2, 0.2, 0.5), "precise": (0.02, 1, 1)}[kind]
    se = _errors(rng, scale, n_genes)
    estimate = rng.normal(0, se) + (rng.random(n_genes) < share) * rng.normal(0, size, n_genes)
    pd.DataFrame({"estimate": estimate, "se": se}).to_csv(folder / "effects.tsv", sep="\t", index=False)


def comparisons(folder: Path, seed: int, n_genes: int, n_comparisons: int) -> None:
    """Estimates and standard errors, genes x comparisons."""
    rng = np.random.default_rng(seed)
    truth = _related_effects(rng, n_genes, n_comparisons)
    se = _errors(rng, 0.2, n_genes)[:, None] * rng.lognormal(0, 0.2, truth.shape)
    for name, values in (("estimate", rng.normal(truth, se)), ("se", se)):
        pd.DataFrame(values).to_csv(folder / f"{name}.tsv", sep="\t", index=False)


def study(folder: Path, seed: int, n_genes: int, n_samples: int, kind: str) -> None:
    """Correlated log values in two groups and four batches: whole, a fifth "missing", or as "counts"."""
    rng = np.random.default_rng(seed)
    drawn = mixrank.simulate(n_genes, n_samples // 2, correlation=0.3, seed=rng)
    matrix = drawn.matrix.round(4)
    if kind == "missing":
        matrix = matrix.mask(rng.random(matrix.shape) < 0.2)
    if kind == "counts":
        matrix = _counts(rng, matrix)
    _write(folder, matrix, drawn.group.to_frame().assign(batch=np.resize(list("abcd"), n_samples)))


def repeated(folder: Path, seed: int, n_genes: int, n_subjects: int) -> None:
    """Counts of subjects in two groups, each sampled twice. Every tenth sample is noisier."""
    rng = np.random.default_rng(seed)
    drawn = mixrank.simulate(n_genes, n_subjects // 2, sd=0.3, correlation=0.3, seed=rng)
    subjects, noise = drawn.group.index.repeat(2), np.resize([0.9, *[0.3] * 9], 2 * n_subjects)
    logs = drawn.matrix[subjects] + rng.normal(0, noise, (n_genes, len(subjects)))
    samples = drawn.group[subjects].rename_axis("subject").reset_index()
    samples = samples.assign(time=["before", "after"] * n_subjects).rename(index="s{}".format)
    _write(folder, _counts(rng, logs).set_axis(samples.index, axis=1), samples)


def perturbations(folder: Path, seed: int, n_genes: int, n_perturbations: int) -> None:
    """Log values of two samples for each perturbation, and of 20 controls."""
    rng = np.random.default_rng(seed)
    sizes = [20] + [2] * n_perturbations
    truth = np.column_stack([np.zeros(n_genes), _related_effects(rng, n_genes, n_perturbations)])
    logs = rng.normal(8 + np.repeat(truth, sizes, axis=1), _errors(rng, 0.2, n_genes)[:, None])
    group = np.repeat(["control", *(f"guide {i}" for i in range(n_perturbations))], sizes)
    np.savez(folder / "perturbations.npz", logs=logs, group=group)


def clusters(folder: Path, seed: int, n_cells: int, n_genes: int) -> None:
    cells.make_cells(seed, n_cells, n_genes).write_h5ad(folder / "cells.h5ad")


def screen(folder: Path, seed: int, n_perturbations: int, n_genes: int) -> None:
    cells.make_screen(seed, n_perturbations, n_genes=n_genes).write_h5ad(folder / "cells.h5ad")


def atlas(folder: Path, seed: int, n_cells: int, n_genes: int) -> None:
    cells.write_atlas(folder / "cells.h5ad", seed, n_cells, n_genes)


def _errors(rng: np.random.Generator, scale: float, n_genes: int) -> np.ndarray:
    return scale * np.sqrt(6 / rng.chisquare(6, n_genes))


def _related_effects(rng: np.random.Generator, n_genes: int, n_comparisons: int) -> np.ndarray:
    """Each comparison drives one of three programmes of a tenth of the genes, and 1% of its own."""
    programmes = (rng.random((n_genes, 3)) < 0.1) * rng.normal(0, 0.7, (n_genes, 3))
    shared = programmes[:, np.arange(n_comparisons) % 3] * rng.uniform(0.5, 1.5, n_comparisons)
    return shared + (rng.random(shared.shape) < 0.01) * rng.normal(0, 0.7, shared.shape)


def _counts(rng: np.random.Generator, logs: pd.DataFrame) -> pd.DataFrame:
    depths = rng.normal(-3, 2.5, (len(logs), 1)) + rng.normal(0, 0.3, logs.shape[1])
    return pd.DataFrame(rng.poisson(2 ** (logs + depths).clip(upper=24)), logs.index, logs.columns)


def _write(folder: Path, matrix: pd.DataFrame, samples: pd.DataFrame) -> None:
    matrix.to_csv(folder / "matrix.tsv", sep="\t")
    samples.to_csv(folder / "samples.tsv", sep="\t")


if __name__ == "__main__":
    kind, folder, *words = sys.argv[1:]
    globals()[kind](Path(folder), *(int(word) if word.isdigit() else word for word in words))
