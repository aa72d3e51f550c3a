"""Put names beside points, clear of each other."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from mixrank.core.arrays import Floats
from mixrank.pl.canvas import GREY, INK, LITERAL

_GAPS = np.array([5, 10, 16, 24, 34, 46, 60, 80, 105, 135, 170, 210, 260])
"""From a point to its name, in printer's points."""
_WAYS = np.exp(2j * np.pi * np.arange(24) / 24)


def name_points(ax: Axes, names: Sequence[str], points: Floats, others: Floats) -> None:
    """Give each name in turn the nearest free place. Set the axes' limits first.

    A name keeps off the named points, and off `others` where that costs little.
    """
    font = FontProperties(size="x-small")
    # A layout engine usually enlarges the axes later, which only moves the names further apart.
    room = np.array(ax.bbox.size) * 72 / ax.figure.dpi
    anchors, crowd = (ax.transLimits.transform(xy) * room for xy in (points, others))
    crowd = 6 * np.unique(np.rint(crowd[np.isfinite(crowd).all(axis=1)] / 6), axis=0)
    taken = np.c_[anchors - 3, anchors + 3]
    ways, gaps = np.tile(np.c_[_WAYS.real, _WAYS.imag], (len(_GAPS), 1)), np.repeat(_GAPS, len(_WAYS))
    for name, point, anchor in zip(names, points, anchors, strict=True):
        width = text_to_path.get_text_width_height_descent(name, font, ismath=False)[0]
        half = np.array([width + 4, 1.25 * font.get_size()]) / 2
        centres = anchor + ways * gaps[:, None] + np.clip(2 * ways, -1, 1) * half
        low, high = centres - half, centres + half
        overlap = np.minimum(high[:, None], taken[:, 2:]) - np.maximum(low[:, None], taken[:, :2])
        outside = (np.maximum(-low, 0) + np.maximum(high - room, 0)).sum(axis=1)
        covered = (np.abs(centres[:, None] - crowd) < half + 3).all(axis=2).sum(axis=1)
        cost = 50 * (overlap.clip(0).prod(axis=2).sum(axis=1) + 10 * outside) + 12 * np.sqrt(covered) + gaps
        best = np.argmin(cost + np.abs(ways[:, 1]))
        taken = np.r_[taken, [[*low[best], *high[best]]]]
        line = {"arrowstyle": "-", "color": GREY, "lw": 0.5, "shrinkA": 0, "shrinkB": 3}
        ax.annotate(
            name,
            tuple(point),
            tuple(ax.transLimits.inverted().transform(centres[best] / room)),
            ha="center",
            va="center",
            color=INK,
            fontproperties=font,
            arrowprops=line if gaps[best] > _GAPS[0] else None,
            bbox={"boxstyle": "square,pad=0", "fc": "white", "alpha": 0.6, "lw": 0},
            **LITERAL,
        ).set_in_layout(False)
