"""A comparison's posterior given the others' forecast, which it trusts as far as its own data bear it out.

The prior of a quiet gene mixes no effect with the comparison's own prior. That of a restless gene adds the
own prior's effects alone, and that of an active gene the forecast too, followed closely or loosely. The
weights are fitted to this comparison's likelihood; all weight on the own prior gives the separate analysis.
"""

from __future__ import annotations

import numpy as np

from mixrank.core.arrays import Floats
from mixrank.joint.alone import Alone, two_normals
from mixrank.joint.forecast import Forecast
from mixrank.priors.mixing import mixing_weights
from mixrank.priors.observed import Observed
from mixrank.priors.posterior import Posterior

LEEWAY = np.array([[0.2, 0.4], [0.5, 0.8]])
"""How far an effect strays from its forecast, closely and loosely: in its size, and in standard errors."""
_PSEUDO_GENES = ([1.7, 5.0], [2.0, 2.0, 0.3], [3.0, 2.0, 0.3, 0.6, 0.3])
"""For quiet, restless and active genes. They lean to no effect, and to the comparison's own prior."""
_SKEPTICAL_GENES = 60
"""More active genes without an effect, if all noise were shared: then the own data could check nothing."""


def borrowed(
    genes: Observed, own: Alone, told: Forecast, unit: Floats, width: float, shared: float
) -> tuple[Posterior, float]:
    """The posterior, and the share of the comparison's effects that follow the forecast.

    The forecast is in `unit` times the standard error, and takes the noise's variance to be `width`.
    `shared` is the part of the noise that the design shares with other comparisons.
    """
    z, df = genes.estimate / genes.se, np.minimum(genes.df, 1e6)
    effect, noise = told.effect * unit, told.noise * unit
    # The others explain some of the noise that they share. What they leave is as wide as the own fit allows.
    noise_variance = own.noise * np.maximum(1 + (told.noise_variance / width - 1) * unit**2, 1 - shared)
    spreads = (
        np.maximum(told.effect_variance, 0) * unit**2 + (LEEWAY[:, :1] * effect) ** 2 + LEEWAY[:, 1:] ** 2
    )
    limit = 0.95 * np.sqrt(spreads * noise_variance)
    covariance = np.clip(told.covariance * unit**2 * np.sqrt(own.noise / width), -limit, limit)
    totals, gap = spreads + noise_variance + 2 * covariance, z - effect - noise

    def relative(gap: Floats, variance: Floats) -> Floats:
        """A t density, over the density under the own prior."""
        log_density = -(np.log(variance) + (df + 1) * np.log1p(gap**2 / (variance * df))) / 2
        return np.exp(np.clip(log_density - own.log_density, -50, 50))

    # Only an active gene's noise is forecast: small effects that all comparisons share would pass for it.
    none, real = own.posterior.null, own.posterior.weights.sum(axis=0)
    plain = np.array([none / own.null_share, np.ones(len(z)), real / (1 - own.null_share)])
    quiet, restless, active = _weighted(
        np.maximum(1 - told.restless - told.active, 1e-9) * plain[:2],
        told.restless * plain,
        told.active * np.array([relative(z - noise, noise_variance), *plain[1:], *relative(gap, totals)]),
        skeptical=_SKEPTICAL_GENES * shared,
    )
    as_own = quiet[1] + restless[1] + active[1]
    null = quiet[0] + restless[0] + active[0] + as_own * none
    weights = own.posterior.weights * (as_own + (restless[2] + active[2]) / np.maximum(real, 1e-100))

    trust = (spreads + covariance) / totals
    variances = (spreads - trust**2 * totals) * (df + gap**2 / totals) / np.maximum(df - 1, 1)
    posterior = two_normals(
        null,
        np.vstack([weights, active[3:]]),
        np.vstack([own.posterior.means, (effect + trust * gap) * genes.se]),
        np.vstack([own.posterior.sds**2, variances * genes.se**2]),
    )
    return posterior, float(active[3:].sum() / max(np.sum(1 - null), 1))


def _weighted(*states: Floats, skeptical: float) -> list[Floats]:
    """From each state's densities, components x genes, to posterior probabilities.

    Each state's weights are fitted in turn, with the others' held.
    """
    pseudo_counts = list(map(np.array, _PSEUDO_GENES))
    pseudo_counts[-1][0] += skeptical
    weights = [counts / counts.sum() for counts in pseudo_counts]
    parts = [state[1] for state in states]
    for i in (2, 0, 1, 2):
        rest = parts[i - 1] + parts[i - 2]
        # Most genes are all but sure to be in another state, and would only cost time.
        genes = np.flatnonzero(np.ptp(states[i], axis=0) > 0.01 * rest)
        densities = states[i].take(genes, axis=1) + rest[genes]
        weights[i] = mixing_weights(
            densities, np.ones(len(genes)), pseudo_counts[i], weights[i], tolerance=0.1
        )
        parts[i] = weights[i] @ states[i]
    total = np.sum(parts, axis=0)
    return [weight[:, None] * state / total for weight, state in zip(weights, states, strict=True)]
