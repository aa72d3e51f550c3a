"""The patterns of effects across comparisons that many genes follow."""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc, softmax

from mixrank.core.arrays import Floats
from mixrank.joint.factors import common_factors
from mixrank.joint.noise import Noise

_MOST_FACTORS = 12
_MOST_LINES = 8
_LINES_UP_TO = 60
"""With more comparisons, a gene's factors are known well enough without."""
_FEWEST_STRONG = 5
_NULL_WIDTH = 1.15
"""Real null z-scores have heavier tails than normal ones, so their variance is taken to be this."""


def learn_patterns(z: Floats, noise: Noise) -> list[Floats]:
    """Comparisons x factors loadings: of the common factors, of lines among them, and of "all alike"."""
    n = z.shape[1]
    alike = np.ones((n, 1))
    z = 8 * np.arcsinh(z / 8)  # One huge z-score must not set a pattern.
    white = noise.whiten(z)
    weights = _strength(np.sum(white**2, axis=1), n)
    if (total := weights.sum()) < _FEWEST_STRONG:
        return [alike]
    strong = np.flatnonzero(weights)
    z, white, weights = z[strong], white[strong], weights[strong] / total
    moments = (z.T * weights) @ z
    # Genes that were chosen for their strength have more than the usual noise.
    selection = np.quantile(np.diag(moments) / noise.variances, 0.1).clip(1, 1.3) if n > 2 else 1
    signal = moments - selection * noise.matrix()
    ratio = n * np.sum(weights**2)
    by_chance = 1.2 * np.mean(np.diag(moments)) * (np.sqrt(ratio) + ratio)
    loadings = common_factors(signal, min(_MOST_FACTORS, n - 1), by_chance, np.diag(signal).clip(0))
    if not (count := loadings.shape[1]):
        return [alike]
    if count == 1 or n > _LINES_UP_TO:
        return [loadings, alike]
    basis = np.linalg.qr(noise.whiten(loadings.T).T)[0]
    lines = _lines(white @ basis, weights, min(2 * count - 1, _MOST_LINES))
    return [loadings, *noise.colour(lines @ basis.T)[:, :, None], alike]


def _strength(lengths: Floats, n: int) -> Floats:
    """A gene's say in the patterns, from its sum of `n` squared z-scores: none for noise, and bounded."""
    spread = np.sqrt(2 * n)
    excess = np.maximum(lengths - n - spread, 0)
    as_strong = len(lengths) - np.argsort(np.argsort(lengths))
    by_chance = len(lengths) * chdtrc(n, lengths / _NULL_WIDTH)
    return np.maximum(1 - by_chance / as_strong, 0) * excess / (excess + 2 * spread) / (1 + excess / (25 * n))


def _lines(scores: Floats, weights: Floats, count: int) -> Floats:
    """Lines through the origin that the genes cluster around, as unit rows: soft k-means for directions."""
    lengths = np.sum(scores**2, axis=1) + 1e-9
    weights = weights * lengths / (lengths + 9) ** 2
    strongest = np.argsort(-lengths, kind="stable")[:200]
    candidates = scores[strongest] / np.sqrt(lengths[strongest, None])
    # Start from the strong genes whose directions, one after another, best cover all others'.
    along = (candidates @ scores.T) ** 2
    chosen, best = [], np.zeros(len(scores))
    for _ in range(count):
        chosen.append(np.argmax(np.maximum(along, best) ** 2 @ (weights / lengths)))
        best = np.maximum(best, along[chosen[-1]])
    lines = candidates[chosen]
    for _ in range(15):
        along = lines @ scores.T
        lines = (softmax(along**2 / 2, axis=0) * weights * along) @ scores + 1e-12 * lines
        lines /= np.linalg.norm(lines, axis=1, keepdims=True)
    return lines
