"""Questions about a gene in all comparisons at once.

Each comparison's posterior is already given all the data, but how the posteriors depend on each other is not
known. So each error probability is an upper bound.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from mixrank.core.arrays import Floats, in_all_rows
from mixrank.priors.fit import Fit
from mixrank.priors.posterior import Posterior

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_HOPELESS = 0.01
"""A claim less likely than this is given up as false."""


class Answer(NamedTuple):
    """Arrays with an entry for each row."""

    size: Floats
    """What to rank by; not finite where the question cannot be asked."""
    error: Floats
    columns: dict[str, np.ndarray]


def shared(fits: Sequence[Fit], at_least: int, signs: Sequence[int]) -> Answer:
    """That at least so many effects have one sign."""
    pm = _means(fits)
    reached = np.array([-np.sort(-sign * pm, axis=0)[at_least - 1] for sign in signs])
    sign, size = np.take(signs, reached.argmax(axis=0)), reached.max(axis=0)
    # Of the n surest, n - at_least + 1 must be wrong for the claim to fail: Markov's inequality, for each n.
    expected = np.sort([wrong_sign(fit, sign) for fit in fits], axis=0).cumsum(axis=0)[at_least - 1 :]
    error = np.min(expected / np.arange(1, len(expected) + 1)[:, None], axis=0)
    average = np.nansum(pm, axis=0) / np.maximum(np.isfinite(pm).sum(axis=0), 1)
    return Answer(size, error, {"pm": sign * size, "pm_average": average})


def specific(fits: Sequence[Fit], here: int, signs: Sequence[int]) -> Answer:
    """That one effect has its sign and is larger than all others.

    The posteriors are taken as independent. They move together, which only makes a gap between them surer.
    """
    pm = _means(fits)
    sign = np.take(signs, np.argmax(np.multiply.outer(signs, pm[here]), axis=0))
    sizes = np.nan_to_num(np.abs(pm), nan=-np.inf)
    sizes[here] = -np.inf
    runner_up = sizes.argmax(axis=0)
    elsewhere = pm[runner_up, np.arange(len(sign))]
    size = sign * pm[here] - sizes.max(axis=0)

    wrong, own = wrong_sign(fits[here], sign), _posterior(fits[here])
    rows = np.flatnonzero(np.isfinite(size) & (wrong < 1 - _HOPELESS))
    genes = _numbers(fits[here])[rows]
    # Gauss-Hermite quadrature over this effect, of the probability that every other is smaller.
    effects = sign[rows] * own.means[:, genes] + np.multiply.outer(_NODES, own.sds[:, genes])
    weights = np.multiply.outer(_NODE_WEIGHTS / _NODE_WEIGHTS.sum(), own.weights[:, genes]) * (effects > 0)
    larger = weights.copy()
    for fit in (*fits[:here], *fits[here + 1 :]):
        open_ = np.flatnonzero(fit.data.usable[rows] & (larger.sum(axis=(0, 1)) > _HOPELESS))
        other, genes, bound = _posterior(fit), _numbers(fit)[rows[open_]], effects[..., open_]
        beyond = sum(
            weight * (ndtr((mean - bound) / sd) + ndtr((-mean - bound) / sd))
            for weight, mean, sd in zip(
                other.weights[:, genes], other.means[:, genes], other.sds[:, genes], strict=True
            )
        )
        larger[..., open_] *= np.maximum(1 - beyond, 0)
    error = np.ones(len(sign))
    hopeful = larger.sum(axis=(0, 1)) > _HOPELESS
    error[rows] = np.where(hopeful, wrong[rows] + np.sum(weights - larger, axis=(0, 1)), 1)
    return Answer(size, error, {"pm": pm[here], "pm_elsewhere": elsewhere, "runner_up": runner_up})


def anywhere(fits: Sequence[Fit], unchanged: Floats, signs: Sequence[int]) -> Answer:
    """That some effect is not zero. `unchanged` is the probability that all z-scores together are noise."""
    pm = _means(fits)
    sizes = np.nan_to_num(np.abs(pm) if len(signs) > 1 else signs[0] * pm, nan=-np.inf)
    where = sizes.argmax(axis=0)
    error = unchanged if len(signs) > 1 else np.ones(len(where))
    for fit, means in zip(fits, pm, strict=True):
        # As in Bonferroni's rule: otherwise every comparison's rare false alarms would add up here.
        error = np.minimum(error, len(fits) * wrong_sign(fit, np.where(means < 0, min(signs), max(signs))))
    return Answer(sizes.max(axis=0), error, {"pm": pm[where, np.arange(len(where))], "comparison": where})


def _posterior(fit: Fit) -> Posterior:
    """Not `fit.posterior`, which would keep that of every comparison of a screen."""
    return fit.borrowed or fit.posterior_at(fit.data.genes)


def _means(fits: Sequence[Fit]) -> Floats:
    return np.array([in_all_rows(_posterior(fit).mean(), fit.data.usable) for fit in fits])


def _numbers(fit: Fit) -> np.ndarray:
    """Each row's number among the usable genes."""
    return np.cumsum(fit.data.usable) - 1


def wrong_sign(fit: Fit, sign: np.ndarray | int) -> Floats:
    """The probability that each row's effect does not have this sign; one where the gene was set aside."""
    posterior, usable = _posterior(fit), fit.data.usable
    sign = np.broadcast_to(sign, len(usable))[usable]
    opposite = np.sum(posterior.weights * ndtr(-sign * posterior.means / posterior.sds), axis=0)
    return np.nan_to_num(in_all_rows(posterior.null + opposite, usable), nan=1)
