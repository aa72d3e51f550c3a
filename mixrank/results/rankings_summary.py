"""The sentences that describe several rankings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mixrank.results.summary import FALSE_SIGN_RATE, confident_rows

if TYPE_CHECKING:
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


def sentences(rankings: Rankings) -> list[str]:
    how = "together" if rankings.joint else "each on its own"
    return [
        f"Ranked {len(rankings.genes):,} genes in {len(rankings):,} "
        f"comparison{'s' * (len(rankings) > 1)}, {how}.",
        *([skipped_sentence(rankings.skipped)] if rankings.skipped else []),
        f"Confident genes at a false sign rate of {FALSE_SIGN_RATE:.0%}"
        + f", in the first {MOST_PREVIEWED}" * (len(rankings) > MOST_PREVIEWED)
        + ":",
    ]
