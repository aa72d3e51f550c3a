"""The estimates as the default model sees them: free of what is known to be noise."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mixrank.core.arrays import Floats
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
_WILD = 20
"""In median standard errors."""
_SMALL_IN_SE, _SMALL_IN_LOGS = 2.0, 0.25
"""A shift of all genes is taken for an artefact up to the larger of these."""


def cleaned(effects: Effects, related_variance: Floats | None) -> list[Prepared]:
    """One reading of the effects, or two where it is unclear whether their variances were moderated."""
    data = moderated(effects, related_variance)
    if data.steps:
        related = None if related_variance is None else related_variance[data.usable]
        return [_from_least_squares(effects, data, related)]
    # The errors of cells are nearly all from counting. Elsewhere, only wild errors cannot be biology.
    se = data.genes.se
    share = (
        quantile(se, 0.1) / se if effects.comparison.replicates == "cells" else (_WILD * median(se) / se) ** 2
    )
    data = replace(data, genes=replace(data.genes, coverage=_coverage(share)))
    genes, units = data.genes, effects.comparison.units
    if effects.comparison.moderated or not may_be_unmoderated(genes.se**2, genes.df):
        return [_centred(data, units)]
    # Among plain t-tests a small standard error brings a large z-score, which a prior would learn as signal.
    # Moderating twice is as bad, so the likelihood has to decide.
    twin = _remoderated(genes, genes.se**2, genes.df, 1.0, None)
    readings = data, replace(data, genes=twin, steps=(Moderated(has_trend(genes), by_likelihood=True),))
    return [_centred(reading, units) for reading in readings]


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
    precision = quantile(unscaled, 0.1) / unscaled
    genes = replace(genes, coverage=_coverage(precision ** (0.5 if is_counted(effects) else 2)))
    return _centred(replace(data, genes=genes), effects.comparison.units, noise.z_left if noise else 0.0)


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


def _centred(data: Prepared, units: str, z_left: float = 0.0) -> Prepared:
    """Measure effects from the unchanged genes, and add the doubt about where those lie to every error.

    `z_left` is the sd of the noise's patterns that remain in the z-scores.
    """
    genes, steps, typical_se = data.genes, data.steps, median(data.genes.se)
    shift, clear = null_centre(genes)
    if clear and abs(shift) > max(_SMALL_IN_SE * typical_se, _SMALL_IN_LOGS * units.startswith("log")):
        return replace(data, steps=(*steps, AllGenesMoved(shift)))
    if clear:
        genes, steps = replace(genes, estimate=genes.estimate - shift), (*steps, NullCentred(shift))
    # A strong pattern can pull the peak of the estimates off their median.
    doubt = min(_CENTRE_DOUBT * abs(median(genes.estimate)), z_left * typical_se)
    if not clear and abs(shift) > typical_se / 4:
        doubt = max(doubt, abs(shift))
    return replace(data, genes=replace(genes, se=np.hypot(genes.se, doubt)) if doubt else genes, steps=steps)


def _coverage(share: Floats) -> Floats:
    """At most one, and in steps, so that a lattice needs few layers."""
    return np.exp2(np.rint(2 * np.minimum(np.log2(share), 0)) / 2)
