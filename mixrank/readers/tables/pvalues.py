"""Learn from a table's p-values how they were computed, allowing for rounding."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import stdtr

from mixrank.core.arrays import Flags, Floats, Ints

_SAMPLE = 300
_SMALLEST_P = 1e-300
# A table is refused only if more than this share of its p-values are off by more than this leeway.
_STRAY_SHARE, _LEEWAY = 0.05, 0.01

Tail = Callable[[Floats, Floats, Floats], Floats]
"""A p-value from effects, standard errors and one unknown parameter, and rising in that parameter."""


def rounding(values: Floats) -> Floats:
    """How far each value may be from what was computed, judged by the digits that the column shows."""
    size = np.nan_to_num(np.abs(values), posinf=0)
    shown = size[size > 1e-30]
    shown = shown[_spread(np.arange(len(shown)))]

    def half_unit(numbers: Floats) -> float:
        for digits in range(7):
            if np.allclose(numbers, numbers.round(digits), rtol=1e-11, atol=0):
                return 0.5 * 10.0**-digits
        return 0.0

    relative = half_unit(shown / 10 ** np.floor(np.log10(shown)))
    return np.maximum(half_unit(shown), max(relative, 1e-6) * size)


@dataclass(frozen=True)
class Tests:
    """Effects, standard errors and p-values, with the bounds that rounding leaves them."""

    effect: Floats
    se: Floats
    p: Floats
    effect_slack: Floats
    se_slack: Floats
    p_slack: Floats

    @classmethod
    def of(cls, effect: Floats, se: Floats | None, p: Floats) -> Tests:
        """With no `se`, `effect` is a test statistic."""
        se_slack = np.zeros_like(p) if se is None else rounding(se)
        # Spreadsheets save small p-values with three digits, whatever the others have.
        p_slack = rounding(p) + 0.006 * p * (p < 1e-3) + _SMALLEST_P
        return cls(effect, np.ones_like(p) if se is None else se, p, rounding(effect), se_slack, p_slack)

    def rows(self, below: float = np.inf) -> Ints:
        return np.flatnonzero(np.isfinite(self.effect) & (self.se > self.se_slack) & (self.p < below))

    def agrees(self, tail: Tail, parameter: Floats | float, rows: Ints, leeway: float = 0.0) -> Flags:
        """Which rows' p-values `tail` gives, for some effect and standard error within rounding."""
        effect, slack = self.effect[rows], self.effect_slack[rows]
        se, se_slack = self.se[rows], self.se_slack[rows]
        corners = [
            tail(effect + a * slack, se + b * se_slack, np.asarray(parameter))
            for a, b in ((-1, -1), (-1, 1), (1, -1), (1, 1), (0, 0))
        ]
        p, p_slack = self.p[rows], self.p_slack[rows] + leeway * self.p[rows]
        return (p + p_slack >= np.min(corners, axis=0)) & (p - p_slack <= np.max(corners, axis=0))

    def solve(self, tail: Tail, largest: float, rows: Ints) -> Floats:
        """For each row, the parameter between zero and `largest` that comes nearest its p-value."""
        effect, se, p = self.effect[rows], self.se[rows], self.p[rows]
        found, step = np.zeros(len(rows)), largest
        for _ in range(30):
            step /= 2
            found += step * (tail(effect, se, found + step) <= p)
        return found

    def shared(self, tail: Tail, largest: float) -> float:
        """The parameter that suits the most telling rows: those with small p-values not lost to rounding."""
        rows = self.rows()
        rows = rows[self.p[rows] > 2 * self.p_slack[rows]]
        rows = rows[np.argsort(self.p[rows])[: max(min(len(rows) // 10, _SAMPLE), 5)]]
        return float(np.median(self.solve(tail, largest, rows))) if len(rows) else 0.0

    def follow(self, tail: Tail, largest: float) -> bool:
        """Whether one parameter explains the p-values. Tools differ in how they cap the large ones."""
        agree = self.agrees(tail, self.shared(tail, largest), _spread(self.rows(below=0.4)), _LEEWAY)
        return bool(np.sum(~agree) <= _STRAY_SHARE * len(agree))


def t_tail(effect: Floats, se: Floats, inverse_df: Floats, threshold: float = 0.0) -> Floats:
    df, size = 1 / np.maximum(inverse_df, 1e-12), np.abs(effect)
    near = stdtr(df, (threshold - size) / se)
    return near + (stdtr(df, (-threshold - size) / se) if threshold else near)


def degrees_of_freedom(tests: Tests, threshold: float = 0.0) -> Floats | None:
    """The degrees of freedom behind t-tests of |effect| > `threshold`, or None if they are no such tests."""
    tail = partial(t_tail, threshold=threshold)
    inverse_df = np.full(len(tests.p), tests.shared(tail, 1.0))
    rows = tests.rows()
    # Missing values and robust fits give genes degrees of freedom of their own.
    if not tests.agrees(tail, inverse_df[0], _spread(rows, 2000)).all():
        own = rows[~tests.agrees(tail, inverse_df[0], rows)]
        inverse_df[own] = tests.solve(tail, 1.0, own)
        if np.sum(~tests.agrees(tail, inverse_df[own], own, _LEEWAY)) > _STRAY_SHARE * len(rows):
            return None
    return np.where(inverse_df < 1e-5, np.inf, 1 / np.maximum(inverse_df, 1e-5))


def _spread(rows: Ints, most: int = _SAMPLE) -> Ints:
    return rows[:: max(len(rows) // most, 1)]
