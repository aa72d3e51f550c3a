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
from scipy.special import digamma

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.linear.basis import LinearModel, compact, membership
from mixrank.linear.least_squares import Solver, reciprocal
from mixrank.linear.readings import Readings, typical_weights

_FEWEST_DF = 0.5
_LARGEST_RATIO = 1e4
_UNRELATED = 1e14
"""The spread at which one stratum says nothing of another."""
_LARGEST_SPREAD = 10.0
"""What one gene can count for."""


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
    doubted: Flags | None = None
    """Samples x 1: those weighted so far down that their residuals give no degree of freedom."""

    @property
    def are_balanced(self) -> bool:
        """Whether every contrast draws on the strata much as the pooled variance does."""
        pooled = self.typical_df[:, 0] / self.typical_df.sum()
        return isinstance(self.shares, np.ndarray) and bool(
            np.abs(self.shares - pooled).sum(axis=1).max() < 0.15
        )

    @property
    def are_paired(self) -> bool:
        """With subjects, whether every contrast lies within them, so that their means do not matter."""
        within = self.shares @ (np.arange(len(self.spent)) == len(self.spent) - 1)
        return bool(within.min() > 0.9 and self.typical_df[-1, 0] > _FEWEST_DF)

    def squares(self, whitened: Floats, solver: Solver, idle: Flags | None = None) -> tuple[Floats, Floats]:
        """Strata x genes: sums of squares, and their degrees of freedom. `idle` values give none."""
        seen, total_df = solver.weights > 0, solver.df
        if self.doubted is not None:
            idle = self.doubted if idle is None else idle | self.doubted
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

    def measure(self, readings: Readings, solver: Solver) -> tuple[Floats, Floats]:
        """Fit the readings, and return `squares`."""
        residuals = solver.solve(readings.values).residuals
        squares, df = self.squares(solver.whitened(residuals), solver, readings.idle(residuals))
        return squares, np.broadcast_to(df, squares.shape)

    def blend(self, squares: Floats, df: Floats) -> tuple[Floats, Floats]:
        """Each contrast's residual variance and degrees of freedom; one row if they are the same for all."""
        if not self.spread:
            total = df.sum(axis=0, keepdims=True)
            return squares.sum(axis=0, keepdims=True) * reciprocal(total), total
        shares, spread = self.shares, self.spread
        damping = 1 / (2 + spread * df)
        squares, trust = squares * damping, df * damping
        borrowed = 2 * (shares @ damping)
        base = borrowed * reciprocal(trust.sum(axis=0))
        variance = spread * (shares @ squares) + base * squares.sum(axis=0)
        error = base * borrowed + 2 * spread * (shares**2 @ damping)
        # A gene whose own stratum is empty must make do with the others.
        return variance, np.maximum(2 * reciprocal(error), df.sum(axis=0).clip(max=1)) * trust.any(axis=0)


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
    if solver.model.has_subjects and strata.are_paired:
        return replace(strata, spread=_UNRELATED)
    squares, df = strata.measure(readings, solver)
    if solver.model.has_subjects and not solver.subject_variance:
        # Subjects' means that vary less than chance allows must not shrink the errors within subjects.
        caution = np.exp(np.maximum(-_log_ratio(squares, df), 0))
        strata = replace(strata, caution=np.append(np.full(len(df) - 1, caution), 1)[:, None])
        squares = squares * strata.caution

    # With equal strata, their shares of a gene's squares are Dirichlet, so the mean of `scatter` is known.
    df = df * (df > _FEWEST_DF)
    total, n_strata = df.sum(axis=0), np.count_nonzero(df, axis=0)
    pooled = (squares * (df > 0)).sum(axis=0) * reciprocal(total)
    if not (telling := (n_strata > 1) & (pooled > 1e-12 * pooled.mean())).any():
        # What cannot be measured is taken to differ widely, which leaves each contrast to its own strata.
        return replace(strata, spread=float(solver.model.has_subjects))
    df, total, n_strata = df[:, telling], total[telling], n_strata[telling]
    scatter = (df * (squares[:, telling] * reciprocal(df) / pooled[telling] - 1) ** 2).sum(axis=0)
    damping = total / (total + 2)
    per_spread = ((df + 2) * (1 - df / total) * (df > 0)).sum(axis=0) * damping**2
    spreads = (scatter - 2 * (n_strata - 1) * damping) / per_spread
    return replace(strata, spread=max(float(spreads.clip(max=_LARGEST_SPREAD).mean()), 0.0))


def subject_variance(readings: Readings, model: LinearModel, start: float = 0.0) -> float:
    """The variance between subjects at which a typical gene's two kinds of strata are alike (Smyth 2005)."""
    variance, everyone = start, np.zeros(len(readings.values), dtype=np.intp)
    typical = typical_weights(readings.weights)
    size = typical.sum() / model.n_levels
    for _ in range(8):
        solver = Solver(model, readings.weights, variance)
        strata = make_strata(Solver(model, typical, variance), everyone, np.ones(len(everyone)))
        step = _log_ratio(*strata.measure(readings, solver))
        variance = float(np.clip((1 + variance * size) * np.exp(step) - 1, 0, _LARGEST_RATIO) / size)
        if abs(step) < 0.01 or not variance:
            break
    return variance


def _log_ratio(squares: Floats, df: Floats) -> float:
    """Of the variances between and within subjects, the mean over genes; zero if no gene has both."""
    squares, df = (np.vstack([part[:-1].sum(axis=0), part[-1]]) for part in (squares, df))
    known = ((df > _FEWEST_DF) & (squares > 1e-12 * squares.sum(axis=0))).all(axis=0)
    logs = np.log(squares[:, known] / 2) - digamma(df[:, known] / 2)
    return float(np.mean(logs[0] - logs[1])) if known.any() else 0.0


def _with_rest(parts: Floats, total: Floats) -> Floats:
    return np.vstack([parts, (total - parts.sum(axis=0)).clip(0)])
