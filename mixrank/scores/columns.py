"""The posterior columns of the table, for any number of genes."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from mixrank.core.arrays import Floats, Ints
from mixrank.core.quantiles import quantile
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
_RESOLVED, _MUCH_IN_PEAKS = 7, 0.05
_SHARP = 12
"""Past this z-score a posterior is narrower than a cell of the lattice."""
_HEAD = 100
"""So many top genes have their places worked out one by one."""


class Scores:
    """The columns that one fit's posterior gives, but for those that come from sorting.

    Each is computed when it is first asked for, at the lattice's points, and then interpolated on its
    straightest scale.
    """

    def __init__(self, fit: Fit, direction: Direction, k: int) -> None:
        self._fit, self._direction, self._k = fit, direction, k
        genes = fit.data.genes
        # Under a prior centred on zero, a negative estimate is the mirror image of a positive one.
        folded = direction == "both" and not (fit.prior.means.any() or fit.borrowed)
        self._signs = 1 - 2.0 * (folded & (genes.estimate < 0))
        self._genes = replace(genes, estimate=self._signs * genes.estimate)
        self._lattice = Lattice.exact(genes) if fit.borrowed else _lattice(fit.prior, self._genes)
        self._posterior = fit.borrowed or fit.posterior_at(self._lattice.points)

    def __getitem__(self, name: str) -> Floats:
        match name:
            case "pm" | "pm_sd" | "lfsr" | "ppde":
                return getattr(self, name)
            case "pm_low" | "pm_high":
                return self._interval[int(name == "pm_high")]
        return self._rank_columns[name]

    @cached_property
    def pm(self) -> Floats:
        return self._signs * self._in_units(self._posterior.mean())

    @cached_property
    def pm_sd(self) -> Floats:
        return self._in_units(self._posterior.sd())

    @cached_property
    def lfsr(self) -> Floats:
        log_lfsr = np.log(np.maximum(self._posterior.lfsr(), np.finfo(float).tiny))
        return np.exp(self._lattice.interpolate(log_lfsr))

    @cached_property
    def ppde(self) -> Floats:
        ppde = np.minimum(Sizes.of(self._posterior, self._direction).ppde(), np.nextafter(1, 0))
        return 0.0 - np.expm1(self._lattice.interpolate(np.log1p(-ppde)))

    @cached_property
    def _interval(self) -> tuple[Floats, Floats]:
        low, high = map(self._in_units, self._posterior.interval(_EFFECT_LEVEL))
        ends = self._signs * low + 0.0, self._signs * high + 0.0  # Adding zero turns -0 into 0.
        return np.minimum(*ends), np.maximum(*ends)

    def _in_units(self, effects: Floats) -> Floats:
        return self._genes.se * self._lattice.interpolate(effects / self._lattice.points.se)

    @cached_property
    def _rank_columns(self) -> dict[str, Floats]:
        """The columns that set a gene against all others."""
        lattice, posterior = self._lattice, self._posterior
        if len(lattice.corners) > 1 and (patches := self._patches()):
            lattice, kept = lattice.patched(patches).pruned()
            patched = (self._fit.posterior_at(patch.points) for _, patch in patches)
            posterior = Posterior.joined([posterior, *patched]).take(kept)
        # The paper's scores are exact wherever that is cheap.
        rough = len(posterior.weights) > 2 or len(lattice.corners) > 1 or self._fit.borrowed is not None
        sizes = Sizes.of(posterior, self._direction, rough and len(self._genes) > 2 * _HEAD)
        return _rank_columns(sizes, lattice, self.ppde, self._k)

    def _patches(self) -> list[tuple[Ints, Lattice]]:
        """Better lattices for the genes that this one would misplace."""
        genes, size, k = self._genes, size_of(self.pm, self._direction), self._k
        head, cut = (-np.partition(-size, n - 1)[n - 1] for n in np.minimum([_HEAD, k], len(size)))
        z = np.abs(genes.estimate) / genes.se
        # A gene's corners lie up to a quarter of its size away from it, or less if it is sharp.
        reach = np.sqrt((2.5 * self.pm_sd) ** 2 + (np.where(z > _SHARP, 0.05, 0.25) * size) ** 2)
        near = (z > 3) & ((size + reach > head) | ((k > _HEAD) & (np.abs(size - cut) < reach)))
        patches = []
        if len(exact := np.flatnonzero(near)):
            patches.append((exact, Lattice.exact(genes.take(exact))))
        if len(sharp := np.flatnonzero(~near & (z > _SHARP) & (size > 0))):
            part = genes.take(sharp)
            patches.append((sharp, Lattice.by_size(part).mirrored(part.estimate < 0)))
        return patches


def exceedance(fit: Fit, direction: Direction, size: float) -> Floats:
    """P(effect beyond `size` in the direction), gene by gene."""
    posteriors = [fit.borrowed] if fit.borrowed else map(fit.posterior_at, fit.data.genes.chunks(2000))
    parts = [np.sum([part.beyond(size, sign) for sign in SIGNS[direction]], axis=0) for part in posteriors]
    return np.minimum(np.concatenate(parts), 1)


def _lattice(prior: MixturePrior, genes: Observed) -> Lattice:
    if len(genes) * max(len(prior.weights), 3) ** 2 <= EXACT_UP_TO:
        return Lattice.exact(genes)
    fineness, se_fineness = 1.2, 1.0
    resolved = (prior.alphas == 0) & (prior.peaks > _RESOLVED * quantile(genes.se, 0.01))
    if len(prior.weights) <= _FEW_COMPONENTS:
        # A few narrow components make a posterior turn faster, and cost less for each point.
        fineness = 5
    elif prior.weights @ resolved > _MUCH_IN_PEAKS:
        # A peak at a fixed size makes it turn for the genes that are precise enough to resolve it.
        fineness, se_fineness = 1.4, 1.7
    return Lattice.around(genes, prior.end_means, fineness, se_fineness).mirrored(genes.estimate < 0)


def _rank_columns(sizes: Sizes, lattice: Lattice, ppde: Floats, k: int) -> dict[str, Floats]:
    points, counts = lattice.points, lattice.counts()
    # Small problems can afford finer steps, and many sharp genes need them.
    steps = np.clip((1e5 if sizes.rough else 3e6) / max(sizes.weights.size, 1), 24, 4096)
    many_sharp = counts[np.abs(points.estimate) > 2 * _SHARP * points.se].sum() > 300
    per_fold = 16 if many_sharp else np.clip(steps / 40, 4, 24)
    # A step holds 3 / per_fold genes at the top, and 1 / per_fold of the genes above it further down.
    ladder = Ladder.spanning(sizes, counts).refined(
        lambda ladder: per_fold * np.diff(np.log(3 + ladder.expected)) > 1
    )

    n_genes = len(ppde)
    top_prob = np.minimum(lattice.interpolate(top_probability(ladder, k)), ppde)
    low, high = (
        np.ceil(lattice.interpolate(end) - 1e-6).clip(1, n_genes)
        for end in position_quantiles(ladder, (_RANK_TAIL, 1 - _RANK_TAIL))
    )
    return {
        "rpm": lattice.interpolate(rank_posterior_mean(ladder, steps)),
        "tpp": np.minimum(lattice.interpolate(tail_probability(ladder, k, steps)), ppde),
        "top_prob": top_prob * (k / max(top_prob.sum() * (1 + 1e-12), k)),
        "rank_low": low,
        # Genes that are not differential share all positions after those that are.
        "rank_high": np.where(ppde < 1 - _RANK_TAIL, n_genes, np.maximum(low, high)),
    }
