"""Simulated studies of several comparisons, with known effects."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import mixrank

N = 4


def sparse(rng, n_genes, columns=1, share=0.1, size=1.5):
    shape = n_genes, columns
    return (rng.random(shape) < share) * rng.choice([-size, size], shape) * rng.gamma(3, 1 / 3, shape)


def alike(rng, n_genes=2000, n=5):
    """Most effects are in all comparisons, at sizes that vary; a few are in one."""
    common = sparse(rng, n_genes) * rng.uniform(0.7, 1.3, (n_genes, n))
    return common + sparse(rng, n_genes, n, share=0.02, size=3)


def _matrix(rng, means, modules):
    n_genes, n_samples = means.shape
    sd = np.sqrt(8 / rng.chisquare(8, (n_genes, 1)))
    loadings = rng.normal(size=(n_genes, 4)) * (rng.random((n_genes, 4)) < 0.25) * modules
    noise = rng.normal(size=means.shape) + loadings @ rng.normal(size=(4, n_samples))
    values = rng.normal(8, 1, (n_genes, 1)) + means + sd * noise / np.sqrt(1 + modules**2)
    return pd.DataFrame(values).rename(index="g{}".format, columns="s{}".format)


def strata(rng, truth, modules=0.0):
    """Arguments of `rank_many` for a case and a control group in each tissue."""
    n = truth.shape[1]
    case = np.tile(np.repeat([0, 1], N), n)
    matrix = _matrix(rng, np.repeat(truth, 2 * N, axis=1) * case, modules)
    columns = {"arm": np.where(case, "case", "ctrl"), "tissue": np.repeat([f"t{j}" for j in range(n)], 2 * N)}
    sheet = pd.DataFrame(columns, matrix.columns)
    return {"data": matrix, "group": "arm", "samples": sheet, "reference": "ctrl", "within": "tissue"}


def screen(rng, truth, modules=0.0):
    """Arguments of `rank_many` for treatments against one control."""
    matrix = _matrix(rng, np.repeat(np.c_[np.zeros(len(truth)), truth], N, axis=1), modules)
    group = np.repeat(["ctrl", *(f"t{j}" for j in range(truth.shape[1]))], N)
    return {"data": matrix, "group": group, "reference": "ctrl"}


def tables(rng, truth, correlation=0.0):
    """Arguments of `rank_many` for separate result tables, whose errors may be correlated."""
    se = 0.7 * np.exp(rng.normal(0, 0.2, truth.shape))
    common, own = rng.normal(size=(len(truth), 1)), rng.normal(size=truth.shape)
    estimates = truth + se * (correlation**0.5 * common + (1 - correlation) ** 0.5 * own)
    names = [f"g{i}" for i in range(len(truth))]
    studies = zip(estimates.T, se.T, strict=True)
    return {"data": {f"t{j}": mixrank.Effects(*study, names=names) for j, study in enumerate(studies)}}


def calls(rankings, truth):
    """The numbers of true and of false calls at an s-value of 5%, in each comparison."""
    called, right = rankings.wide("svalue").to_numpy() < 0.05, rankings.wide("pm").to_numpy() * truth > 0
    return (called & right).sum(axis=0), (called & ~right).sum(axis=0)


@pytest.fixture(scope="session")
def draw():
    return SimpleNamespace(
        sparse=sparse, alike=alike, strata=strata, screen=screen, tables=tables, calls=calls
    )


@pytest.fixture(scope="session")
def tissues():
    """Three tissues ranked together; the first lacks ten genes."""
    rng = np.random.default_rng(0)
    arguments = strata(rng, alike(rng, 600, 3))
    arguments["data"].iloc[:10, : 2 * N] = np.nan
    with pytest.warns(mixrank.SetAsideWarning, match="0 to 10 of 600 genes"):
        return mixrank.rank_many(**arguments, k=20)
