"""What a prior predicts, to hold against the data."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr, stdtr

from mixrank.core.arrays import Floats
from mixrank.priors.observed import Observed
from mixrank.results.ranking import Ranking

_TYPICAL_GENES = 32


def z_scores(ranking: Ranking) -> Floats:
    """Estimate / standard error of the usable genes, as the model saw them."""
    genes = ranking.fit.data.genes
    return genes.estimate / genes.se


def differential_cdf(ranking: Ranking, t: Floats) -> Floats:
    """The prior probability of a true effect that is not null and at most `t`, averaged over the genes."""
    prior, genes = ranking.prior, _typical(ranking)
    real = ~prior.null[prior.members]
    weights, means, sds = (part[real] for part in prior.normals_at(genes)[:3])
    cdf = ndtr((t - means[..., None]) / np.maximum(sds, 1e-9 * genes.se)[..., None])
    return np.sum(weights[..., None] * cdf, axis=0).mean(axis=0)


def predictive_z_cdf(ranking: Ranking, z: Floats) -> Floats:
    """The probability that a z-score is at most `z`, averaged over the genes."""
    genes = _typical(ranking)
    normals = ranking.prior.normals_at(genes)
    sds = np.sqrt(normals.noise_factors + (normals.sds / genes.se) ** 2)
    standardised = (z - (normals.means / genes.se)[..., None]) / sds[..., None]
    cdf = stdtr(genes.df[:, None], standardised)
    return np.sum(normals.weights[..., None] * cdf, axis=0).mean(axis=0)


def _typical(ranking: Ranking) -> Observed:
    """Genes at even quantiles of the standard error."""
    genes = ranking.fit.data.genes
    places = (np.arange(_TYPICAL_GENES) + 0.5) * len(genes) / _TYPICAL_GENES
    return genes.take(np.argsort(genes.se)[places.astype(int)])
