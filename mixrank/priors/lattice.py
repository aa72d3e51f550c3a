"""A few thousand points that stand for any number of genes.

A posterior depends on a gene only through a few numbers. It is computed at the corners of the grid cells
that hold genes, and interpolated; a sum over genes becomes a weighted sum over corners.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.priors.observed import Observed

_Z_STEP = 1 / 28
"""In log(4 + |z|): 0.15 at z = 0, 0.3 at z = 4, and 4% far out."""
_SE_STEP = 1 / 7
"""In log se."""
_MEAN_STEP = 1 / 3
"""In the share of the way from low to high expression."""
_DF_STEP = 0.004
"""In 1 / df, which is rounded and not interpolated, as is coverage."""
_COVERAGE_STEP = 0.05


@dataclass(frozen=True)
class Lattice:
    points: Observed
    corners: Ints
    """Corners x genes: the points around each gene."""
    shares: Floats
    """Corners x genes: their interpolation weights."""

    @classmethod
    def exact(cls, genes: Observed) -> Lattice:
        """Each gene is its own point."""
        return cls(genes, np.arange(len(genes))[None], np.ones((1, len(genes))))

    @classmethod
    def around(cls, genes: Observed, end_means: Floats | None, fineness: float = 1.0) -> Lattice:
        """Grid the genes by |z|, se and, between `end_means`, expression. Signs are dropped."""
        size, log_se = np.abs(genes.estimate) / genes.se, np.log(genes.se)
        z_knots = 4 * np.expm1(_steps(np.log1p(size.max() / 4), _Z_STEP / fineness))
        se_knots = log_se.min() + _steps(np.ptp(log_se), _SE_STEP / fineness)
        axes = [(size, z_knots), (log_se, se_knots), (genes.mean, np.array([np.nan]))]
        if end_means is not None and not np.isnan(genes.mean).any():
            knots = end_means[0] + np.ptp(end_means) * _steps(1, _MEAN_STEP / fineness)
            axes[2] = np.clip(genes.mean, *end_means), knots

        keys, df, coverage = _strata(genes)
        offsets, shares = np.zeros(1, dtype=np.intp), np.ones((1, len(genes)))
        for values, knots in axes:
            keys, offsets = keys * len(knots), offsets * len(knots)
            if len(knots) > 1:
                cell = np.clip(np.searchsorted(knots, values) - 1, 0, len(knots) - 2)
                upper = shares * ((values - knots[cell]) / np.diff(knots)[cell])
                keys, offsets, shares = keys + cell, np.r_[offsets, offsets + 1], np.r_[shares - upper, upper]

        cell_of_gene, cells = pd.factorize(keys)
        point_keys, corners = np.unique(offsets[:, None] + cells, return_inverse=True)
        if len(point_keys) >= len(genes):
            return cls.exact(replace(genes, estimate=np.abs(genes.estimate)))
        stratum, *places = np.unravel_index(point_keys, (len(df), *(len(knots) for _, knots in axes)))
        size, log_se, mean = (knots[place] for (_, knots), place in zip(axes, places, strict=True))
        points = Observed(size * np.exp(log_se), np.exp(log_se), df[stratum], coverage[stratum], mean)
        return cls(points, corners.take(cell_of_gene, axis=1), np.maximum(shares, 0, out=shares))

    def mirrored(self, negative: Flags) -> Lattice:
        """Give the genes marked `negative` their sign back."""
        return self._extended(
            replace(self.points, estimate=-self.points.estimate), self.corners + len(self.points) * negative
        )

    def with_exact(self, which: Ints, genes: Observed) -> Lattice:
        """Make the genes numbered `which` their own points."""
        corners = self.corners.copy()
        corners[:, which] = len(self.points) + np.arange(len(which))
        return self._extended(genes.take(which), corners)

    def counts(self, gene_weights: Floats | float = 1.0) -> np.ndarray:
        """How many genes each point stands for."""
        return np.bincount(self.corners.ravel(), (self.shares * gene_weights).ravel(), len(self.points))

    def interpolate(self, values: Floats) -> Floats:
        """From a value at each point to one for each gene."""
        return np.einsum("cg,cg->g", values.take(self.corners), self.shares)

    def _extended(self, more: Observed, corners: Ints) -> Lattice:
        """Add points, and drop those that `corners` no longer names."""
        used = np.zeros(len(self.points) + len(more), dtype=bool)
        used[corners] = True
        pairs = zip(vars(self.points).values(), vars(more).values(), strict=True)
        points = Observed(*(np.concatenate(pair)[used] for pair in pairs))
        return Lattice(points, (np.cumsum(used) - 1).take(corners), self.shares)


def _steps(length: float, step: float) -> Floats:
    """Even knots from 0 to `length`, at most `step` apart."""
    return np.linspace(0, length, 1 + int(np.ceil(length / step - 1e-9)))


def _strata(genes: Observed) -> tuple[Ints, Floats, Floats]:
    """Number the groups of nearly equal df and coverage, and give each group's average of both."""
    inverse_df = 1 / genes.df
    if not (np.ptp(inverse_df) or np.ptp(genes.coverage)):
        return np.zeros(len(genes), dtype=np.intp), genes.df[:1], genes.coverage[:1]
    keys = np.rint(np.log1p(8 * inverse_df) / (8 * _DF_STEP)) * 1000 + np.rint(
        genes.coverage / _COVERAGE_STEP
    )
    stratum = pd.factorize(keys, sort=True)[0]
    sizes = np.bincount(stratum)
    with np.errstate(divide="ignore"):
        return stratum, sizes / np.bincount(stratum, inverse_df), np.bincount(stratum, genes.coverage) / sizes
