"""The posterior columns of the table, for any number of genes."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from mixrank.core.arrays import Floats, Ints
from mixrank.priors.fit import Fit
from mixrank.priors.lattice import Lattice
from mixrank.priors.mixture import MixturePrior
from mixrank.priors.observed import Observed
from mixrank.priors.posterior import Posterior
from mixrank.scores.paper import rank_posterior_mean, tail_probability
from mixrank.scores.positions import position_quantiles, top_probability
from mixrank.scores.sizes import SIGNS, Direction, Ladder, Sizes, size_of

EXACT_UP_TO = 300_000
"""Genes x components squared: 33,000 genes under the paper's prior. Larger problems go through a lattice."""
_EFFECT_LEVEL, _RANK_TAIL = 0.95, 0.05
_FEW_COMPONENTS = 8
_SHARP = 15
"""Past this z-score a posterior is narrower than a cell of the lattice."""
_MOST_SHARP = 50_000


class Scores:
    """The columns that one fit's posterior gives, but for those that come from sorting.

    Those that set a gene against all others cost most, and are computed only when they are asked for.
    """

    def __init__(self, fit: Fit, direction: Direction, k: int) -> None:
        self._fit, self._direction, self._k = fit, direction, k
        genes = fit.data.genes
        if fit.borrowed:
            self._signs, self._genes, self._lattice = np.ones(len(genes)), genes, Lattice.exact(genes)
            return
        # Under a prior centred on zero, a negative estimate is the mirror image of a positive one.
        folded = direction == "both" and not fit.prior.means.any()
        self._signs = np.where(folded & (genes.estimate < 0), -1.0, 1.0)
        self._genes = replace(genes, estimate=self._signs * genes.estimate)
        self._lattice = _lattice(fit.prior, self._genes)

    @cached_property
    def of_effects(self) -> dict[str, Floats]:
        """The columns that depend on one gene alone."""
        columns = _effect_columns(self._posterior, self._lattice, self._genes, self._direction)
        low, high, signs = columns["pm_low"], columns["pm_high"], self._signs
        columns["pm"] *= signs
        columns["pm_low"], columns["pm_high"] = np.where(signs > 0, (low, high), (0.0 - high, 0.0 - low))
        return columns

    @cached_property
    def of_ranks(self) -> dict[str, Floats]:
        """The columns that set a gene against all others."""
        lattice, posterior, columns = self._lattice, self._posterior, self.of_effects
        if len(lattice.corners) > 1:
            exact = _too_precise(columns, self._genes, self._direction, self._k)
            lattice = lattice.with_exact(exact, self._genes)
            posterior = self._fit.posterior_at(lattice.points)
        return _rank_columns(posterior, lattice, columns["ppde"], self._direction, self._k)

    @cached_property
    def _posterior(self) -> Posterior:
        return self._fit.borrowed or self._fit.posterior_at(self._lattice.points)


def exceedance(fit: Fit, direction: Direction, size: float) -> Floats:
    """P(effect beyond `size` in the direction), gene by gene."""
    posteriors = [fit.borrowed] if fit.borrowed else map(fit.posterior_at, fit.data.genes.chunks(2000))
    parts = [np.sum([part.beyond(size, sign) for sign in SIGNS[direction]], axis=0) for part in posteriors]
    return np.minimum(np.concatenate(parts), 1)


def _lattice(prior: MixturePrior, genes: Observed) -> Lattice:
    if len(genes) * max(len(prior.weights), 3) ** 2 <= EXACT_UP_TO:
        return Lattice.exact(genes)
    # A few narrow components make a posterior turn faster, and cost less for each point.
    lattice = Lattice.around(genes, prior.end_means, 4 if len(prior.weights) <= _FEW_COMPONENTS else 1)
    negative = genes.estimate < 0
    return lattice.mirrored(negative) if negative.any() else lattice


def _effect_columns(
    posterior: Posterior, lattice: Lattice, genes: Observed, direction: Direction
) -> dict[str, Floats]:
    """Each is interpolated on its straightest scale."""
    low, high = posterior.interval(_EFFECT_LEVEL)
    in_units = {"pm": posterior.mean(), "pm_sd": posterior.sd(), "pm_low": low, "pm_high": high}
    columns = {
        name: genes.se * lattice.interpolate(values / lattice.points.se) for name, values in in_units.items()
    }

    lfsr = posterior.null + np.minimum(posterior.beyond(0, 1), posterior.beyond(0, -1))
    columns["lfsr"] = np.exp(lattice.interpolate(np.log(np.clip(lfsr, np.finfo(float).tiny, 1))))
    ppde = np.minimum(Sizes.of(posterior, direction).ppde(), np.nextafter(1, 0))
    columns["ppde"] = 0.0 - np.expm1(lattice.interpolate(np.log1p(-ppde)))
    return columns


def _too_precise(columns: dict[str, Floats], genes: Observed, direction: Direction, k: int) -> Ints:
    """Genes that the lattice would misplace: sharp ones, and precise ones near the top or place `k`."""
    size = size_of(columns["pm"], direction)
    places = [len(size) - min(place, len(size)) for place in (100, k, _MOST_SHARP)]
    head, cut, floor = np.partition(size, places)[places]
    # A gene's corners lie up to a fifth away from it.
    reach = np.sqrt((2.5 * columns["pm_sd"]) ** 2 + (0.25 * size) ** 2)
    near = (size + reach > head) | ((k > 100) & (np.abs(size - cut) < reach))
    z = np.abs(genes.estimate) / genes.se
    return np.flatnonzero((near & (z > 3)) | ((z > _SHARP) & (size >= max(floor, 0))))


def _rank_columns(
    posterior: Posterior, lattice: Lattice, ppde: Floats, direction: Direction, k: int
) -> dict[str, Floats]:
    points, counts = lattice.points, lattice.counts()
    sizes = Sizes.of(posterior, direction)
    # Small problems can afford finer steps, and many sharp genes need them.
    steps = np.clip((3e6 if len(posterior.weights) < 3 else 2e5) / max(sizes.weights.size, 1), 24, 4096)
    many_sharp = counts[np.abs(points.estimate) > 2 * _SHARP * points.se].sum() > 300
    per_fold = 24 if many_sharp else np.clip(steps / 40, 4, 24)
    # A step holds 3 / per_fold genes at the top, and 1 / per_fold of the genes above it further down.
    ladder = Ladder.spanning(sizes, counts).refined(
        lambda ladder: per_fold * np.diff(np.log(3 + ladder.expected)) > 1
    )

    n_genes = len(ppde)
    top_prob = np.minimum(lattice.interpolate(top_probability(ladder, k)), ppde)
    low, high = (
        np.ceil(lattice.interpolate(quantile) - 1e-6).clip(1, n_genes)
        for quantile in position_quantiles(ladder, (_RANK_TAIL, 1 - _RANK_TAIL))
    )
    return {
        "rpm": lattice.interpolate(rank_posterior_mean(ladder, steps)),
        "tpp": np.minimum(lattice.interpolate(tail_probability(ladder, k, steps)), ppde),
        "top_prob": top_prob * (k / max(top_prob.sum() * (1 + 1e-12), k)),
        "rank_low": low,
        # Genes that are not differential share all positions after those that are.
        "rank_high": np.where(ppde < 1 - _RANK_TAIL, n_genes, np.maximum(low, high)),
    }
