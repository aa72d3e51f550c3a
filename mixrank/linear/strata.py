"""The residual variance that suits each contrast, and its degrees of freedom.

The residuals fall into strata: the groups, or else within and between subjects. Weights and the subjects'
variance make the strata alike in a typical gene, but each gene departs from that by a log variance of
`spread`. A contrast draws the share c[k] of its variance from stratum k, whose mean square has d[k] degrees
of freedom. A blend b of the mean squares then errs by

    sum(2 b^2 / d) + spread * sum((b - c)^2),

which is least for b = (spread * c + base) * d / (2 + spread * d), with `base` such that b sums to one. Two
over that error is its degrees of freedom. With no spread this is the pooled variance. With much, it is that
of Welch's test, of the paired t-test, or of a t-test on the subjects' means, as the contrast requires.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import digamma, polygamma

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.linear.basis import LinearModel, compact, membership
from mixrank.linear.least_squares import Solver, reciprocal
from mixrank.linear.readings import Readings, typical_weights

_FEWEST_DF = 0.5
_LARGEST_RATIO = 1e4


@dataclass(frozen=True, eq=False)
class Strata:
    members: Any
    """Strata x samples; or strata x subjects, and then what is within subjects is one stratum more."""
    spent: Floats
    """Strata x 1: the degrees of freedom that the fixed effects take."""
    typical_df: Floats
    shares: Any
    """Contrasts x strata."""
    caution: Floats
    """Strata x 1: how much larger a stratum's variance was taken to be than it was measured."""
    lacks_subjects: Flags
    """The contrasts that compare subjects, though no two subjects are left to show how those differ."""
    spread: float = 0.0

    def squares(self, whitened: Floats, solver: Solver, idle: Flags | None = None) -> tuple[Floats, Floats]:
        """Strata x genes: sums of squares, and their degrees of freedom. `idle` values give none."""
        seen, total_df = solver.weights > 0, solver.df
        if idle is not None:
            total_df = total_df * (1 - (idle & seen).sum(axis=0) * reciprocal(seen.sum(axis=0)))
            seen = seen & ~idle
        if solver.model.has_subjects:
            members = solver.model.members
            between = (members @ (whitened * np.sqrt(solver.weights))) ** 2 * solver.inverse_totals
            squares = _with_rest(self.members @ between, np.einsum("sg,sg->g", whitened, whitened))
            counts = _with_rest(self.members @ (members @ seen > 0).astype(float), seen.sum(axis=0))
        else:
            squares, counts = self.members @ whitened**2, self.members @ seen.astype(float)
        df = (counts - self.spent).clip(0)
        # Missing values can leave degrees of freedom where a typical gene has none.
        df = np.where(df.sum(axis=0) > 1e-6, df, counts)
        return squares * self.caution, df * (total_df * reciprocal(df.sum(axis=0)))

    def blend(self, squares: Floats, df: Floats) -> tuple[Floats, Floats]:
        """Each contrast's residual variance and degrees of freedom; one row if they are the same for all."""
        if not self.spread:
            total = df.sum(axis=0, keepdims=True)
            return squares.sum(axis=0) * reciprocal(total), total
        shares, spread = self.shares, self.spread
        damping = 1 / (2 + spread * df)
        squares, trust = squares * damping, df * damping
        drawn = shares @ trust
        base = (1 - spread * drawn) * reciprocal(trust.sum(axis=0))
        variance = spread * (shares @ squares) + base * squares.sum(axis=0)
        error = base * (1 - spread * drawn) + spread * (shares**2 @ (1 - spread * trust))
        return variance, np.where(base > 0, 2 * reciprocal(error), 0)


