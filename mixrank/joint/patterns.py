"""The patterns of effects across comparisons that many genes follow."""

from __future__ import annotations

import numpy as np

from mixrank.core.arrays import Floats
from mixrank.joint.factors import common_factors
from mixrank.joint.noise import Noise

_MOST_FACTORS = 12
_MOST_LINES = 8
_LINES_UP_TO = 60
"""With more comparisons, a gene's factors are known well enough without."""


def learn_patterns(z: Floats, noise: Noise) -> list[Floats]:
    """Comparisons x factors loadings: of all common factors, and of each line that strong genes lie along."""
    n_comparisons = z.shape[1]
    z = np.arcsinh(z / 8) * 8
    white = noise.whiten(z)
    # The strongest genes tell the patterns best, but none may set one alone.
    length = np.sum(white**2, axis=1)
    excess = np.maximum(length - n_comparisons - np.sqrt(2 * n_comparisons), 0)
    weights = excess / (excess + 2 * np.sqrt(2 * n_comparisons)) / (1 + excess / (25 * n_comparisons))
    if weights.sum() < 5:
        return []
    strong = np.flatnonzero(weights)
    z, white, weights = z[strong], white[strong], weights[strong]
    moments = (z.T * weights) @ z / weights.sum()
    floor = np.quantile(np.diag(moments) / noise.variances, 0.1).clip(1, 1.3) if n_comparisons > 2 else 1
    signal = moments - floor * noise.matrix()
    ratio = n_comparisons * np.sum(weights**2) / weights.sum() ** 2
    least = np.mean(np.diag(moments)) * (np.sqrt(ratio) + ratio) * 1.2
    loadings = common_factors(signal, min(_MOST_FACTORS, n_comparisons - 1), least, np.diag(signal).clip(0))
    if not loadings.size:
        return []

    basis = np.linalg.qr(noise.whiten(loadings.T).T)[0]
    scores = white @ basis
    patterns = [loadings]
    if loadings.shape[1] > 1 and n_comparisons <= _LINES_UP_TO:
        lines = _lines(scores, weights, min(2 * loadings.shape[1] - 1, _MOST_LINES))
        patterns += [line[:, None] for line in noise.colour(lines @ basis.T)]
    return patterns


def _lines(scores: Floats, weights: Floats, count: int) -> Floats:
    """Lines through the origin that the genes cluster around, as unit rows."""
    lengths = np.sum(scores**2, axis=1)
    weights = weights * lengths / (lengths + 9) ** 2
    candidates = np.argsort(-lengths, kind="stable")[:200]
    candidates = scores[candidates] / np.sqrt(lengths[candidates, None])
    along = (candidates @ scores.T) ** 2
    chosen, best = [], np.zeros(len(scores))
    for _ in range(count):
        chosen.append(np.argmax(np.maximum(along, best) ** 2 @ (weights / np.maximum(lengths, 1e-9))))
        best = np.maximum(best, along[chosen[-1]])
    lines = candidates[chosen]
    for _ in range(15):
        along = lines @ scores.T
        shares = np.exp((along**2 - np.max(along**2, axis=0)) / 2)
        shares *= weights / shares.sum(axis=0)
        lines = (shares * along) @ scores + 1e-9 * lines
        lines /= np.linalg.norm(lines, axis=1, keepdims=True)
    return lines
