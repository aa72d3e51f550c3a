"""The sentences that describe a ranking."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import TYPE_CHECKING

import pandas as pd

from mixrank.core.comparison import Comparison

if TYPE_CHECKING:
    from mixrank.results.ranking import Ranking

FALSE_SIGN_RATE = 0.05
_SCORES = {
    "pm": "posterior mean",
    "rpm": "rank posterior mean",
    "tpp": "tail-area posterior probability",
    "top_prob": "probability of being in the top k",
    "ppde": "probability of being differential",
    "svalue": "sureness of the sign",
}
_DIRECTIONS = {"both": "in both directions", "up": "upward", "down": "downward"}

_FORMATS = {
    "rank": ".0f",
    **dict.fromkeys(["effect", "pm", "pm_low", "pm_high"], "#.3g"),
    "svalue": ".2g",
    "top_prob": ".2f",
    **dict.fromkeys(["rank_low", "rank_high"], ".0f"),
}


def preview(ranking: Ranking, n: int = 10) -> pd.DataFrame:
    """The top genes' main columns, as text."""
    top = ranking.top(n)
    formats = _FORMATS if ranking.by in _FORMATS else {**_FORMATS, ranking.by: ".5g"}
    symbol = symbol_column(ranking)
    texts = {name: [format(value, spec) for value in top[name]] for name, spec in formats.items()}
    return top[[] if symbol is None else [symbol]].fillna("").assign(**texts)


def symbol_column(ranking: Ranking) -> Hashable | None:
    """The annotation that holds gene symbols, if its heading says so."""
    return next((name for name in ranking.table if re.search("symbol|gene.?name", str(name), re.I)), None)


def sentences(ranking: Ranking) -> list[str]:
    """Say what was compared, how, and how much signal there is."""
    comparison, fit = ranking.effects.comparison, ranking.fit
    lines = [
        comparison_sentence(comparison),
        input_sentence(comparison),
        *(step.summary() for step in comparison.steps),
        *comparison.notes,
        f"Ranked {len(fit.data.genes):,} genes {_DIRECTIONS[ranking.direction]}, "
        f"by {_SCORES[ranking.by]} ({ranking.by}).",
        set_aside_sentence(ranking),
        fit.model.summary(fit.prior),
        *(step.summary() for step in (*fit.data.steps, *fit.steps)),
        signal_sentence(ranking),
    ]
    return [line for line in lines if line]


def comparison_sentence(comparison: Comparison) -> str:
    replicates = comparison.replicates or "samples"
    if comparison.n_case and comparison.n_reference:
        size = f" ({comparison.n_case:,} against {comparison.n_reference:,} {replicates})"
    else:
        size = f" ({comparison.n_replicates:,} {replicates})" if comparison.n_replicates else ""
    return f"Comparison: {comparison.label}{size}." if comparison.label else ""


def input_sentence(comparison: Comparison) -> str:
    design = f", with design {comparison.design}" if comparison.design else ""
    units = f" Effects: {comparison.units}." if comparison.units else ""
    return f"Input: {comparison.source}{design}.{units}"


def set_aside_sentence(ranking: Ranking) -> str:
    if ranking.fit.data.usable.all():
        return ""
    counts = ranking.columns.causes.value_counts().drop("")
    causes = "; ".join(f"{cause}: {count:,}" for cause, count in counts.items())
    return f"Set aside {counts.sum():,} of {len(ranking.effects):,} genes ({causes})."


def signal_sentence(ranking: Ranking) -> str:
    confident = ranking.confident(FALSE_SIGN_RATE)["pm"]
    rate = f"at a false sign rate of {FALSE_SIGN_RATE:.0%}"
    if confident.empty:
        return f"No clear signal: no gene is confident {rate}. The order is only a best guess."
    top = ranking.top(ranking.k)
    return (
        f"Confident {rate}: {len(confident):,} genes ({(confident > 0).sum():,} up, "
        f"{(confident < 0).sum():,} down). About {top['top_prob'].sum():.0f} of the top {len(top):,} "
        f"are truly in the top {len(top):,}."
    )
