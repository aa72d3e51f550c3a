"""The paper's RPM and TPP, in time linear in the number of genes."""

from __future__ import annotations

import numpy as np

from mixrank.core.arrays import Flags, Floats
from mixrank.scores.sizes import Ladder


def rank_posterior_mean(ladder: Ladder, steps: float) -> Floats:
    """RPM, (3.3), on steps that each hold at most 1 / `steps` of the differential genes.

    The sum over the other genes is the expectation of one function that all genes share: the expected number
    of genes below a size.
    """
    total = ladder.expected[-1]
    ladder = ladder.refined(lambda ladder: np.diff(ladder.expected) > total / steps)
    expected, ppde = ladder.expected, ladder.above[-1]
    below = total - (expected[1:] + expected[:-1]) / 2
    # Against itself a gene adds ppde, where the shared function counts ppde^2 / 2.
    return np.maximum(below @ np.diff(ladder.above, axis=0), 0) + ppde - ppde**2 / 2


def tail_probability(ladder: Ladder, k: int, steps: float) -> Floats:
    """TPP, (3.4): the probability of a size in the upper share gamma = k / (m1 + 1) of all sizes.

    The threshold is bracketed until no gene's probability moves by more than 2 / `steps`, then interpolated.
    """
    expected = ladder.expected
    target = expected[-1] * k / (expected[-1] + 1)
    if target >= expected[-1]:
        return ladder.above[-1]

    def step_at_target(ladder: Ladder) -> Ladder:
        last = int(np.argmax(ladder.expected > target))
        return ladder.part(last - 1, last)

    def holds_target(ladder: Ladder) -> Flags:
        upper, lower = ladder.expected[:-1], ladder.expected[1:]
        moves = np.diff(ladder.above, axis=0).max(axis=1) > min(target, 1) * 2 / steps
        return (upper <= target) & (target < lower) & moves

    step = step_at_target(step_at_target(ladder).refined(holds_target))
    upper, lower = step.expected
    return step.above[0] + (step.above[1] - step.above[0]) * (target - upper) / (lower - upper)
