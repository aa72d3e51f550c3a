"""What all comparisons faintly have in common: small effects, and the noise of a common control.

In a weak study most shared effects are too small to tell from chance correlation, and many lie along the
noise's patterns, which the forecast leaves out. They may help to order the genes, but must not make one
confident: so they move the size of an effect, and never the probability that there is none.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from mixrank.core.arrays import Floats
from mixrank.core.quantiles import median
from mixrank.priors.model import Prepared
from mixrank.priors.null import pooled_spread
from mixrank.priors.posterior import Posterior

_CORRELATIONS = np.linspace(0.01, 0.6, 60)
_TYPICAL = 0.2
"""The mean correlation that faint effects give two comparisons' z-scores, where there are any."""
_CHANCE_OF_NONE = 1 / 3
_LARGEST_Z = 3
_LEAST_REAL = 0.2
"""A gene's normals carry the shift of its point mass too, but as if they had at least this probability."""


@dataclass(frozen=True, eq=False)
class Faint:
    totals: Floats
    """Each row's sum of bounded z-scores."""
    counts: Floats
    effect: float
    """The share of a z-score's variance that is a common effect."""
    noise: float
    """The share that is common noise."""

    @classmethod
    def learn(cls, data: Sequence[Prepared], design: Floats) -> Faint:
        """The share of common effects is its posterior mean, given the comparisons' mean correlation."""
        n, (totals, counts), squares = len(data), np.zeros((2, len(data[0].usable))), 0.0
        for one in data:
            z = _bounded(one)
            totals[one.usable] += z
            counts += one.usable
            squares += float(z @ z)
        product = (float(totals @ totals) - squares) / max(float(counts @ (counts - 1)), 1)
        observed = product / max(squares / counts.sum(), 0.01)
        noise = float(design.sum() - n) / (n * (n - 1))
        spread = np.mean([pooled_spread(one.null_spread or 0, one.spread_df)[0] for one in data])
        # Chance correlations average out over pairs, but for the part that comes from a common control.
        error = spread * np.sqrt(1 / (n * (n - 1)) + (noise * (1 - noise)) ** 2)
        shares = np.r_[0, _CORRELATIONS]
        prior = np.r_[_CHANCE_OF_NONE, (1 - _CHANCE_OF_NONE) * softmax(-_CORRELATIONS / _TYPICAL)]
        misfit = (observed - noise - shares * (1 - noise)) / error
        effect = float(softmax(np.log(prior) - misfit**2 / 2) @ shares)
        return cls(totals, counts, effect, max(noise * (1 - effect), 0))

    def moved(self, posterior: Posterior, data: Prepared) -> Posterior:
        """A comparison's own posterior, given what the others tell of the common effect and noise."""
        genes, common = data.genes, self.effect + self.noise
        n_others = self.counts[data.usable] - 1
        divisor = 1 - common + common * n_others
        others = (self.totals[data.usable] - _bounded(data)) / divisor
        # Each normal trusts the estimate so far, and further once the noise is partly known.
        trust = np.clip(posterior.means / np.where(genes.estimate == 0, 1, genes.estimate), 0, 1)
        firmer = trust / (1 - (1 - trust) * self.noise * common * n_others / divisor)
        effect = self.effect * others * np.minimum(median(genes.se), _LARGEST_Z * genes.se)
        shift = (1 - firmer) * effect / np.maximum(1 - posterior.null, _LEAST_REAL)
        shift += (firmer - trust) * genes.estimate - firmer * self.noise * others * genes.se
        # The shift is as uncertain as it is large, so that it makes no sign sure.
        return replace(posterior, means=posterior.means + shift, sds=np.sqrt(posterior.sds**2 + shift**2))


def _bounded(data: Prepared) -> Floats:
    return np.clip(data.genes.estimate / data.genes.se, -_LARGEST_Z, _LARGEST_Z)
