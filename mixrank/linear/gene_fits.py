"""Every gene's estimates under a calibration."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mixrank.core.arrays import Floats, Ints
from mixrank.linear.calibration import Calibration
from mixrank.linear.detection import Detection
from mixrank.linear.readings import gene_chunks
from mixrank.linear.variances import moderate

_ROUNDING = 1e-11
"""An effect or a residual SD below this share of a gene's values is rounding error."""


@dataclass(frozen=True, eq=False)
class GeneFits:
    """The last axis is the genes. A standard error is `sigma * unscaled_se`; NaN if there is none."""

    estimate: Floats
    """Contrasts x genes, as the next three are."""
    unscaled_se: Floats
    sigma: Floats
    df: Floats
    mean: Floats
    residuals: Floats
    """Samples x genes, whitened, and zero where a value is missing."""
    values: NDArray[np.float32]
    """Samples x genes: normalised logs."""


def fit_genes(calibration: Calibration, genes: Ints) -> GeneFits:
    """Fit these genes. The others keep their places."""
    source = calibration.source
    model, strata, offsets = calibration.typical.model, calibration.strata, calibration.offsets
    (n_samples, n_genes), n_contrasts = source.values.shape, len(model.contrasts)
    estimate, unscaled_se = (np.full((n_contrasts, n_genes), np.nan) for _ in range(2))
    sigma, df = (np.full((n_contrasts if strata.spread else 1, n_genes), np.nan) for _ in range(2))
    mean, residuals = np.full(n_genes, np.nan), np.zeros((n_samples, n_genes))
    shown = np.full((n_samples, n_genes), np.nan, dtype=np.float32)

    for chunk in gene_chunks(model.work, len(genes)):
        at = chunk if len(genes) == n_genes else genes[chunk]
        part = source.take(at)
        readings = part.read(offsets, calibration.solver)
        solver = calibration.solver(readings.weights)
        estimates, left = solver.solve(readings.values)
        whitened = solver.whitened(left)
        variance, df[:, at] = strata.blend(*strata.squares(whitened, solver, readings.idle(left)))
        shown[:, at], mean[at] = part.shown(offsets, readings)

        # A constant gene must come out as exactly that, or its t statistic is a ratio of two rounding errors.
        noise = _ROUNDING * (np.abs(mean[at]) + np.abs(readings.values[0]) + np.abs(readings.values[-1]))
        noise *= np.sqrt(solver.weights.max(axis=0))
        if len(exact := np.flatnonzero(variance.max(axis=0) < noise**2)):
            variance[:, exact] = whitened[:, exact] = 0
            estimates[np.abs(estimates) < noise * solver.unscaled_se] = 0
        estimate[:, at], unscaled_se[:, at], residuals[:, at] = estimates, solver.unscaled_se, whitened
        sigma[:, at] = np.sqrt(variance)

    estimate[np.isnan(unscaled_se)] = np.nan
    sigma[df <= 0] = np.nan
    sigma, df = (np.broadcast_to(part, estimate.shape) for part in (sigma, df))
    return GeneFits(estimate, unscaled_se, sigma, df, mean, residuals, shown)


def count_missing_values(fits: GeneFits, calibration: Calibration, detection: Detection) -> None:
    """Estimate again, in place, the effects of the genes that lack values. Their residuals stay."""
    measured = np.flatnonzero(fits.sigma[0] > 0)
    variance = moderate(fits.sigma[0, measured] ** 2, fits.df[0, measured], fits.mean[measured])[0]
    lacking = np.isnan(fits.values.sum(axis=0)[measured])
    typical = float(np.median(variance))
    genes, variance = measured[lacking], variance[lacking]
    for chunk in gene_chunks(calibration.typical.model.work, len(genes)):
        at = genes[chunk]
        readings = calibration.source.take(at).rough(calibration.offsets)
        estimates, fits.unscaled_se[:, at] = detection.estimate(
            readings, variance[chunk], typical, calibration.solver
        )
        fits.estimate[:, at] = np.where(np.isnan(fits.unscaled_se[:, at]), np.nan, estimates)
