"""Which contrasts a model matrix can estimate."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mixrank.core.arrays import Flags, Floats
from mixrank.linear.basis import disjoint_indicators

_DEPENDENT = 1e-9
"""Columns of unit length depend on each other if a combination of them is shorter than this."""


class Checked(NamedTuple):
    estimable: Flags
    measures_level: Flags
    """The contrasts that change when a constant is added to every sample."""
    rank: int
    """Of the model matrix."""


def check_contrasts(matrix: Floats, contrasts: Floats) -> Checked:
    members, absorbed = disjoint_indicators(matrix)
    others = np.delete(np.arange(matrix.shape[1]), absorbed)
    columns = np.column_stack([matrix[:, others], np.ones(len(matrix))])
    lengths = np.linalg.norm(columns[:, :-1], axis=0)
    lengths[lengths == 0] = 1
    columns[:, :-1] /= lengths

    # Centring within the indicators' groups leaves a narrow matrix, however many groups there are.
    means = np.zeros((len(absorbed) + 1, columns.shape[1]))
    np.add.at(means, members, columns)
    means[:-1] /= np.bincount(members[members >= 0], minlength=len(absorbed))[:, None]
    means[-1] = 0
    columns -= means[members]
    on_means, on_others = contrasts[:, absorbed], contrasts[:, others] / lengths
    reduced = on_others - on_means @ means[:-1, :-1]
    size = np.abs(on_others).sum(axis=1) + np.abs(on_means) @ np.abs(means[:-1, :-1]).sum(axis=1)

    left, singular, right = np.linalg.svd(columns[:, :-1], full_matrices=False)
    kept = singular > _DEPENDENT
    seen = reduced @ right[kept].T
    estimable = np.abs(reduced - seen @ right[kept]).sum(axis=1) <= 1e-7 * size
    shift = on_means @ means[:-1, -1] + seen / singular[kept] @ (columns[:, -1] @ left[:, kept])
    scale = np.abs(on_means).sum(axis=1) + np.abs(seen / singular[kept]).sum(axis=1)
    rank = len(absorbed) + int(kept.sum())
    return Checked(estimable & contrasts.any(axis=1), np.abs(shift) > 1e-6 * scale, rank)