def make_strata(typical: Solver, groups: Ints, caution: Floats) -> Strata:
    """The strata of a gene with the shared weights of `typical`. `caution` is for each sample."""
    model, influence, weights = typical.model, typical.influence(), typical.weights
    if model.has_subjects:
        of_subject = np.empty(model.n_levels, dtype=np.intp)
        of_subject[model.levels] = groups
        nested = (of_subject[model.levels] == groups).all()
        members = membership(of_subject * nested)
        spent = _with_rest(members @ typical.subject_leverage(), np.array([model.basis.shape[1]]))
        counts = _with_rest(members @ np.ones((model.n_levels, 1)), np.array([len(groups)]))
        between = (model.members @ influence.T) ** 2 * typical.inflation * typical.inverse_totals
        shares = _with_rest(members @ between, typical.unscaled_se[:, 0] ** 2)
        caution = np.ones(len(spent))
    else:
        members = membership(groups)
        spent, counts = members @ typical.leverage, members @ np.ones_like(weights)
        shares = members @ (influence.T**2 * reciprocal(weights))
        caution = members @ caution / counts[:, 0]
    shares = shares.T * reciprocal(shares.sum(axis=0))[:, None]
    df = counts - spent
    lacks_subjects = (shares[:, -1] < 0.99) & (model.has_subjects and df[:-1].sum() < 1e-6)
    return Strata(members, spent, df, compact(shares * (shares > 1e-9)), caution[:, None], lacks_subjects)


def with_spread(strata: Strata, readings: Readings, solver: Solver) -> Strata:
    """Learn how far the genes depart from equal strata, beyond what chance gives."""
    whitened = solver.whitened(solver.solve(readings.values).residuals)
    logs, known = _log_variances(*strata.squares(whitened, solver), strata.typical_df)
    known &= known.sum(axis=0) > 1
    if known.any(axis=1).sum() < 2:
        # What cannot be measured is taken to differ widely, which leaves each contrast to its own strata.
        return replace(strata, spread=float(solver.model.has_subjects))
    per_gene, per_stratum = reciprocal(known.sum(axis=0)), reciprocal(known.sum(axis=1))
    logs = (logs - (logs * known).sum(axis=0) * per_gene) * known
    levels = logs.sum(axis=1) * per_stratum
    logs = (logs - levels[:, None]) * known
    chance = polygamma(1, strata.typical_df[:, 0].clip(_FEWEST_DF) / 2) @ (known @ (1 - per_gene))
    spread = max(((logs**2).sum() - chance) / (known @ (1 - per_gene)).sum(), 0)
    if solver.model.has_subjects and not solver.subject_variance:
        # Subjects' means that vary less than chance allows must not shrink the errors within subjects.
        strata = replace(strata, caution=np.exp((levels[-1] - levels).clip(0))[:, None])
    return replace(strata, spread=float(spread))


def subject_variance(readings: Readings, model: LinearModel, start: float = 0.0) -> float:
    """The variance between subjects at which a typical gene's two kinds of strata are alike (Smyth 2005)."""
    variance, everyone = start, np.zeros(len(readings.values), dtype=np.intp)
    typical = typical_weights(readings.weights)
    size = typical.sum() / model.n_levels
    for _ in range(8):
        solver = Solver(model, readings.weights, variance)
        strata = make_strata(Solver(model, typical, variance), everyone, everyone)
        whitened = solver.whitened(solver.solve(readings.values).residuals)
        logs, known = _log_variances(*strata.squares(whitened, solver), strata.typical_df)
        if not (both := known.all(axis=0)).any():
            break
        step = np.mean(logs[0, both] - logs[1, both])
        variance = float(np.clip((1 + variance * size) * np.exp(step) - 1, 0, _LARGEST_RATIO) / size)
        if abs(step) < 0.01 or not variance:
            break
    return variance


def _log_variances(squares: Floats, df: Floats, typical_df: Floats) -> tuple[Floats, Flags]:
    """Unbiased logs of the mean squares, and which of them rest on about the typical degrees of freedom."""
    known = (df > 0.8 * typical_df) & (typical_df > _FEWEST_DF) & (squares > 1e-12 * squares.sum(axis=0))
    half = typical_df.clip(_FEWEST_DF) / 2
    return np.log(np.where(known, squares * reciprocal(df), 1)) - (digamma(half) - np.log(half)), known


def _with_rest(parts: Floats, total: Floats) -> Floats:
    return np.vstack([parts, (total - parts.sum(axis=0)).clip(0)])
