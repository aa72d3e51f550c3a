"""A comparison's posterior given the others' forecast, which it trusts as far as its own data bear it out.

The prior of a quiet gene is a mixture of no effect and the comparison's own prior. That of an active gene
adds the own prior's effects alone, and the forecast, followed closely or loosely. The weights are fitted to
this comparison's likelihood; all weight on the own prior gives the separate analysis back.
"""

from __future__ import annotations

import numpy as np

from mixrank.core.arrays import Floats
from mixrank.joint.alone import Alone, two_normals
from mixrank.joint.forecast import Forecast
from mixrank.priors.mixing import mixing_weights
from mixrank.priors.observed import Observed
from mixrank.priors.posterior import Posterior

LEEWAY = np.array([[0.15, 0.3], [0.5, 0.7]])
"""How far an effect strays from its forecast, closely and loosely: in its size, and in standard errors."""
_PSEUDO_GENES = np.outer([0.25, 0.75], [3, 3, 0.3, 0.3, 0.3])
"""For the quiet components x the active ones. They lean to no effect, and to the comparison's own prior."""


def borrowed(
    genes: Observed, own: Alone, told: Forecast, unit: Floats, width: float
) -> tuple[Posterior, float]:
    """The posterior, and the share of the comparison's effects that follow the forecast.

    The forecast is in `unit` times the standard error, and takes the noise's variance to be `width`.
    """
    z, df = genes.estimate / genes.se, np.minimum(genes.df, 1e6)
    active, effect, noise = told.active.clip(1e-9, 1 - 1e-9), told.effect * unit, told.noise * unit
    # The others explain a share of the noise. What they leave is as wide as the own fit allows.
    noise_variance = own.noise * np.maximum(1 + (told.noise_variance / width - 1) * unit**2, 0.05)
    spreads = (
        np.maximum(told.effect_variance, 0) * unit**2 + (LEEWAY[:, :1] * effect) ** 2 + LEEWAY[:, 1:] ** 2
    )
    limit = 0.95 * np.sqrt(spreads * noise_variance)
    covariance = np.clip(told.covariance * unit**2 * np.sqrt(own.noise / width), -limit, limit)
    totals, gap = spreads + noise_variance + 2 * covariance, z - effect - noise

    def relative(gap: Floats, variance: Floats) -> Floats:
        """A t density, over the density under the own prior."""
        log_density = -(np.log(variance) + (df + 1) * np.log1p(gap**2 / (variance * df))) / 2
        return np.exp(np.minimum(log_density - own.log_density, 100))

    ones, real = np.ones(len(z)), own.posterior.weights.sum(axis=0)
    some = np.maximum(1 - own.null_share, 1e-12)
    # A quiet gene's noise is not forecast: small effects that all comparisons share would pass for it.
    if_quiet = (1 - active) * np.array([own.posterior.null / np.maximum(own.null_share, 1e-12), ones])
    if_active = active * np.array(
        [relative(z - noise, noise_variance), ones, real / some, *relative(gap, totals)]
    )
    of_quiet, of_active = _weights(if_quiet, if_active)

    total = of_quiet @ if_quiet + of_active @ if_active
    if_quiet, if_active = if_quiet * of_quiet[:, None] / total, if_active * of_active[:, None] / total
    as_own = if_quiet[1] + if_active[1]
    null = if_quiet[0] + if_active[0] + as_own * own.posterior.null
    weights = own.posterior.weights * (as_own + active * of_active[2] / (some * total))

    trust = (spreads + covariance) / totals
    variances = (spreads - trust**2 * totals) * (df + gap**2 / totals) / np.maximum(df - 1, 1)
    posterior = two_normals(
        null,
        np.vstack([weights, if_active[3:]]),
        np.vstack([own.posterior.means, (effect + trust * gap) * genes.se]),
        np.vstack([own.posterior.sds**2, variances * genes.se**2]),
    )
    return posterior, float(if_active[3:].sum() / max(np.sum(1 - null), 1))


def _weights(if_quiet: Floats, if_active: Floats) -> tuple[Floats, Floats]:
    """Both sets of mixing weights: the margins of one mixture over every pair of their components."""
    densities = (if_quiet[:, None] + if_active).reshape(-1, if_quiet.shape[1])
    densities = np.maximum(densities / densities.max(axis=0), 1e-20)
    pseudo_counts = _PSEUDO_GENES.ravel()
    weights = mixing_weights(
        densities, np.ones(densities.shape[1]), pseudo_counts, pseudo_counts / pseudo_counts.sum()
    )
    return weights.reshape(_PSEUDO_GENES.shape).sum(axis=1), weights.reshape(_PSEUDO_GENES.shape).sum(axis=0)
