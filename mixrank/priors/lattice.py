"""A few thousand points that stand for any number of genes.

A posterior depends on a gene only through its z-score, standard error, mean, degrees of freedom and coverage.
So it is computed at the corners of a grid of those; `grid.py` shows why sums over genes need no more.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.core.quantiles import lower_median
from mixrank.priors.grid import grid, numbered
from mixrank.priors.mixture import heights
from mixrank.priors.observed import Observed

_Z_STEP = 1 / 22
"""In log(4 + |z|): 0.2 at z = 0, 0.4 at z = 4, and 5% far out."""
_SE_STEP = 1 / 6
"""In log se."""
_MEAN_STEP = 0.6
"""In the share of the way from low to high expression."""
_DF_STEP = 0.006
"""In 1 / df, which is rounded and not interpolated, as is coverage."""
_COVERAGE_STEP = 0.1
_SIZE_STEP, _PRECISION_STEP = 1 / 64, 0.5
"""In log |estimate| and log |z|, for sharp genes."""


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
    def around(
        cls, genes: Observed, end_means: Floats | None, fineness: float = 1.0, se_fineness: float = 1.0
    ) -> Lattice:
        """Grid the genes by |z|, se and, between `end_means`, expression. Signs are dropped."""
        log_se = np.log(genes.se)
        axes = [
            (np.log1p(np.abs(genes.estimate) / (4 * genes.se)), _Z_STEP / fineness),
            (log_se, _SE_STEP / (fineness * se_fineness)),
        ]
        if end_means is not None and not np.isnan(genes.mean).any():
            axes.append((heights(genes.mean, end_means), _MEAN_STEP / fineness))
        strata, df, coverage = _strata(genes)
        (stratum, log_z, log_se, *height), corners, shares = grid(strata, axes, straight_z=True)
        if len(stratum) >= len(genes):
            return cls.exact(replace(genes, estimate=np.abs(genes.estimate)))
        se = np.exp(log_se)
        mean = np.full(len(se), np.nan)
        if height and end_means is not None:
            mean = np.interp(height[0], [0, 1], end_means)
        return cls(
            Observed(4 * np.expm1(log_z) * se, se, df[stratum], coverage[stratum], mean), corners, shares
        )

    @classmethod
    def by_size(cls, genes: Observed) -> Lattice:
        """Grid genes far from zero by |estimate| finely, and by |z| coarsely. Signs are dropped.

        Their posteriors are narrower than a cell of `around`, which would blur their order.
        """
        log_size = np.log(np.abs(genes.estimate))
        axes = [(log_size, _SIZE_STEP), (log_size - np.log(genes.se), _PRECISION_STEP)]
        (stratum, log_size, log_z), corners, shares = grid(np.zeros(len(genes), dtype=np.intp), axes)
        if len(stratum) >= len(genes):
            return cls.exact(replace(genes, estimate=np.abs(genes.estimate)))
        typical = (np.full(len(stratum), lower_median(x)) for x in (genes.df, genes.coverage, genes.mean))
        return cls(Observed(np.exp(log_size), np.exp(log_size - log_z), *typical), corners, shares)

    def mirrored(self, negative: Flags) -> Lattice:
        """Give the genes marked `negative` their sign back."""
        if not negative.any():
            return self
        points = Observed.joined([self.points, replace(self.points, estimate=-self.points.estimate)])
        return Lattice(points, self.corners + len(self.points) * negative, self.shares).pruned()[0]

    def patched(self, patches: Sequence[tuple[Ints, Lattice]]) -> Lattice:
        """Let other lattices stand for the genes that they number. Their points follow this one's."""
        n_corners = max(len(lattice.corners) for lattice in (self, *(patch for _, patch in patches)))
        spare = ((0, n_corners - len(self.corners)), (0, 0))
        corners, shares, first = (
            np.pad(self.corners, spare, "edge"),
            np.pad(self.shares, spare),
            len(self.points),
        )
        for genes, patch in patches:
            corners[:, genes], shares[:, genes] = first + patch.corners[0], 0
            own = slice(len(patch.corners))
            corners[own, genes], shares[own, genes] = first + patch.corners, patch.shares
            first += len(patch.points)
        return Lattice(
            Observed.joined([self.points, *(patch.points for _, patch in patches)]), corners, shares
        )

    def pruned(self) -> tuple[Lattice, Ints]:
        """Without the points that no gene uses; and the numbers of those that stay."""
        corners, kept = numbered(self.corners)
        return Lattice(self.points.take(kept), corners, self.shares), kept

    def counts(self, gene_weights: Floats | float = 1.0) -> np.ndarray:
        """How many genes each point stands for."""
        return np.bincount(self.corners.ravel(), (self.shares * gene_weights).ravel(), len(self.points))

    def interpolate(self, values: Floats) -> Floats:
        """From a value at each point to one for each gene."""
        return np.einsum("cg,cg->g", values.take(self.corners), self.shares)


def _strata(genes: Observed) -> tuple[Ints, Floats, Floats]:
    """Number the groups of nearly equal df and coverage, and give each group's average of both."""
    inverse_df = 1 / genes.df
    if not (np.ptp(inverse_df) or np.ptp(genes.coverage)):
        return np.zeros(len(genes), dtype=np.intp), genes.df[:1], genes.coverage[:1]
    keys = np.rint(np.log1p(8 * inverse_df) * (1 / (8 * _DF_STEP)))
    if np.ptp(genes.coverage):
        keys += (keys.max() + 1) * np.rint(np.log(genes.coverage) * (1 / _COVERAGE_STEP))
    stratum = numbered((keys - keys.min()).astype(np.intp))[0]
    sizes = np.bincount(stratum)
    with np.errstate(divide="ignore"):
        return stratum, sizes / np.bincount(stratum, inverse_df), np.bincount(stratum, genes.coverage) / sizes
