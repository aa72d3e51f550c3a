"""The weights of a mixture whose components are fixed."""

from __future__ import annotations

import numpy as np

from mixrank.core.arrays import Floats


def mixing_weights(densities: Floats, counts: Floats, pseudo_counts: Floats, start: Floats) -> Floats:
    """Maximise ``counts @ log(w @ densities) + pseudo_counts @ log(w)`` over weights `w` that sum to one.

    The problem is concave, and the pseudo-counts act as a barrier, so primal-dual Newton steps solve it.
    Subtracting ``total * sum(w)`` from the objective puts its free maximum on the simplex.
    """
    total = counts.sum() + pseudo_counts.sum()
    weights, root_counts = start, np.sqrt(counts)
    barrier = np.maximum(pseudo_counts, 0.01 * total * start)
    slack = barrier / weights
    for _ in range(200):
        scaled = densities * (root_counts / (weights @ densities))
        gradient = scaled @ root_counts - total + barrier / weights
        # Solving for the relative step keeps the system well scaled, however small a weight is.
        curvature = (scaled @ scaled.T) * np.outer(weights, weights) + np.diag(slack * weights)
        step = np.linalg.solve(curvature, gradient * weights)
        slack_step = barrier / (weights * slack) - 1 - step
        length = _safe_length(step)
        weights, slack = weights * (1 + length * step), slack * (1 + _safe_length(slack_step) * slack_step)
        if (barrier == pseudo_counts).all() and np.abs(step).max() < 1e-6:
            break
        barrier = np.maximum(pseudo_counts, barrier * max(1 - length, 0.05))
    return weights / weights.sum()


def _safe_length(step: Floats) -> float:
    """The share of a relative step that leaves every value above a twentieth of what it was."""
    return 0.95 / max(-step.min(), 0.95)
