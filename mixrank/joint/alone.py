"""A comparison's own fit, as the joint model needs it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mixrank.core.arrays import Floats
from mixrank.priors.fit import Fit
from mixrank.priors.lattice import Lattice
from mixrank.priors.posterior import Posterior, posterior_and_marginals


class Alone(NamedTuple):
    posterior: Posterior
    log_density: Floats
    """Of each z-score, less the constant of its t distribution."""
    null_share: Floats
    """Each gene's prior probability of no effect."""
    noise: float
    """The variance of a null z-score, on the wide side of what the fit allows, and at least one."""


def alone(fit: Fit) -> Alone:
    """It is worked out on a lattice, which the prior's symmetry halves."""
    prior, genes = fit.prior, fit.data.genes
    lattice = Lattice.around(genes, prior.end_means, fineness=0.5)
    points, at = lattice.points, lattice.interpolate
    full, log_density = posterior_and_marginals(prior, points)
    merged = two_normals(full.null, full.weights, full.means / points.se, (full.sds / points.se) ** 2)
    shares = merged.weights / merged.weights.sum(axis=0) + 1e-12
    weights, means, sds = (
        np.array([at(row) for row in shares * part]) for part in (1, merged.means, merged.sds)
    )
    log_odds = at(np.log(np.maximum(merged.null, 1e-300) / merged.weights.sum(axis=0)))
    scale = genes.se / weights
    posterior = Posterior(
        expit(log_odds),
        weights * expit(-log_odds),
        np.sign(genes.estimate) * means * scale,
        sds * scale,
        np.zeros(2),
    )
    noise = prior.weights @ prior.noise_factors
    noise += np.sqrt(prior.weights @ (prior.noise_factors - noise) ** 2)
    null_share = at(np.broadcast_to(prior.null @ prior.weights_at(points.mean), len(points)))
    return Alone(posterior, at(log_density), null_share.clip(1e-9, 1 - 1e-9), max(float(noise), 1))


def two_normals(null: Floats, weights: Floats, means: Floats, variances: Floats) -> Posterior:
    """Merge each gene's normals below their mean, and those above, keeping the mean and variance of both."""
    weights = weights + 1e-300
    above = means * weights.sum(axis=0) > np.sum(weights * means, axis=0)
    shares = np.array([~above, above]) * weights + 1e-300
    totals = shares.sum(axis=1)
    shares /= totals[:, None]
    centres = np.sum(shares * means, axis=1)
    spreads = np.sum(shares * (variances + (means - centres[:, None]) ** 2), axis=1)
    return Posterior(null, totals, centres, np.sqrt(spreads), np.zeros(2))
