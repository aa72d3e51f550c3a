"""The weights of a mixture whose components are fixed."""

from __future__ import annotations

import numpy as np

from mixrank.core.arrays import Floats

_EM_STEPS = 4
"""They cost a tenth of a Newton step, and far from the maximum gain as much."""


def mixing_weights(
    densities: Floats, counts: Floats, pseudo_counts: Floats, start: Floats, tolerance: float = 0.02
) -> Floats:
    """Maximise ``counts @ log(w @ densities) + pseudo_counts @ log(w)`` over weights `w` that sum to one.

    The problem is concave, and the pseudo-counts act as a barrier, so primal-dual Newton steps solve it.
    Subtracting ``total * sum(w)`` from the objective puts its free maximum on the simplex. The last step
    changes no weight by more than the share `tolerance`, and leaves an error of about its square.

    Leading axes of the arguments stand for several problems, which are solved together.
    """
    total = counts.sum(axis=-1, keepdims=True) + pseudo_counts.sum(axis=-1, keepdims=True)
    shape = np.broadcast_shapes(densities.shape[:-1], total.shape, start.shape)
    weights, root_counts = np.broadcast_to(start, shape), np.sqrt(counts)[..., None, :]
    for _ in range(_EM_STEPS):
        shares = counts[..., None, :] / (weights[..., None, :] @ densities)
        weights = (weights * (densities @ shares.swapaxes(-1, -2))[..., 0] + pseudo_counts) / total
    barrier = np.maximum(pseudo_counts, 0.02 * total * weights)
    slack, diagonal = barrier / weights, np.arange(shape[-1])
    for _ in range(200):
        scaled = densities * (root_counts / (weights[..., None, :] @ densities))
        gradient = (scaled @ root_counts.swapaxes(-1, -2))[..., 0] - total + barrier / weights
        # Solving for the relative step keeps the system well scaled, however small a weight is.
        curvature = (scaled @ scaled.swapaxes(-1, -2)) * weights[..., None] * weights[..., None, :]
        curvature[..., diagonal, diagonal] += slack * weights
        step = np.linalg.solve(curvature, (gradient * weights)[..., None])[..., 0]
        slack_step = barrier / (weights * slack) - 1 - step
        length = _safe_length(step)
        weights, slack = weights * (1 + length * step), slack * (1 + _safe_length(slack_step) * slack_step)
        if np.abs(step).max() < tolerance and (barrier == pseudo_counts).all():
            break
        barrier = np.maximum(pseudo_counts, barrier * np.maximum(1 - length, 0.05))
    return weights / weights.sum(axis=-1, keepdims=True)


def _safe_length(step: Floats) -> Floats:
    """The share of a relative step that leaves every value above a twentieth of what it was."""
    return -0.95 / np.minimum(step.min(axis=-1, keepdims=True), -0.95)
