"""Fill the report's template with the summary, the plots and the top table."""

from __future__ import annotations

import base64
import io
import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import style
from matplotlib.figure import Figure

from mixrank import __version__, pl
from mixrank.core.atomic import replacing
from mixrank.core.column_names import SCORES
from mixrank.pl.canvas import PANEL, scored
from mixrank.report.methods import methods_paragraph, references
from mixrank.results import summary
from mixrank.results.ranking import Ranking

MOST_ROWS = 500


def write_report(ranking: Ranking, path: str | os.PathLike[str]) -> None:
    """Write what was compared, the plots, the top `k` genes (500 at most) and a methods paragraph.

    The page is one HTML file with no scripts. It loads nothing, so it can be sent by mail.
    """
    n_ranked = len(scored(ranking))
    top = ranking.top(min(ranking.k, MOST_ROWS))
    labels = summary.symbol_column(ranking)
    signal, paragraph = " ".join(summary.answer(ranking)), methods_paragraph(ranking)
    templates = Environment(
        loader=PackageLoader("mixrank.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    with replacing(path) as draft:
        page = templates.get_template("page.html").render(
            ranking=ranking,
            comparison=ranking.effects.comparison,
            sentences=[sentence for sentence in summary.sentences(ranking) if sentence != signal],
            signal=signal,
            n_ranked=n_ranked,
            pictures=_pictures(ranking, labels),
            top=top[list(SCORES)],
            labels=None if labels is None else top[labels].astype("string").fillna(""),
            # Enough to give a typical standard error two digits.
            decimals=max(1 - math.floor(math.log10(top["se"].median())), 0),
            columns=SCORES,
            methods=paragraph,
            references=references(ranking),
            version=__version__,
        )
        draft.write_text(page, encoding="utf-8")


def _pictures(ranking: Ranking, labels: Any) -> dict[str, str]:
    # The page looks the same whatever style the caller has set.
    with style.context("default"):
        return {
            "top_genes": _png(partial(pl.top_genes, ranking, labels=labels), (1, 2), (9.2, 5.2)),
            "shrinkage": _png(partial(pl.shrinkage, ranking, labels=labels), (1, 1), (6.4, 4.4)),
            "prior": _png(partial(pl.prior, ranking), (1, 1), PANEL),
            "fit_check": _png(partial(pl.fit_check, ranking), (1, 1), PANEL),
            "rpm_comparison": _png(partial(pl.rpm_comparison, ranking), (2, 2), (9.2, 6.4)),
        }


def _png(draw: Callable[..., object], shape: tuple[int, int], size: tuple[float, float]) -> str:
    figure = Figure(size, layout="constrained")
    draw(ax=figure.subplots(*shape))
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=170)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode("ascii")
