"""The same comparisons within each stratum, and how shared subjects correlate them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.core.effect_set import EffectSet
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.design.build import Design
from mixrank.design.question import Question

_GENES = 2_000
"""So many genes are enough to measure a correlation that all share."""


def fit_strata(question: Question, fit: Callable[[Flags, str], tuple[Design, EffectSet]]) -> EffectSet:
    """Fit each stratum apart, since its variances and its normalisation are its own."""
    assert question.strata is not None
    fits, effects, skipped = [], dict[str, Effects](), dict[str, str]()
    for code, stratum in enumerate(question.strata.categories):
        key = partial(stratum_key, stratum=stratum, n_cases=len(question.targets))
        try:
            design, found = fit(question.complete & (question.strata.codes == code), stratum)
        except InputError as error:
            skipped |= {key(name): str(error) for name in question.targets}
            continue
        fits.append((design, found))
        skipped |= {key(name): why for name, why in found.skipped.items()}
        effects |= {key(name): one for name, one in found.items()}
    if not effects:
        name, why = next(iter(skipped.items()))
        raise InputError(f"No stratum can be compared. For {name!r}: {why}")
    return EffectSet(effects, _correlation(fits, question), skipped)


def stratum_key(case: str, stratum: str, n_cases: int) -> str:
    """The name of a comparison within a stratum. It depends on what was asked, not on what was answered."""
    return stratum if n_cases == 1 else f"{case} in {stratum}"


def _correlation(fits: list[tuple[Design, EffectSet]], question: Question) -> Floats | None:
    subjects = None if question.subjects is None else question.subjects.codes
    own = [np.eye(len(found)) if found.correlation is None else found.correlation for _, found in fits]
    if (
        subjects is None
        or np.bincount(np.concatenate([np.unique(subjects[d.used]) for d, _ in fits])).max() < 2
    ):
        return None if all(found.correlation is None for _, found in fits) else block_diag(*own)

    # Within a stratum the design knows better than the residuals. Rescaling to it keeps a valid matrix.
    covariance = _sandwich(fits, subjects)
    edges = np.cumsum([0, *map(len, own)])
    parts = [slice(start, stop) for start, stop in pairwise(edges)]
    rescale = block_diag(
        *(_power(known, 0.5) @ _power(covariance[at, at], -0.5) for known, at in zip(own, parts, strict=True))
    )
    correlation = rescale @ covariance @ rescale.T
    for known, at in zip(own, parts, strict=True):
        correlation[at, at] = known
    return correlation


def _sandwich(fits: list[tuple[Design, EffectSet]], subjects: Ints) -> Floats:
    """The estimates' covariance with subjects as the independent units (Liang and Zeger 1986), over genes.

    An estimate's error is a weighted sum of its samples' errors, for which the residuals stand in. This
    holds whether a subject shifts all its samples alike, or responds to a treatment in its own way.
    """
    residuals, weights = [], []
    for design, found in fits:
        one = next(iter(found.values()))
        assert one.residuals is not None
        some = one.residuals[:: max(1, len(one) // _GENES)]
        lengths = np.linalg.norm(some, axis=1, keepdims=True)
        residuals.append(np.divide(some, lengths, out=np.zeros(some.shape), where=lengths > 0))
        answered = [name in found for name in design.comparisons]
        weights.append(design.contrasts[answered] @ np.linalg.pinv(design.matrix))
    errors, hat = np.hstack(residuals), block_diag(*weights)
    everywhere = np.all([part.any(axis=1) for part in residuals], axis=0)
    errors = errors[everywhere] if everywhere.sum() > _GENES / 20 else errors
    owners = np.concatenate([subjects[design.used] for design, _ in fits])
    covariance = np.zeros((len(hat), len(hat)))
    for subject in np.unique(owners):
        own = owners == subject
        covariance += hat[:, own] @ (errors[:, own].T @ errors[:, own]) @ hat[:, own].T
    return covariance


def _power(symmetric: Floats, exponent: float) -> Floats:
    values, vectors = np.linalg.eigh(symmetric)
    kept = values > 1e-10 * values.max()
    return vectors[:, kept] * values[kept] ** exponent @ vectors[:, kept].T
