"""`write_report`."""

from __future__ import annotations

import os
from collections.abc import Iterable

from mixrank.core.atomic import replacing
from mixrank.core.errors import InputError
from mixrank.pl.canvas import checked
from mixrank.report.page import ranking_page
from mixrank.report.rankings_page import many_page
from mixrank.results.ranking import Ranking
from mixrank.results.rankings import Rankings


def write_report(
    ranking: Ranking | Rankings,
    path: str | os.PathLike[str],
    *,
    hide_samples: bool = False,
    sizes: Iterable[int] | None = None,
    n: float | None = None,
) -> None:
    """Write the answer, the samples, the top genes, a plan for a larger study, and the methods.

    The page is one HTML file with no scripts. It loads nothing, so it can be sent by mail. **It holds the
    samples' names, and their values of the top genes,** unless `hide_samples` is set.

    Parameters
    ----------
    ranking
        The result of `mixrank.rank`. That of `mixrank.rank_many` gives one page for all its comparisons,
        with no plan and no sample's values.
    path
        The file to write.
    hide_samples
        Leave out every sample's name, and every plot or table that shows single samples.
    sizes, n
        As in `Ranking.plan`. By default the plan is for three larger sizes, if the present one is known.
    """
    if isinstance(ranking, Rankings) and (sizes is not None or n is not None):
        raise InputError("A plan is for one comparison. Leave out `sizes` and `n`, or pass `rankings[name]`.")
    with replacing(path) as draft:
        if isinstance(ranking, Rankings):
            page = many_page(ranking, hide_samples)
        else:
            page = ranking_page(checked(ranking), hide_samples, sizes, n)
        draft.write_text(page, encoding="utf-8")
