"""Figure 1 of Noma et al. (2010)."""

from __future__ import annotations

from typing import Any

from mixrank.pl.canvas import EVIDENCE, LITERAL, axes_for, cloud, evidence, highlight, scored, with_units
from mixrank.results.ranking import Ranking


def rpm_comparison(ranking: Ranking, *, ax: Any = None) -> Any:
    """RPM against (a) the fold change, (b) the p-value, (c) PM and (d) TPP, as in the paper's Figure 1.

    Triangles mark the ranking's top `k` genes. The paper's own settings are ``prior="noma"``,
    ``direction="up"``, ``by="rpm"`` and ``k=30``.

    Parameters
    ----------
    ranking
        The result of `mixrank.rank`.
    ax
        Four axes.

    Returns
    -------
    numpy.ndarray
        The four axes, flat.
    """
    table = scored(ranking)
    axes = axes_for(ax, (2, 2), (7.2, 6.0))
    panels = {
        with_units("Plain estimate", ranking): table["effect"],
        EVIDENCE: evidence(table["pvalue"]),
        "PM": table["pm"],
        f"TPP (K = {ranking.k:,})": table["tpp"],
    }
    top = (table["rank"] <= ranking.k).to_numpy()
    for each, letter, (label, values) in zip(axes, "abcd", panels.items(), strict=True):
        cloud(each, values, table["rpm"])
        highlight(each, values[top], table["rpm"][top], table["pm"].to_numpy()[top])
        each.set_xlabel(label, **LITERAL)
        each.set_ylabel("RPM")
        each.set_title(f"({letter})", loc="left", fontsize="medium", fontweight="bold")
    return axes
