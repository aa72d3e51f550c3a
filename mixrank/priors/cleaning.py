"""The estimates as the default model sees them: free of what is known to be noise."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mixrank.core.arrays import Floats, thrifty
from mixrank.core.effects import Effects
from mixrank.core.quantiles import median, quantile
from mixrank.core.steps.modelling import AllGenesMoved, Moderated, NullCentred, SharedNoiseModelled
from mixrank.linear.variances import may_be_unmoderated, variance_trend
from mixrank.priors.model import Prepared, has_trend, is_counted, moderated
from mixrank.priors.null import null_centre
from mixrank.priors.observed import Observed
from mixrank.priors.shared_noise import MAX_SAMPLES, SharedNoise, shared_noise
from mixrank.priors.variance_mixture import FEWEST_GENES, moderate_freely

_CENTRE_DOUBT = 1.75
"""The sd of the centre, in distances between the estimates' peak and their median."""
_SMALL_IN_SE, _SMALL_IN_LOGS = 2.0, 0.25
"""A shift of all genes is taken for an artefact up to the larger of these."""


def cleaned(effects: Effects, related_variance: Floats | None) -> list[Prepared]:
    """One reading of the effects, or two where it is unclear whether their variances were moderated."""
    data = moderated(effects, related_variance)
    if data.steps:
        related = None if related_variance is None else related_variance[data.usable]
        return [_from_least_squares(effects, data, related)]
    data = _centred(data, effects.comparison.units)
    genes = data.genes
    if effects.comparison.replicates == "cells":  # Their errors are nearly all from counting.
        return [replace(data, genes=replace(genes, coverage=_coverage(genes.se, 1)))]
    if effects.comparison.moderated or not may_be_unmoderated(genes.se**2, genes.df):
        return [data]
    # Among plain t-tests a small standard error brings a large z-score, which a prior would learn as signal.
    # Moderating twice is as bad, so the likelihood has to decide.
    twin = _remoderated(genes, genes.se**2, genes.df, 1.0, None)
    return [data, replace(data, genes=twin, steps=(Moderated(has_trend(genes), True), *data.steps))]


def _from_least_squares(effects: Effects, data: Prepared, related: Floats | None) -> Prepared:
    """Remove a share of the noise that genes have in common, and moderate the variances that remain."""
    assert effects.unscaled_se is not None
    usable, genes = data.usable, data.genes
    unscaled, df = effects.unscaled_se[usable], np.broadcast_to(effects.df, len(effects))[usable]
    variance = (effects.se[usable] / unscaled) ** 2
    if noise := _shared(effects.residuals, data, unscaled, df):
        variance *= noise.variance_left
        genes = replace(genes, estimate=genes.estimate - noise.z_shift * genes.se)
        steps = (*data.steps, SharedNoiseModelled())
        data = replace(data, steps=steps, null_spread=noise.null_spread, spread_df=noise.spread_df)
    if len(genes) >= FEWEST_GENES:
        genes = _remoderated(genes, variance, df, unscaled, related)
    # Weak counts are in part more variable by nature. Missing values say nothing of the kind.
    genes = replace(genes, coverage=_coverage(unscaled, 0.5 if is_counted(effects) else 2))
    data = _centred(replace(data, genes=genes), effects.comparison.units)
    if not noise:
        return data
    # A strong pattern can pull the peak of the estimates off their median. The centre is then that unsure.
    genes = data.genes
    doubt = min(_CENTRE_DOUBT * abs(median(genes.estimate)), noise.z_left * median(genes.se))
    return replace(data, genes=replace(genes, se=np.sqrt(genes.se**2 + doubt**2)))


def _shared(residuals: Floats | None, data: Prepared, unscaled: Floats, df: Floats) -> SharedNoise | None:
    if residuals is None or residuals.shape[1] > MAX_SAMPLES:
        return None
    residuals = residuals if data.usable.all() else residuals.T.compress(data.usable, axis=1).T
    genes, most_df = data.genes, min(int(np.ceil(df.max())), residuals.shape[1] - 1)
    return shared_noise(genes.estimate, genes.se, residuals, genes.se / unscaled, most_df)


def _remoderated(
    genes: Observed, variance: Floats, df: Floats, unscaled: Floats | float, related: Floats | None
) -> Observed:
    trend = variance_trend(variance, df, genes.mean, related)
    variance, df = moderate_freely(variance, df, trend.variance, genes.mean)
    return replace(genes, se=unscaled * np.sqrt(variance), df=df)


def _centred(data: Prepared, units: str) -> Prepared:
    genes = data.genes
    if not (shift := null_centre(genes)):
        return data
    if abs(shift) > max(_SMALL_IN_SE * median(genes.se), _SMALL_IN_LOGS * units.startswith("log")):
        return replace(data, steps=(*data.steps, AllGenesMoved(shift)))
    genes = replace(genes, estimate=genes.estimate - shift)
    return replace(data, genes=genes, steps=(*data.steps, NullCentred(shift)))


def _coverage(imprecision: Floats, power: float) -> Floats:
    """Each gene's precision beside the best tenth's, to a power; in steps, so that a lattice needs few."""
    log_share = power * np.minimum(np.log2(quantile(imprecision, 0.1) / imprecision), 0)
    return thrifty(np.exp2(np.rint(2 * log_share) / 2))
