import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mixrank.linear import least_squares as fit_module
from mixrank.linear.basis import linear_model
from mixrank.linear.least_squares import fit_genes


def one_gene(values, design, contrast, weights):
    """Textbook weighted least squares with a generalised inverse."""
    seen = np.isfinite(values) & (weights > 0)
    root = np.sqrt(weights[seen])
    x, y = design[seen] * root[:, None], values[seen] * root
    inverse = np.linalg.pinv(x, rcond=1e-10)
    residuals = np.zeros(len(values))
    residuals[seen] = y - x @ inverse @ y
    df = seen.sum() - round(np.trace(inverse @ x))
    if not np.allclose(contrast @ inverse @ x, contrast):
        return np.nan, np.nan, df, *residuals
    return contrast @ inverse @ y, np.linalg.norm(contrast @ inverse), df, *residuals


@pytest.mark.parametrize("n_blocks", [2, 12])
@pytest.mark.parametrize("missing", [0, 0.2, 0.7])
@pytest.mark.parametrize("weighted", [False, True])
@given(seed=st.integers(0, 1000))
def test_the_fit_is_least_squares_gene_by_gene(n_blocks, missing, weighted, seed):
    rng = np.random.default_rng(seed)
    n = 36
    # Every level has a column, so the design is redundant.
    groups, blocks = np.eye(3)[np.arange(n) % 3], np.eye(n_blocks)[np.arange(n) * n_blocks // n]
    design = np.column_stack([groups, blocks, rng.normal(50, 10, n), rng.permutation(n) < 4])
    contrast = np.r_[2, -0.5, -1.5, np.zeros(n_blocks + 2)]
    values = np.where(rng.random((n, 12)) < missing, np.nan, rng.normal(8, 1, (n, 12)))
    weights = rng.lognormal(size=values.shape) * (rng.random(values.shape) >= missing / 4)
    weights = weights if weighted else np.ones_like(weights)

    fit = fit_genes(values, linear_model(design, contrast), weights if weighted else None)
    expected = [one_gene(y, design, contrast, w) for y, w in zip(values.T, weights.T, strict=True)]
    found = np.column_stack([fit.estimate, fit.unscaled_se, fit.df, fit.residuals.T])
    assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


def test_chunks_with_and_without_missing_values_agree(monkeypatch):
    values = np.random.default_rng(0).normal(size=(6, 300))
    values[0, 100] = np.nan
    model = linear_model(np.eye(2)[[0, 1] * 3], np.array([-1.0, 1]))
    whole = fit_genes(values, model)
    monkeypatch.setattr(fit_module, "_CHUNK", 1)
    chunked = fit_genes(values, model)
    for name, expected in vars(whole).items():
        assert_allclose(getattr(chunked, name), expected, atol=1e-12)


def test_hundreds_of_pairs_add_no_columns():
    pairs = np.eye(400)[np.arange(800) // 2]
    design = np.column_stack([np.ones(800), pairs[:, 1:], np.arange(800) % 2])
    model = linear_model(design, np.eye(401)[-1])
    assert model.basis.shape == (800, 2)
    assert model.residual_df == 399
    assert_allclose(model.leverage, 0.5 + 1 / 800)
