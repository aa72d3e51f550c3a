"""What a study of another size would find. docs/plan.md explains the method.

Each of a few *worlds* is a set of true effects and variances that could have given this study. In each, a new
study of every size is drawn and ranked as this one was. The spread between the worlds gives the ranges.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from mixrank.core.arrays import Floats, Ints
from mixrank.core.comparison import Comparison
from mixrank.core.errors import InputError
from mixrank.core.steps.modelling import PriorFitted
from mixrank.linear.variances import moderate
from mixrank.priors.fit import Fit, learn
from mixrank.priors.null import pooled_spread
from mixrank.priors.observed import Observed
from mixrank.results.summary import confident_rows
from mixrank.scores.sizes import size_of

if TYPE_CHECKING:
    from mixrank.results.ranking import Ranking

WORLDS = 12
LEVEL = 0.95
MOST_SIZES = 50
_LEADING = 1000
_QUANTILES = (np.arange(WORLDS) + 0.5) / WORLDS


class World(NamedTuple):
    truth: Floats
    genes: Observed
    """With their true standard errors, at the present size."""
    overstated: Floats
    """What a study would report for those, over what they are."""


class Noise(NamedTuple):
    """How far one study's errors differ from their standard errors, because genes share noise."""

    width: float
    """The variance of a typical null z-score."""
    tilt: float
    """How its log rises with each sd of log se. The noisiest genes hold most of the largest effects."""

    def on(self, se: Floats) -> Floats:
        log_se = np.log(se)
        place = np.clip((log_se - np.median(log_se)) / max(log_se.std(), 1e-6), -2, 2)
        return se * np.sqrt(self.width * np.exp(self.tilt * place))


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
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"`seed` must be a whole number, zero or more; got {seed!r}.")

    found, n_genes = (
        _simulate(ranking, planned, present, np.random.default_rng(seed)),
        len(ranking.fit.data.genes),
    )
    hits, confident = found[..., 0], found[..., 1]
    columns = _with_range("hits", hits, hits.mean(axis=0), min(ranking.k, n_genes))
    # A few worlds with thousands of confident genes would carry a mean far from what is likely.
    columns |= _with_range("confident", confident, np.median(confident, axis=0), n_genes)
    table = pd.DataFrame(columns, pd.Index(planned, name="samples"))
    if not len(confident_rows(ranking)):  # Every world has some effects, but this study may have none.
        table[["hits_low", "confident_low"]] = 0.0
    return table


def present_size(comparison: Comparison) -> float | None:
    """The size of two equal groups that are as precise as this study's; all samples if it has no groups."""
    if comparison.n_case and comparison.n_reference:
        return 2 / (1 / comparison.n_case + 1 / comparison.n_reference)
    return comparison.n_replicates and comparison.n_replicates / (2 if _has_groups(comparison) else 1)


def size_words(comparison: Comparison) -> str:
    """What a plan's sizes count."""
    return (comparison.replicates or "samples") + " a group" * _has_groups(comparison)


def _has_groups(comparison: Comparison) -> bool:
    return bool(comparison.n_case or not comparison.n_replicates)


def _larger_sizes(present: float) -> list[int]:
    """The next three of 2, 5, 10, 20, 50 and so on."""
    steps = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
    return [size for size in steps if size > 1.3 * present][:3]


def _checked_size(n: Any) -> float:
    if isinstance(n, bool) or not isinstance(n, Real) or not 1 <= float(n) <= 1e9:
        raise InputError(f"`n` must be the present number of samples a group, such as 3; got {n!r}.")
    return float(n)


def _checked_sizes(sizes: Any) -> list[int]:
    values = list(islice(sizes, MOST_SIZES + 1)) if isinstance(sizes, Iterable) else [sizes]
    whole = all(isinstance(size, Real) and 2 <= float(size) <= 1e9 and size % 1 == 0 for size in values)
    if not whole or not 0 < len(values) <= MOST_SIZES:
        raise InputError(
            f"`sizes` must be from 1 to {MOST_SIZES} whole numbers of samples a group, each 2 or more, "
            f"such as [5, 10, 20]; got {sizes!r}."
        )
    return list(dict.fromkeys(map(int, values)))


def _simulate(ranking: Ranking, sizes: list[int], present: float, rng: np.random.Generator) -> Floats:
    """Worlds x sizes x (hits, confident genes)."""
    fit, n_groups = ranking.fit, 1 + _has_groups(ranking.effects.comparison)
    spread, spread_df = pooled_spread(fit.data.null_spread or 0.0, fit.data.spread_df)
    # Even quantiles in random order, so that few worlds still span what may happen.
    past_tilts, tilts, log_widths = (spread * rng.permutation(ndtri(_QUANTILES)) for _ in range(3))
    found = np.empty((WORLDS, len(sizes), 2))
    overstated = _overstatement(fit.data.genes)
    pilot = replace(fit.data.genes, se=fit.data.genes.se / overstated)
    for i, past_width in enumerate(_past_widths(pilot, spread, spread_df)):
        world = _world(fit, pilot, overstated, Noise(past_width, past_tilts[i]), rng)
        # A real study would have residuals to take some of its tilt out with, which these lack.
        noise, luck = Noise(np.exp(log_widths[i] - spread**2 / 2), tilts[i] / 2), rng.integers(2**63)
        for j, size in enumerate(sizes):
            df = max(n_groups * size - 2, 1)
            # The same luck at every size: a row does not depend on which others were asked for.
            genes = _new_study(world, present / size, df, noise, np.random.default_rng(luck))
            study = _refit(fit, genes, spread_df=df if fit.data.spread_df else 0.0)
            found[i, j] = _found(replace(ranking, fit=study, stored=None), world.truth)
    return found


