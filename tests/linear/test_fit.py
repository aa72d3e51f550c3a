"""The solver against textbook generalised least squares, gene by gene."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mixrank import estimate_effects
from mixrank.linear import readings
from mixrank.linear.basis import linear_model
from mixrank.linear.least_squares import Solver

N = 72


def textbook(values, design, contrasts, weights, shared):
    """Estimates, unscaled errors, df and whitened sum of squares, by a generalised inverse."""
    seen = weights > 0
    root = np.linalg.inv(np.linalg.cholesky(np.diag(1 / weights[seen]) + shared[np.ix_(seen, seen)]))
    x, y = root @ design[seen], root @ values[seen]
    inverse = np.linalg.pinv(x, rcond=1e-10)
    known = np.where(np.isclose(contrasts @ inverse @ x, contrasts, atol=1e-7).all(axis=1), 1, np.nan)
    errors = np.linalg.norm(contrasts @ inverse, axis=1)
    df = seen.sum() - round(np.trace(inverse @ x))
    return *(contrasts @ inverse @ y * known), *(errors * known), df, np.sum((y - x @ inverse @ y) ** 2)


def redundant_design(rng, n_blocks):
    """Every level has a column. The contrasts are between groups, between blocks, and a slope."""
    groups, blocks = np.eye(3)[np.arange(N) % 3], np.eye(n_blocks)[np.arange(N) * n_blocks // N]
    design = np.column_stack([groups, blocks, rng.normal(50, 10, N), rng.permutation(N) < 4])
    contrasts = np.zeros((3, design.shape[1]))
    contrasts[0, :3], contrasts[1, 3:5], contrasts[2, -2] = (2, -0.5, -1.5), (1, -1), 1
    return design, contrasts


@pytest.mark.parametrize(("n_blocks", "random"), [(2, False), (12, False), (36, False), (2, True)])
@pytest.mark.parametrize("missing", [0, 0.2, 0.7])
@pytest.mark.parametrize("n_weights", [1, 5])
@given(seed=st.integers(0, 1000))
def test_the_fit_is_generalised_least_squares(n_blocks, random, missing, n_weights, seed):
    rng = np.random.default_rng(seed)
    design, contrasts = redundant_design(rng, n_blocks)
    subjects = np.unique(rng.integers(50, size=N), return_inverse=True)[1]
    shared = 0.7 * random * (subjects == subjects[:, None])
    values = rng.normal(8, 1, (N, 5))
    weights = rng.lognormal(size=(N, n_weights)) * (rng.random((N, n_weights)) >= missing)

    solver = Solver(linear_model(design, contrasts, subjects if random else None), weights, 0.7)
    estimates, residuals = solver.solve(values)
    parts = estimates + 0 * solver.unscaled_se, solver.unscaled_se, solver.df[None]
    squares = (solver.whitened(residuals) ** 2).sum(axis=0)
    found = np.vstack([*(np.broadcast_to(part, (len(part), 5)) for part in parts), squares])
    each = np.broadcast_to(weights, values.shape).T
    expected = [textbook(y, design, contrasts, w, shared) for y, w in zip(values.T, each, strict=True)]
    assert_allclose(found.T, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(("n_blocks", "random"), [(2, False), (36, False), (2, True)])
def test_influence_covariance_and_leverage_describe_the_fit(n_blocks, random):
    rng = np.random.default_rng(0)
    subjects, weights = np.arange(N) // 4, rng.lognormal(size=(N, 1))
    model = linear_model(*redundant_design(rng, n_blocks), subjects if random else None)
    solver = Solver(model, weights, 0.7)
    estimates, residuals = solver.solve(np.eye(N))
    noise = np.diag(1 / weights[:, 0]) + 0.7 * random * (subjects == subjects[:, None])
    assert_allclose(solver.influence(), estimates, atol=1e-10)
    assert_allclose(solver.covariance(), estimates @ noise @ estimates.T, atol=1e-10)
    assert_allclose(1 - solver.leverage[:, 0], solver.own_part(residuals).diagonal(), atol=1e-10)


def test_chunks_with_and_without_missing_values_agree(monkeypatch):
    values = np.random.default_rng(0).normal(size=(300, 7))
    values[100, 0] = np.nan
    whole = estimate_effects(values, list("aaaabbb"), reference="a")
    monkeypatch.setattr(readings, "_CHUNK", 1)
    chunked = estimate_effects(values, list("aaaabbb"), reference="a")
    for name in ("estimate", "se", "df", "mean", "residuals", "values"):
        assert_allclose(getattr(chunked, name), getattr(whole, name), atol=1e-12)


def test_hundreds_of_pairs_add_no_columns():
    pairs = np.eye(400)[np.arange(800) // 2]
    design = np.column_stack([np.ones(800), pairs[:, 1:], np.arange(800) % 2])
    model = linear_model(design, np.eye(401)[-1:])
    solver = Solver(model, np.ones((800, 1)))
    assert model.basis.shape == (800, 2)
    assert solver.df == 399
    assert_allclose(solver.leverage, 0.5 + 1 / 800)
