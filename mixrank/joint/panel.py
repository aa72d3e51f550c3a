"""`Panel`: the comparisons' z-scores side by side."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mixrank.core.arrays import Flags, Floats
from mixrank.core.quantiles import median
from mixrank.joint.residuals import NoisePatterns
from mixrank.priors.model import Prepared
from mixrank.priors.shared_noise import robust_slopes

DEFAULT_CHANCE = 0.2
"""The sd of the chance correlation between two comparisons' z-scores, where no residuals tell it."""
_LARGEST_Z = 200
_MOST_DF = 1000


@dataclass(frozen=True, eq=False)
class Panel:
    """The arrays are genes x comparisons, in single precision."""

    z: np.ndarray
    """Zero where a gene is not seen."""
    se: np.ndarray
    """The standard error that `z` is in units of."""
    seen: Flags
    df: float
    chance: float
    independent: bool = False
    """Whether each comparison has samples of its own."""

    @classmethod
    def of(cls, data: Mapping[int, Prepared], patterns: NoisePatterns | None) -> Panel:
        """The comparisons, by number, without what lies along the noise's patterns."""
        seen = np.array([data[j].usable for j in data])
        z, ses = np.zeros(seen.shape, np.float32), np.ones(seen.shape, np.float32)
        for row, j in enumerate(data):
            usable, genes = data[j].usable, data[j].genes
            if patterns:
                genes, scores = data[j].plain, patterns.scores.compress(usable, axis=1)
                plain = genes.estimate / genes.se
                left = np.sqrt(patterns.own[j] * patterns.left[usable])
                values, se = (plain - robust_slopes(plain, scores) @ scores) / left, genes.se * left
            else:
                values, se = genes.estimate / genes.se, genes.se
            z[row, usable], ses[row, usable] = values.clip(-_LARGEST_Z, _LARGEST_Z), se
        df = np.median([median(np.minimum(data[j].genes.df, _MOST_DF)) for j in data])
        return cls(z.T, ses.T, seen.T, max(float(df), 2), patterns.chance if patterns else DEFAULT_CHANCE)

    @property
    def joint_df(self) -> float:
        """Of a gene's variance in all comparisons at once. Moderation ties even separate estimates."""
        return self.df * (2 if self.independent else 1)

    def of_columns(self, kept: Flags) -> Panel:
        if kept.all():
            return self
        return replace(self, z=self.z[:, kept], se=self.se[:, kept], seen=self.seen[:, kept])

    def best_seen(self) -> Floats:
        """The z-scores of the genes that most comparisons have, with a null variance of about one."""
        count = self.seen.sum(axis=1)
        return self.z[count >= np.quantile(count[count > 0], 0.7)] * np.sqrt(1 - 1 / self.df)

    def precision(self) -> Floats:
        """How much larger a z-score an effect gives than is usual for its gene and its comparison."""
        logs = np.log(self.se)
        for axis in (0, 1, 0, 1):
            logs -= logs.sum(axis, keepdims=True, where=self.seen) / self.seen.sum(axis, keepdims=True).clip(
                1
            )
        return np.exp(-logs.clip(-3, 3))
