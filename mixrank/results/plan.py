"""What a study of another size would find. docs/plan.md explains the method."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mixrank.core.arrays import Floats, Ints
from mixrank.core.comparison import Comparison
from mixrank.core.errors import InputError
from mixrank.linear.variances import moderate
from mixrank.priors.fit import Fit, learn
from mixrank.priors.observed import Observed
from mixrank.results.summary import FALSE_SIGN_RATE
from mixrank.scores.order import svalues
from mixrank.scores.sizes import size_of

if TYPE_CHECKING:
    from mixrank.results.ranking import Ranking

WORLDS = 12
MOST_SIZES = 50
_LEADING = 1000


def plan(
    ranking: Ranking, sizes: Iterable[int] | None = None, *, n: float | None = None, seed: int = 0
) -> pd.DataFrame:
    """For each number of samples a group, the true top-`k` genes in the list, and the confident genes."""
    comparison = ranking.effects.comparison
    present = present_size(comparison) if n is None else _checked_size(n)
    if present is None:
        raise InputError(
            f"The number of samples is not known from {comparison.source}. "
            "Give the present number in each group as `n`."
        )
    planned = _larger_sizes(present) if sizes is None else _checked_sizes(sizes)
    rng = np.random.default_rng(seed)
    spread = ranking.fit.data.null_spread
    spread = 0.3 if spread is None else spread
    widths = np.exp(spread * ndtri((np.arange(WORLDS) + 0.5) / WORLDS))
    found = []
    for past, future in zip(widths, rng.permutation(widths), strict=True):
        truth, genes = _world(ranking.fit, past, rng)
        found.append(
            [
                _found(ranking, truth, _study(truth, genes, present / size, 2 * size - 2, future, rng))
                for size in planned
            ]
        )
    found = np.array(found)
    columns = {}
    for name, counts in zip(("hits", "confident"), np.moveaxis(found, 2, 0), strict=True):
        columns |= {name: counts.mean(0), f"{name}_low": counts.min(0), f"{name}_high": counts.max(0)}
    return pd.DataFrame(columns, pd.Index(planned, name="samples"))


def present_size(comparison: Comparison) -> float | None:
    """The size of two equal groups that are as precise as this study's; all samples if it has no groups."""
    if comparison.n_case and comparison.n_reference:
        return 2 / (1 / comparison.n_case + 1 / comparison.n_reference)
    return comparison.n_replicates


def size_words(comparison: Comparison) -> str:
    """What a plan's sizes count."""
    replicates = comparison.replicates or "samples"
    return replicates if comparison.n_replicates and not comparison.n_case else f"{replicates} a group"


def _larger_sizes(present: float) -> list[int]:
    """The next three of 2, 5, 10, 20, 50 and so on."""
    steps = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
    return [size for size in steps if size > 1.3 * present][:3]


def _checked_size(n: Any) -> float:
    if isinstance(n, bool) or not isinstance(n, Real) or not 1 <= float(n) < np.inf:
        raise InputError(f"`n` must be the present number of samples a group, such as 3; got {n!r}.")
    return float(n)


def _checked_sizes(sizes: Any) -> list[int]:
    values = list(sizes) if isinstance(sizes, Iterable) else [sizes]
    whole = all(isinstance(size, Real) and 2 <= float(size) <= 1e9 and size % 1 == 0 for size in values)
    if not whole or not 0 < len(values) <= MOST_SIZES:
        raise InputError(
            f"`sizes` must be from 1 to {MOST_SIZES} whole numbers of samples a group, each 2 or more, "
            f"such as [5, 10, 20]; got {sizes!r}."
        )
    return list(dict.fromkeys(map(int, values)))


def _refit(fit: Fit, genes: Observed, **changes: Any) -> Fit:
    data = replace(fit.data, plain=genes, genes=genes, **changes)
    if any(step.tag == "fitted" for step in fit.steps):
        return learn(fit.model, data)
    return Fit(fit.model, data, fit.prior)


def _world(fit: Fit, width: float, rng: np.random.Generator) -> tuple[Floats, Observed]:
    genes = fit.data.genes
    genes = genes.take(rng.integers(len(genes), size=len(genes)))
    fit = _refit(fit, replace(genes, estimate=genes.estimate, se=genes.se * np.sqrt(width)), null_spread=0.0)
    chosen, copies = _stand_ins(genes, rng)
    posterior = fit.posterior_at(fit.data.genes.take(chosen))
    below = (posterior.weights.cumsum(axis=0)[:, copies] < rng.random(len(copies))).sum(axis=0)
    component = np.minimum(below, len(posterior.weights) - 1)
    truth = rng.normal(posterior.means[component, copies], posterior.sds[component, copies])
    truth[below > component] = 0
    genes = genes.take(chosen[copies])
    return truth, replace(genes, se=genes.se / np.sqrt(_variance_ratio(genes.df, rng)))


def _stand_ins(genes: Observed, rng: np.random.Generator) -> tuple[Ints, Ints]:
    size = np.abs(genes.estimate)
    order = np.argsort(-size * size / genes.se)
    rest = len(order) - _LEADING
    step = max(rest // (2 * _LEADING), 1)
    places = np.arange(len(order))
    places[_LEADING:] -= (places[_LEADING:] - _LEADING) % step
    kept, copies = np.unique(places, return_inverse=True)
    return order[kept], copies


def _variance_ratio(df: Floats, rng: np.random.Generator) -> Floats:
    df = np.minimum(df, 1e12)
    return rng.chisquare(df) / df


def _study(
    truth: Floats, genes: Observed, ratio: float, residual_df: float, width: float, rng: np.random.Generator
) -> Observed:
    se, df = genes.se * np.sqrt(ratio), genes.df
    estimate = rng.normal(truth, se * np.sqrt(width))
    if np.isfinite(df).any():
        df = np.full(len(df), float(residual_df))
        variance, df = moderate(se**2 * _variance_ratio(df, rng), df, genes.mean)
        se = np.sqrt(variance)
    return replace(genes, estimate=estimate, se=se, df=df)


def _found(ranking: Ranking, truth: Floats, genes: Observed) -> tuple[int, int]:
    study = replace(ranking, fit=_refit(ranking.fit, genes), stored=None)
    usable, size = study.fit.data.usable, size_of(truth, ranking.direction)
    rank, pm, lfsr = (study.columns[name][usable] for name in ("rank", "pm", "lfsr"))
    best = np.argsort(-size)[: ranking.k]
    hits = np.count_nonzero((rank[best] <= ranking.k) & (size[best] > 0))
    lfsr = lfsr[size_of(pm, ranking.direction) > 0]
    return hits, np.count_nonzero(svalues(lfsr) <= FALSE_SIGN_RATE) if len(lfsr) else 0