def _central_variance(genes: Observed) -> float:
    """The variance of the z-scores, as their median tells it."""
    median = np.median(np.abs(genes.estimate) / genes.se)
    return max(float(median / stdtrit(np.median(genes.df), 0.75)) ** 2, 0.01)


def _overstatement(genes: Observed) -> Floats:
    """How many times too large each standard error is, as those of genes with a read or two are.

    It shows in a band of standard errors whose z-scores vary far less than they should, and than the others'.
    """
    bands = np.array_split(np.argsort(genes.se), np.clip(len(genes) // 300, 1, 10))
    variances = np.array([_central_variance(genes.take(band)) for band in bands])
    factors = np.ones(len(genes))
    for band, share in zip(bands, variances / min(variances.max(), 1), strict=True):
        factors[band] = share**-0.5 if share < 0.5 else 1
    return factors


def _past_widths(genes: Observed, spread: float, spread_df: float) -> Floats:
    """For each world, the variance of this study's null z-scores.

    The variance of the central z-scores is part noise and part signal. The noise's log is t-distributed
    between studies, and their ratio may be of any order of magnitude.
    """
    central = _central_variance(genes)
    widths = central / (1 + np.geomspace(1e-3, 100 * max(central, 1), 1000))
    t = np.log(widths) / spread + spread / 2
    log_density = -(spread_df + 1) / 2 * np.log1p(t**2 / spread_df)
    cdf = np.cumsum(np.exp(log_density - log_density.max()))
    return np.interp(_QUANTILES, cdf / cdf[-1], widths)


def _refit(fit: Fit, genes: Observed, **changes: Any) -> Fit:
    """A prior that the user supplied stays as it is."""
    data = replace(fit.data, plain=genes, genes=genes, **changes)
    return learn(fit.model, data) if PriorFitted() in fit.steps else Fit(fit.model, data, fit.prior)


def _world(fit: Fit, pilot: Observed, overstated: Floats, noise: Noise, rng: np.random.Generator) -> World:
    """Learn the prior from resampled genes, taking `noise` as known, and draw from their posteriors."""
    drawn = rng.integers(len(pilot), size=len(pilot))
    genes = pilot.take(drawn)
    fit = _refit(fit, replace(genes, se=noise.on(genes.se)), null_spread=0.0, spread_df=1e6)
    chosen, copies = _stand_ins(genes)
    posterior = fit.posterior_at(fit.data.genes.take(chosen))
    passed = (posterior.weights.cumsum(axis=0)[:, copies] < rng.random(len(copies))).sum(axis=0)
    component = np.minimum(passed, len(posterior.weights) - 1)
    truth = rng.normal(posterior.means[component, copies], posterior.sds[component, copies])
    truth[passed > component] = 0
    rows = drawn[chosen[copies]]
    genes = pilot.take(rows)
    return World(
        truth, replace(genes, se=genes.se / np.sqrt(_variance_ratio(genes.df, rng))), overstated[rows]
    )


def _stand_ins(genes: Observed) -> tuple[Ints, Ints]:
    """A few thousand genes, and which of them stands for each gene. The leading ones stand for themselves."""
    order, places = np.argsort(-(genes.estimate**2) / genes.se), np.arange(len(genes))
    step = max(len(genes) // (2 * _LEADING), 1)
    places[_LEADING:] = np.minimum(places[_LEADING:] // step * step + step // 2, len(genes) - 1)
    kept, copies = np.unique(places, return_inverse=True)
    return order[kept], copies


def _variance_ratio(df: Floats, rng: np.random.Generator) -> Floats:
    """An estimated variance over the true one."""
    df = np.clip(df, 1, 1e12)
    return rng.chisquare(df) / df


def _new_study(
    world: World, ratio: float, residual_df: int, noise: Noise, rng: np.random.Generator
) -> Observed:
    """Estimates with `ratio` times this study's variance, and standard errors as a model would see them."""
    se, df = world.genes.se * np.sqrt(ratio), world.genes.df
    estimate = rng.normal(world.truth, noise.on(se))
    if np.isfinite(df).any():
        df = np.full(len(df), float(residual_df))
        variance, df = moderate(se**2 * _variance_ratio(df, rng), df, world.genes.mean)
        se = np.sqrt(variance)
    return replace(world.genes, estimate=estimate, se=se * world.overstated, df=df)


def _found(study: Ranking, truth: Floats) -> tuple[int, int]:
    """The hits and the confident genes. As in `top_prob`, a gene with no effect is never a hit."""
    size, rank = size_of(truth, study.direction), study.columns["rank"][study.fit.data.usable]
    best = np.argsort(-size)[: study.k]
    return int(np.sum((rank[best] <= study.k) & (size[best] > 0))), len(confident_rows(study))


def _with_range(name: str, counts: Floats, centre: Floats, most: int) -> dict[str, Floats]:
    """The range is a prediction interval for one more world, on the arcsine scale."""
    angles = np.arcsin(np.sqrt(counts / most))
    reach = stdtrit(WORLDS - 1, (1 + LEVEL) / 2) * np.sqrt(1 + 1 / WORLDS) * angles.std(axis=0, ddof=1)
    low, high = (
        most * np.sin(np.clip(angles.mean(axis=0) + way, 0, np.pi / 2)) ** 2 for way in (-reach, reach)
    )
    return {
        name: centre.round(1),
        f"{name}_low": np.floor(np.minimum(low, centre)),
        f"{name}_high": np.ceil(np.maximum(high, centre)),
    }
