"""The page of one ranking."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from mixrank import pl
from mixrank.core.column_names import SCORES
from mixrank.pl.canvas import PANEL, gene_names
from mixrank.pl.samples import GENE_PANEL, Layout, draw_gene, heatmap_size
from mixrank.report.methods import methods_paragraph, references
from mixrank.report.pieces import png, render
from mixrank.results import summary
from mixrank.results.plan import plan, present_size, size_words
from mixrank.results.ranking import Ranking

MOST_ROWS = 500
MOST_GENES_PLANNED = 100_000
_PANELS, _HEATMAP_ROWS = 12, 30


def ranking_page(ranking: Ranking, hide_samples: bool, sizes: Iterable[int] | None, n: float | None) -> str:
    comparison, symbols = ranking.effects.comparison, summary.symbol_column(ranking)
    rows = summary.shown_rows(ranking, min(ranking.k, MOST_ROWS))
    top = ranking.table.iloc[rows]

    no_plan = _why_no_plan(ranking, n) if sizes is None else ""
    planned = None if no_plan else plan(ranking, sizes, n=n)
    values: dict[str, Any] = {"panels": [], "pictures": _gene_pictures(ranking, symbols)}
    if planned is not None:
        values["pictures"]["plan"] = png(partial(pl.plan, ranking, planned, n=n), (1, 2), (7.2, 3.0))
    if not hide_samples and ranking.effects.values is not None and ranking.samples is not None:
        _add_sample_pictures(values, ranking, symbols)

    return render(
        "page.html",
        ranking=ranking,
        comparison=comparison,
        size=summary.size_phrase(comparison),
        answer=summary.answer(ranking),
        doubts=summary.doubts(ranking, hide_samples=hide_samples),
        not_a_pvalue=summary.NOT_A_PVALUE,
        account=summary.account(ranking, hide_samples=hide_samples),
        hide_samples=hide_samples,
        samples=ranking.samples,
        top=top[list(SCORES)],
        confident=np.isin(rows, summary.confident_rows(ranking)),
        labels=None if symbols is None else top[symbols].astype("string").fillna(""),
        # Enough to give a typical standard error two digits.
        decimals=max(1 - math.floor(math.log10(top["se"].median())), 0),
        columns=SCORES,
        plan=planned,
        no_plan=no_plan,
        size_words=size_words(comparison),
        methods=methods_paragraph(ranking, hide_samples=hide_samples),
        references=references(ranking, hide_samples=hide_samples),
        **values,
    )


def _why_no_plan(ranking: Ranking, n: float | None) -> str:
    if n is None and present_size(ranking.effects.comparison) is None:
        return "the number of samples was not given"
    if len(ranking.fit.data.genes) > MOST_GENES_PLANNED:
        return f"it is slow for over {MOST_GENES_PLANNED:,} genes, and no sizes were asked for"
    return ""


def _gene_pictures(ranking: Ranking, labels: Any) -> dict[str, str]:
    return {
        "top_genes": png(partial(pl.top_genes, ranking, labels=labels), (1, 2), (8.5, 4.8)),
        "volcano": png(partial(pl.volcano, ranking, labels=labels), (1, 1), (5.4, 4.2)),
        "shrinkage": png(partial(pl.shrinkage, ranking, labels=labels), (1, 1), (5.4, 4.0)),
        "prior": png(partial(pl.prior, ranking), (1, 1), PANEL),
        "fit_check": png(partial(pl.fit_check, ranking), (1, 1), PANEL),
    }


def _add_sample_pictures(values: dict[str, Any], ranking: Ranking, labels: Any) -> None:
    layout, rows = Layout.of(ranking, compared_only=True), ranking.top_rows(_PANELS)
    size = heatmap_size(layout, _HEATMAP_ROWS)
    values["heatmap_width"] = 1.1 * size[0]
    values["pictures"] |= {
        "sample_map": png(partial(pl.sample_map, ranking), (1, 1), (5.4, 4.2)),
        "heatmap": png(partial(pl.heatmap, ranking, _HEATMAP_ROWS, labels=labels), (1, 1), size),
    }
    # A picture for each gene, so that the page can lay them out for any width.
    values["panels"] = [
        (name, png(partial(draw_gene, ranking, layout, row, name), (1, 1), GENE_PANEL))
        for row, name in zip(rows, gene_names(ranking, rows, labels), strict=True)
    ]
