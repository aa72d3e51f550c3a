"""The page of several rankings."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mixrank import pl
from mixrank.pl.comparisons import heatmap_size, sharing_size
from mixrank.report.methods import methods_paragraph, references
from mixrank.report.pieces import png, render
from mixrank.results import rankings_summary, summary
from mixrank.results.ranking import Ranking
from mixrank.results.rankings import Rankings

MOST_SECTIONS = 30
_ROWS, _HEATMAP_ROWS, _SPECIFIC_ROWS = 20, 40, 5


def many_page(rankings: Rankings, hide_samples: bool) -> str:
    counts = rankings_summary.overview(rankings)
    shown = counts.index[np.sort(np.argsort(-counts["confident"].to_numpy(), kind="stable")[:MOST_SECTIONS])]
    names, first = list(shown), rankings[shown[0]]
    symbols = summary.symbol_column(first)

    heatmap = partial(pl.effects_heatmap, rankings, _HEATMAP_ROWS, comparisons=names, labels=symbols)
    sizes = {"heatmap": heatmap_size(_HEATMAP_ROWS, len(names)), "sharing": sharing_size(len(names))}
    pictures = {"heatmap": png(heatmap, (1, 1), sizes["heatmap"])}
    if len(names) > 1 and counts["confident"].any():
        pictures["sharing"] = png(partial(pl.sharing, rankings, comparisons=names), (1, 1), sizes["sharing"])

    def rows(table: pd.DataFrame) -> list[dict[str, Any]]:
        labels = [""] * len(table) if symbols is None else table[symbols].astype("string").fillna("")
        records = zip(table.index, labels, table.to_dict("records"), strict=True)
        return [{**record, "gene": gene, "label": label} for gene, label, record in records]

    def answer(table: pd.DataFrame, n: int = _ROWS) -> dict[str, Any]:
        confident = table[table["svalue"] <= summary.FALSE_SIGN_RATE]
        return {"count": len(confident), "rows": rows(confident.head(n))}

    def section(name: str, ranking: Ranking) -> dict[str, Any]:
        return {
            "name": name,
            "answer": " ".join(summary.answer(ranking)),
            "account": summary.account(ranking, hide_samples=hide_samples),
            "rows": rows(ranking.table.iloc[summary.shown_rows(ranking, min(ranking.k, _ROWS))]),
            "specific": answer(rankings.specific(name), _SPECIFIC_ROWS) if rankings.joint else None,
            "methods": methods_paragraph(ranking, hide_samples=hide_samples),
        }

    return render(
        "many.html",
        rankings=rankings,
        counts=counts,
        sizes={name: summary.size_phrase(ranking.effects.comparison) for name, ranking in rankings.items()},
        doubts=rankings_summary.doubts(rankings, hide_samples=hide_samples),
        not_a_pvalue=summary.NOT_A_PVALUE,
        rate=f"{summary.FALSE_SIGN_RATE:.0%}",
        pictures=pictures,
        widths={name: 1.1 * size[0] for name, size in sizes.items()},
        symbols=symbols,
        shared=answer(rankings.shared()) if rankings.joint else None,
        anywhere=answer(rankings.anywhere()) if rankings.joint else None,
        sections=[section(name, rankings[name]) for name in names],
        references=sorted(
            {work for name in names for work in references(rankings[name], hide_samples=hide_samples)}
        ),
    )
