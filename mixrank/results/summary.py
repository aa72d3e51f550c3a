"""The sentences that describe a ranking."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Ints
from mixrank.core.comparison import Comparison
from mixrank.core.steps import Step
from mixrank.scores.order import svalues
from mixrank.scores.sizes import size_of

if TYPE_CHECKING:
    from mixrank.results.ranking import Ranking

FALSE_SIGN_RATE = 0.05
NOT_A_PVALUE = (
    "A false sign rate (svalue) is not an adjusted p-value (padj): it counts a call as wrong if the gene "
    "did not change or went the other way, and padj only if it did not change."
)
_SUREST_SHOWN = 3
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


def sentences(ranking: Ranking) -> list[str]:
    """The answer, any doubt about it, and then what was done."""
    return [*answer(ranking), *doubts(ranking), *account(ranking), NOT_A_PVALUE]


def answer(ranking: Ranking) -> list[str]:
    """How many genes are confident, and how good the list is."""
    rows, top = confident_rows(ranking), ranking.top_rows(ranking.k)
    rate = f"at a false sign rate of {FALSE_SIGN_RATE:.0%}"
    hits = ranking.columns["top_prob"][top].sum()
    quality = f"{hits:,.0f} of the top {len(top):,} are truly in the top {len(top):,}."
    if not len(rows):
        return [
            f"No clear signal: no gene is confident {rate}.",
            f"The order is only a best guess: about {quality}",
        ]
    up = np.count_nonzero(ranking.columns["pm"][rows] > 0)
    count = "1 gene is" if len(rows) == 1 else f"{len(rows):,} genes are"
    ways = (
        f"{up:,} up, {len(rows) - up:,} down" if ranking.direction == "both" else f"{ranking.direction} only"
    )
    return [f"{count} confident {rate} ({ways}).", f"About {quality}"]


def doubts(ranking: Ranking, *, hide_samples: bool = False) -> list[str]:
    """What casts doubt on the answer."""
    unnamed = "There is a doubt about some samples, whose names are left out here."
    alarming = (step for step in steps_of(ranking) if step.alarming)
    lines = (unnamed if hide_samples and step.names_samples else step.summary() for step in alarming)
    return list(dict.fromkeys(filter(None, lines)))


def account(ranking: Ranking, *, hide_samples: bool = False) -> list[str]:
    """What was compared, and how."""
    comparison, fit = ranking.effects.comparison, ranking.fit
    told = (s for s in steps_of(ranking) if not (s.alarming or (hide_samples and s.names_samples)))
    lines = [
        f"{comparison_sentence(comparison)} {input_sentence(comparison)}".lstrip(),
        *(step.summary() for step in told),
        set_aside_sentence(ranking),
        f"Ranked {len(fit.data.genes):,} genes {_DIRECTIONS[ranking.direction]}, "
        f"by {_SCORES[ranking.by]} ({ranking.by}). {fit.model.summary(fit.prior)}",
    ]
    return [line for line in lines if line]


def steps_of(ranking: Ranking) -> tuple[Step, ...]:
    """All that was done, in order."""
    comparison, fit = ranking.effects.comparison, ranking.fit
    return (*comparison.steps, *fit.data.steps, *fit.steps)


def comparison_sentence(comparison: Comparison) -> str:
    size = size_phrase(comparison)
    return f"Comparison: {comparison.label}{f' ({size})' if size else ''}." if comparison.label else ""


def size_phrase(comparison: Comparison) -> str:
    replicates = comparison.replicates or "samples"
    if comparison.n_case and comparison.n_reference:
        return f"{comparison.n_case:,} against {comparison.n_reference:,} {replicates}"
    return f"{comparison.n_replicates:,} {replicates}" if comparison.n_replicates else ""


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


def confident_rows(ranking: Ranking, false_sign_rate: float = FALSE_SIGN_RATE) -> Ints:
    """The row numbers of the confident genes, surest first."""
    lfsr, size = ranking.columns["lfsr"], size_of(ranking.columns["pm"], ranking.direction)
    rows = np.flatnonzero(ranking.fit.data.usable if ranking.direction == "both" else size > 0)
    rows = rows[svalues(lfsr[rows]) <= false_sign_rate] if len(rows) else rows
    return rows[np.argsort(lfsr[rows], kind="stable")]


def shown_rows(ranking: Ranking, n: int) -> Ints:
    """The first `n` genes. If none of them is confident, the surest of those that are follow."""
    top, confident = ranking.top_rows(n), confident_rows(ranking)
    if np.isin(top, confident).any():
        return top
    surest = confident[:_SUREST_SHOWN]
    return np.r_[top, surest[np.argsort(ranking.columns["rank"][surest])]]


def preview(ranking: Ranking, n: int = 10) -> pd.DataFrame:
    """The main columns of `shown_rows`, as text."""
    top = ranking.table.iloc[shown_rows(ranking, n)]
    formats = _FORMATS if ranking.by in _FORMATS else {**_FORMATS, ranking.by: ".5g"}
    symbol = symbol_column(ranking)
    texts = {name: [format(value, spec) for value in top[name]] for name, spec in formats.items()}
    return top[[] if symbol is None else [symbol]].fillna("").assign(**texts)


def symbol_column(ranking: Ranking) -> Any:
    """The annotation that holds gene symbols, if its heading says so."""
    return next((name for name in ranking.table if re.search("symbol|gene.?name", str(name), re.I)), None)
