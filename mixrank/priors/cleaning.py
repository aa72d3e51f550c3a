"""The estimates as the default model sees them: free of what is known to be noise."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mixrank.core.arrays import Floats
from mixrank.core.effects import Effects
from mixrank.core.steps.modelling import AllGenesMoved, Moderated, NullCentred, SharedNoiseModelled
from mixrank.linear.variances import may_be_unmoderated, variance_trend
from mixrank.priors.model import Prepared, has_trend, moderated
from mixrank.priors.null import null_centre
from mixrank.priors.shared_noise import shared_noise
from mixrank.priors.variance_mixture import FEWEST_GENES, moderate_freely

_SMALL_IN_SE, _SMALL_IN_LOGS = 2.0, 0.25
"""A shift of all genes is taken for an artefact up to the larger of these."""
K = dict(lp=2, raw=0, dc=0., cq=0.1, cp=0.5, ccp=1.0)


def cleaned(
    effects: Effects, related: Floats | None, more_residuals: tuple[Floats, int] | None
) -> list[Prepared]:
    """One reading of the effects, or two where it is unclear whether their variances were moderated."""
    data = moderated(effects, related)
    if data.steps:
        data = _from_residuals(
            effects, data, None if related is None else related[data.usable], more_residuals
        )
        data = _centred(data, effects.comparison.units)
        g = data.genes
        doubt = K["dc"] * np.median(g.estimate)
        return [replace(data, genes=replace(g, se=np.hypot(g.se, doubt)))]
    data = _centred(data, effects.comparison.units)
    genes = data.genes
    if effects.comparison.replicates == "cells":
        coverage = np.minimum(np.quantile(genes.se, K["cq"]) / genes.se, 1) ** K["ccp"]
        genes = replace(genes, coverage=np.exp2(np.rint(np.log2(coverage) * 2) / 2))
        data = replace(data, genes=genes)
    if effects.comparison.moderated or not may_be_unmoderated(genes.se**2, genes.df):
        return [data]
    # Among plain t-tests a small standard error brings a large z-score, which a prior would learn as signal.
    # Moderating twice is as bad, so the likelihood has to decide.
    trend = variance_trend(genes.se**2, genes.df, genes.mean)
    variance, df = moderate_freely(genes.se**2, genes.df, trend.variance, genes.mean)
    steps = (Moderated(has_trend(genes), by_likelihood=True), *data.steps)
    return [data, replace(data, genes=replace(genes, se=np.sqrt(variance), df=df), steps=steps)]


def _centred(data: Prepared, units: str) -> Prepared:
    genes = data.genes
    if not (shift := null_centre(genes)):
        return data
    if abs(shift) > max(_SMALL_IN_SE * np.median(genes.se), _SMALL_IN_LOGS * units.startswith("log")):
        return replace(data, steps=(*data.steps, AllGenesMoved(shift)))
    genes = replace(genes, estimate=genes.estimate - shift)
    return replace(data, genes=genes, steps=(*data.steps, NullCentred(shift)))


def _from_residuals(
    effects: Effects, data: Prepared, related: Floats | None, more_residuals: tuple[Floats, int] | None
) -> Prepared:
    """Remove a share of the noise that genes have in common, and moderate the variances that remain."""
    assert effects.unscaled_se is not None
    usable, genes = data.usable, data.genes
    unscaled, df = effects.unscaled_se[usable], np.broadcast_to(effects.df, len(effects))[usable]
    variance = (effects.se[usable] / unscaled) ** 2
    if (residuals := effects.residuals) is not None:
        residuals = residuals if usable.all() else residuals.T.compress(usable, axis=1).T
        most_df = min(int(np.ceil(df.max())), residuals.shape[1] - 1)
        sigma = genes.se / unscaled
        if more_residuals is not None:
            residuals = np.hstack([residuals, more_residuals[0][usable] * sigma[:, None]])
            most_df += more_residuals[1]
        if noise := shared_noise(genes.estimate, genes.se, residuals, sigma, most_df):
            variance *= noise.variance_left
            genes = replace(genes, estimate=genes.estimate - noise.z_shift * genes.se)
            steps = (*data.steps, SharedNoiseModelled())
            data = replace(data, steps=steps, null_spread=noise.null_spread, spread_df=noise.spread_df)
    if len(genes) >= FEWEST_GENES:
        trend = variance_trend(variance, df, genes.mean, related)
        variance, df = moderate_freely(variance, df, trend.variance, genes.mean)
        genes = replace(genes, se=unscaled * np.sqrt(variance), df=df)
    coverage = np.minimum(np.quantile(unscaled, K["cq"]) / unscaled, 1) ** (K["cp"] if any(type(s).__name__ == "CountsFitted" for s in effects.comparison.steps) else K["lp"])
    if K["raw"]: coverage = coverage * (data.plain.se / genes.se) ** K["raw"]
    genes = replace(genes, coverage=np.exp2(np.rint(np.log2(coverage) * 2) / 2))
    return replace(data, genes=genes)
