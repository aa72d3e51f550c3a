"""An offset for each sample, such that the commonest change between groups is none."""

from __future__ import annotations

import numpy as np

from mixrank.core.arrays import Floats
from mixrank.core.quantiles import median
from mixrank.linear.least_squares import Solver, reciprocal
from mixrank.linear.readings import Readings, typical_weights, weighted_sum

_PRIOR_DF = 4.0
_STEPS = 8
_SLIGHT = 0.06
"""In sds of the genes' means. That is about 7%: less than loading or labelling is ever trusted to."""
_ALIGNED = 0.25
"""In residual SDs of a typical gene."""


def loading_offsets(readings: Readings) -> Floats:
    """Each sample's mean distance from the genes' averages. The less a gene varies, the more it counts."""
    weights, offsets = readings.weights, np.zeros((len(readings.values), 1))
    df = np.count_nonzero(weights, axis=0) - 1.0
    deviations = readings.values - readings.means()
    for _ in range(3):
        precision = 1 / steadied(weighted_sum(weights, deviations**2), df)
        if weights.shape[1] == 1:
            step = deviations @ precision / precision.sum()
        else:
            step = (weights * deviations) @ precision * reciprocal(weights @ precision)
        offsets += step[:, None]
        deviations -= step[:, None]
        deviations -= Readings(deviations, weights).means()
    return offsets[:, 0] - offsets.mean()


def commonest_effects(readings: Readings, solver: Solver) -> Floats:
    """For each contrast, the mode of the estimates, each smoothed by its standard error.

    A mean or a median follows the changed genes if most go one way. The mode stays with the unchanged.
    """
    estimates, residuals = solver.solve(readings.values)
    variance = steadied((solver.whitened(residuals) ** 2).sum(axis=0), solver.df)
    precision = np.nan_to_num(1 / (solver.unscaled_se**2 * variance))
    centres = broad = np.zeros(len(estimates))
    # Mean shift, from a kernel as wide as the estimates' spread down to the width of their errors.
    spread = np.median(estimates**2 * precision, axis=1, keepdims=True).clip(0.5) * 2
    for step in range(_STEPS):
        distances = estimates - centres[:, None]
        squares = distances * distances * precision
        kernel = np.exp(np.maximum(squares * (-0.5 / spread ** max(1 - 2 * step / _STEPS, 0)), -50))
        kernel *= precision
        # On normal errors, a plain step goes only half of the way.
        centres = centres + 1.5 * np.einsum("kg,kg->k", kernel, distances) * reciprocal(kernel.sum(axis=1))
        broad = broad if step else centres

    # Where no mode stands out, the peak is flat and its place is chance. Then the broad centre is safer.
    curvature = np.einsum("kg,kg->k", kernel, 1 - squares).clip(0)
    moved = centres - broad
    chance = 4 * ((kernel * distances) ** 2).sum(axis=1) * reciprocal((curvature * moved) ** 2)
    return broad + moved * (curvature > 0) / (1 + chance.clip(max=1e9) ** 2)


def offsets_that_shift(design: Floats, contrasts: Floats, shifts: Floats) -> Floats:
    """Offsets of mean zero that the design fits exactly, and whose contrasts are `shifts`."""
    products = contrasts @ contrasts.T
    products[np.diag_indices_from(products)] *= 1 + 1e-10  # some contrasts may be sums of others
    offsets = design @ (np.linalg.solve(products, shifts) @ contrasts)
    return offsets - offsets.mean()


def are_slight(offsets: Floats, readings: Readings, solver: Solver) -> bool:
    """Whether the offsets are small, and replicates so well aligned that they were normalised before.

    Their owner may have known more, such as which genes are controls.
    """
    if np.ptp(offsets) > _SLIGHT * readings.means().std():
        return False
    squares = (solver.whitened(solver.solve(readings.values).residuals) ** 2).sum(axis=0)
    typical = Solver(solver.model, typical_weights(solver.weights), solver.subject_variance)
    misaligned = (typical.whitened(typical.solve(offsets[:, None]).residuals) ** 2).sum() / typical.df[0]
    return bool(misaligned < _ALIGNED**2 * np.median(squares * reciprocal(solver.df)))


def steadied(squares: Floats, df: Floats) -> Floats:
    """Variances pulled towards their median, so that no gene seems exact by chance."""
    variances = (squares * reciprocal(df))[(squares > 0) & (df > 0)]
    typical = median(variances) if len(variances) else 1.0
    return (squares + _PRIOR_DF * typical) / (df.clip(0) + _PRIOR_DF)
