"""The sentences that describe several rankings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats
from mixrank.joint.questions import wrong_sign
from mixrank.results import summary
from mixrank.results.summary import FALSE_SIGN_RATE, confident_rows

if TYPE_CHECKING:
    from mixrank.results.ranking import Ranking
    from mixrank.results.rankings import Rankings

MOST_PREVIEWED = 12
_MOST_NAMED = 5


def some(names: Iterable[str]) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    more = len(names) - _MOST_NAMED
    return ", ".join(map(repr, names[:_MOST_NAMED])) + f" and {more:,} more" * (more > 0)


def skipped_sentence(skipped: Mapping[str, str]) -> str:
    by_reason = defaultdict(list)
    for name, reason in skipped.items():
        by_reason[reason.rstrip(".")].append(name)
    told = [f"Skipped {some(names)}: {reason}." for reason, names in by_reason.items()]
    more = sum(map(len, list(by_reason.values())[_MOST_NAMED:]))
    return " ".join(told[:_MOST_NAMED]) + f" `skipped` lists {more:,} more." * (more > 0)


def set_aside_sentences(rankings: Rankings) -> list[str]:
    """What was left out: whole comparisons, and genes."""
    sentences = [skipped_sentence(rankings.skipped)] if rankings.skipped else []
    counts = [np.sum(~ranking.fit.data.usable) for ranking in rankings.values()]
    if most := max(counts):
        span = f"{most:,}" if min(counts) == most else f"{min(counts):,} to {most:,}"
        sentences.append(
            f"Set aside {span} of {len(rankings.genes):,} genes in each comparison; the column `set_aside` "
            "says why."
        )
    return sentences


def overview(rankings: Rankings, n: int | None = None) -> pd.DataFrame:
    """A row for each of the first `n` comparisons: the genes ranked, and the confident ones."""
    rows = {}
    for name in list(rankings)[:n]:
        ranking = rankings[name]
        pm = ranking.columns["pm"][confident_rows(ranking)]
        rows[name] = len(ranking.fit.data.genes), len(pm), np.sum(pm > 0), np.sum(pm < 0)
    return pd.DataFrame.from_dict(rows, "index", columns=["ranked", "confident", "up", "down"])


def agreement(rankings: Sequence[Ranking]) -> tuple[Floats, list[int]]:
    """How far each one's confident genes go the same way in each other, from -1 to 1; and their number.

    It is the share expected to go the same way, less the share expected to go the other.
    """
    shares, counts = np.full((len(rankings),) * 2, np.nan), []
    upward = [wrong_sign(ranking.fit, -1) - wrong_sign(ranking.fit, 1) for ranking in rankings]
    for i, ranking in enumerate(rankings):
        rows = confident_rows(ranking)
        counts.append(len(rows))
        for j, other in enumerate(rankings):
            if len(both := rows[other.fit.data.usable[rows]]):
                shares[i, j] = np.mean(np.sign(ranking.columns["pm"][both]) * upward[j][both])
    return shares, counts


def doubts(rankings: Rankings, n: int | None = None, *, hide_samples: bool = False) -> list[str]:
    """The comparisons that were skipped, and what casts doubt on the first `n` of the others."""
    names_by_doubt = defaultdict(list)
    for name in list(rankings)[:n]:
        for doubt in summary.doubts(rankings[name], hide_samples=hide_samples):
            names_by_doubt[doubt].append(name)
    told = [
        doubt if len(names) == len(rankings) else f"In {some(names)}: {doubt}"
        for doubt, names in names_by_doubt.items()
    ]
    if not rankings.skipped:
        return told
    # A reason may name samples.
    return [
        f"Skipped {some(rankings.skipped)}." if hide_samples else skipped_sentence(rankings.skipped),
        *told,
    ]


def sentences(rankings: Rankings) -> list[str]:
    """What leads up to the `overview` of the first comparisons."""
    how = "together" if rankings.joint else "each on its own"
    count = f"{len(rankings):,} comparisons, {how}" if len(rankings) > 1 else "1 comparison"
    which = f", in the first {MOST_PREVIEWED}" if len(rankings) > MOST_PREVIEWED else ""
    return [
        f"Ranked {len(rankings.genes):,} genes in {count}.",
        *doubts(rankings, MOST_PREVIEWED),
        f"Confident genes at a false sign rate of {FALSE_SIGN_RATE:.0%}{which}:",
    ]
