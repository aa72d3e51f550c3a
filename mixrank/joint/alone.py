"""A comparison's own fit, as the joint model needs it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from mixrank.core.arrays import Floats
from mixrank.priors.fit import Fit
from mixrank.priors.posterior import Posterior, marginals


class Alone(NamedTuple):
    posterior: Posterior
    log_density: Floats
    """Of each z-score, but for the t distribution's constant."""
    null_share: Floats
    """Each gene's prior probability of no effect."""
    widest_noise: float
    """The largest variance that the fit allows a null z-score."""


def alone(fit: Fit) -> Alone:
    prior, genes = fit.prior, fit.data.genes
    weights = prior.weights_at(genes.mean)
    log_density = logsumexp(marginals(prior, genes)[0], b=weights, axis=0)
    return Alone(
        fit.posterior_at(genes), log_density, weights[prior.null].sum(axis=0), prior.noise_factors.max()
    )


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
