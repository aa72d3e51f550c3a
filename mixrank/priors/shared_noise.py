"""Noise that genes share, learnt from the residuals. docs/model.md explains it.

Each residual contrast is one more draw of the noise in the estimates. So a regression across genes, of
the z-scores on the standardised residuals, finds the part of this study's noise that follows the usual
patterns. Real effects often follow those patterns too, so only a share of that part is removed.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from mixrank.core.arrays import Floats
from mixrank.core.quantiles import median, robust_sd

MAX_SAMPLES = 2000
_MOST_PATTERNS = 20
_GENES_PER_PATTERN = 20
_VALUES_AT_ONCE = 200_000
_RARE_SLOPE = 2.4
"""In its own sds: noise gives a larger slope in one study of sixty."""
_PRIOR_ODDS = 0.4
"""That effects are unrelated to the patterns, if they lie in the bulk of genes as much as in the tails."""


@dataclass(frozen=True)
class SharedNoise:
    z_shift: Floats
    """What to subtract from each gene's z-score."""
    variance_left: Floats
    """The share of each gene's residual variance that then remains."""
    null_spread: float
    """The sd of the log variance of null z-scores, between repeats of this study."""
    spread_df: int
    z_left: float
    """The sd of the predicted part that was not removed."""


def shared_noise(
    estimate: Floats, se: Floats, residuals: Floats, sigma: Floats, df: int
) -> SharedNoise | None:
    """`residuals` is genes x samples with `df` degrees of freedom; `sigma` is the moderated residual sd."""
    n_genes = len(se)
    if df < 2 or n_genes < _GENES_PER_PATTERN:
        return None
    gram, squares = _gram(residuals, sigma)
    variances, directions = (part[..., : -df - 1 : -1] for part in np.linalg.eigh(gram))
    if n_genes > df + 1:  # A sample that was entered twice brings no draw of its own.
        df = int(np.count_nonzero(variances > 0.02 * median(variances)))
    if df < 2 or variances[df - 1] <= 0:
        return None
    variances = variances[:df]

    n_patterns = min(df, _MOST_PATTERNS, n_genes // _GENES_PER_PATTERN)
    patterns = np.ascontiguousarray(directions[:, :n_patterns].T) @ residuals.T / sigma
    leading = variances[:n_patterns]
    rest = variances[n_patterns:].mean() if df > n_patterns else leading[-1]
    # The variance of one contrast given the others: what no pattern explains.
    own = df / (np.sum(1 / leading) + (df - n_patterns) / rest)

    # Without an intercept, effects that mostly go one way would load on the patterns.
    z, level = estimate / se, median(se) / se
    slopes = robust_slopes(z, np.vstack([patterns, level]))
    z, slopes = z - slopes[-1] * level, slopes[:-1]
    predicted = slopes @ patterns
    null_variances, unpredicted = (1 - own / leading) ** 2 / df, z - predicted
    inflation, bulk_inflation = np.mean(unpredicted**2) / own, _robust_variance(unpredicted) / own
    if bulk_inflation > 1 and slopes[0] ** 2 > _RARE_SLOPE**2 * null_variances[0]:
        # Most genes change, and along the leading pattern. It is signal, and no measure of the null's doubt.
        share, variances = 0.0, variances[int(df > 2) :]
    else:
        share = _share_to_remove(slopes, null_variances, df, inflation, bulk_inflation)
    # Its square is twice the mean squared correlation between genes.
    null_spread = float(np.sqrt(2 * np.var(variances / variances.mean(), ddof=1) / len(variances)))

    # A pattern may act more, or less, on the most variable genes.
    log_sigma = np.log(sigma / median(sigma))
    tilted = patterns * np.tanh(log_sigma / max(2 * median(np.abs(log_sigma)), 1e-3))
    predicted += robust_slopes(z - predicted, np.vstack([tilted, level]))[:-1] @ tilted

    kept, kept_of_rest = (own / values + (1 - share) ** 2 * (1 - own / values) for values in (leading, rest))
    change = (kept - kept_of_rest) @ patterns**2 / np.where(squares > 0, squares, 1)
    variance_left = np.maximum(kept_of_rest + change, kept.min())
    return SharedNoise(share * predicted, variance_left, null_spread, df - 1, (1 - share) * predicted.std())


def _gram(residuals: Floats, sigma: Floats) -> tuple[Floats, Floats]:
    """The standardised residuals' samples x samples mean products, and each gene's sum of squares."""
    gram, squares = np.zeros((residuals.shape[1],) * 2), np.empty(len(sigma))
    at_once = max(_VALUES_AT_ONCE // len(gram), 1024)
    for first in range(0, len(sigma), at_once):
        genes = slice(first, first + at_once)
        standardised = residuals[genes].T * (1 / sigma[genes])
        gram += standardised @ standardised.T
        squares[genes] = np.einsum("sg,sg->g", standardised, standardised)
    return gram / len(sigma), squares


def robust_slopes(z: Floats, patterns: Floats) -> Floats:
    """Regress `z` on the patterns with Cauchy weights, so that large effects do not steer the fit."""
    inverse = np.linalg.pinv(patterns @ patterns.T, hermitian=True)
    slopes, errors = np.zeros(len(patterns)), z
    for _ in range(4):
        error_variance = _robust_variance(errors)
        weights = 1 / (1 + errors**2 / (4 * error_variance))
        # Newton's method, with the curvature taken as the same for all genes.
        slopes += inverse @ (patterns @ (weights * errors)) / np.mean(weights * (2 * weights - 1))
        errors = z - slopes @ patterns
    # James-Stein: among independent genes the slopes are sampling error, and go to zero.
    chance = len(slopes) * error_variance / len(z)
    return slopes * (1 - chance / max(float(np.mean((z - errors) ** 2)), chance))


def _robust_variance(errors: Floats) -> float:
    return max(robust_sd(errors) ** 2, 1e-12)


def _share_to_remove(slopes: Floats, null_variances: Floats, df: int, inflation: float, bulk: float) -> float:
    """How much of the predicted part is noise, beyond what shrinkage would take anyway.

    `inflation` is the variance of the unpredicted z-scores, relative to noise, and `bulk` that of their
    centre. If effects follow the patterns, the slopes are inflated as much, and nothing should be removed. If
    not, the slopes are as large as `null_variances` say, and all should be; effects that lie in few genes
    speak for that. With no signal outside the patterns there is nothing to gain.
    """
    if inflation <= 1 or null_variances.sum() < 1e-12:
        return 0.0
    n_slopes = null_variances.sum() ** 2 / np.sum(null_variances**2)
    squares = n_slopes * np.sum(slopes**2) / null_variances.sum()
    # The slopes are multivariate t, since their variances rest on `df` residuals.
    misfit = np.log((df + squares) / (df + squares / inflation))
    log_bayes_factor = (n_slopes * np.log(inflation) - (df + n_slopes) * misfit) / 2
    log_odds = np.log(_PRIOR_ODDS * (inflation / bulk) ** 2) + log_bayes_factor
    return float(expit(log_odds) * np.sqrt(1 - 1 / inflation))
