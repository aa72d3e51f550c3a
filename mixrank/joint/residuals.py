"""What the residuals of all comparisons tell together: each gene's variance, and the noise's patterns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixrank.core.arrays import Floats, Ints
from mixrank.core.effects import Effects
from mixrank.linear.variances import moderate
from mixrank.priors.model import Prepared

_MOST_SAMPLES = 500
_MOST_PATTERNS = 60
_GENES_PER_PATTERN = 20
_SAME_SAMPLE = 0.9
"""Residuals of two fits that correlate more than this come from one sample."""


class LinearFits:
    """The distinct linear fits behind some comparisons, all of which have residuals."""

    def __init__(self, effects: Sequence[Effects]) -> None:
        numbers: dict[int, int] = {}
        self.of: Ints = np.array([numbers.setdefault(id(one.residuals), len(numbers)) for one in effects])
        """The number of each comparison's fit."""
        self._firsts = np.unique(self.of, return_index=True)[1]
        self._effects = [effects[first] for first in self._firsts]
        self._stride = -(-sum(np.shape(one.residuals)[1] for one in self._effects) // _MOST_SAMPLES)

    @classmethod
    def behind(cls, effects: Sequence[Effects]) -> LinearFits | None:
        known = all(part is not None for one in effects for part in (one.residuals, one.unscaled_se, one.df))
        return cls(effects) if known else None

    def __len__(self) -> int:
        return len(self._effects)

    @cached_property
    def overlap(self) -> bool:
        """Whether two fits share samples, as separate analyses against one control do."""
        if len(self) == 1 or len({one.comparison.stratum for one in self._effects}) == len(self):
            return False
        columns = [_standardised(one, _variance(one), 1) for one in self._effects]
        columns = [part / np.maximum(np.linalg.norm(part, axis=0), 1e-100) for part in columns]
        sampled = np.hstack([part[:, :: self._stride] for part in columns])
        fit = np.repeat(np.arange(len(self)), [part[:1, :: self._stride].size for part in columns])
        return any(
            np.abs(part.T @ sampled)[:, fit != i].max() > _SAME_SAMPLE for i, part in enumerate(columns)
        )

    def related_variance(self, comparison: int) -> Floats | None:
        """Each gene's log variance in the other fits' samples."""
        if len(self) == 1 or self.overlap:
            return None
        squares, df = self._all_squares - _squares(self._effects[self.of[comparison]])
        known = (df > 1e-6) & (squares > 1e-9)
        return np.log(np.divide(squares, df, out=np.full(len(df), np.nan), where=known))

    @cached_property
    def _all_squares(self) -> Floats:
        return sum(map(_squares, self._effects), np.zeros(1))

    def patterns(self, data: Mapping[int, Prepared]) -> NoisePatterns | None:
        """Learn the patterns from residuals that the moderated variances in `data` have standardised."""
        blocks: list[Floats] = []
        dfs = []
        for one, first in zip(self._effects, self._firsts, strict=True):
            variance = np.full(len(one), np.nan)
            if (own := data.get(first)) is not None and not (self.overlap and blocks):
                variance[own.usable] = (own.plain.se / np.asarray(one.unscaled_se)[own.usable]) ** 2
            blocks.append(_standardised(one, variance, self._stride))
            share = blocks[-1].shape[1] / np.shape(one.residuals)[1]
            dfs.append(np.where(variance > 0, one.df, 0) * share)
        return NoisePatterns.learn(blocks, np.array(dfs), self.of)


@dataclass(frozen=True, eq=False)
class NoisePatterns:
    """The directions among genes along which noise varies most.

    A comparison's chance noise lies largely along them, so any two comparisons seem to share effects there.
    """

    scores: Floats
    """Patterns x genes."""
    own: Floats
    """For each comparison, the share of a typical gene's noise variance that no pattern explains."""
    left: Floats
    """Each gene's multiple of that share."""
    chance: float
    """The sd of the chance correlation between two comparisons, once the patterns are removed."""

    @classmethod
    def learn(cls, blocks: list[Floats], dfs: Floats, fit_of: Ints) -> NoisePatterns | None:
        """`blocks` holds each fit's standardised residuals, and `dfs` is fits x genes."""
        residuals, gene_df, fit_df = np.hstack(blocks), dfs.sum(axis=0), dfs.max(axis=1)
        complete = residuals[gene_df >= np.median(gene_df[gene_df > 0] if gene_df.any() else 1)]
        df = round(fit_df.sum())
        count = min(df, _MOST_PATTERNS, len(complete) // _GENES_PER_PATTERN)
        if df < 2 or count < 1:
            return None
        values, axes = (part[..., ::-1] for part in np.linalg.eigh(complete.T @ complete / len(complete)))
        rest = values[count:].sum() / (df - count) if df > count else values[count - 1]
        values, axes = values[:count], axes[:, :count]
        if min(values[-1], rest) < 1e-3:  # as when a sample was entered twice
            return None

        # The inverse of the residuals' covariance is 1 / rest, plus this along each pattern. Its diagonal
        # gives one sample's variance given all others, and its other entries their partial correlations.
        gains = 1 / values - 1 / rest
        fit = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        own = 1 / (1 / rest + np.bincount(fit, axes**2 @ gains) / np.maximum(fit_df, 1e-9))
        precisions = np.r_[1 / values, np.full(df - count, 1 / rest)]
        chance = precisions.std() / precisions.mean() / np.sqrt(df)

        scores = axes.T @ residuals.T
        distance = gains @ scores**2 + np.sum(residuals**2, axis=1) / rest
        left = moderate(distance / np.maximum(gene_df, 1e-9), gene_df, np.full(len(gene_df), np.nan))[0]
        return cls(scores, own.clip(0.05, 1)[fit_of], left, float(chance))


def _variance(effects: Effects) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(effects.usable, (effects.se / np.asarray(effects.unscaled_se)) ** 2, np.nan)


def _squares(effects: Effects) -> Floats:
    """Each gene's residual sum of squares, in units of the typical variance, and its degrees of freedom."""
    variance = _variance(effects)
    known = np.isfinite(variance) & np.isfinite(effects.df)
    typical = np.median(variance[known]) if known.any() else 1.0
    df = np.where(known, effects.df, 0)
    return np.array([df * np.where(known, variance / typical, 0), df])


def _standardised(effects: Effects, variance: Floats, stride: int) -> Floats:
    known = variance > 0
    scale = np.where(known, 1 / np.sqrt(np.where(known, variance, 1)), 0)
    return np.nan_to_num(np.asarray(effects.residuals)[:, ::stride] * scale[:, None])
