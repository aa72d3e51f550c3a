"""Put a design into words: what its coefficients are measured from, and why one cannot be estimated."""

from __future__ import annotations

from itertools import compress

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats
from mixrank.core.labels import listing
from mixrank.core.steps.designing import Baselines
from mixrank.design.contrasts import Levels, Target, involves, mentions


def baselines(table: pd.DataFrame, coefficients: list[str], weights: Floats) -> tuple[Baselines, ...]:
    """Say what the chosen coefficients are measured from, which is often just the first level by alphabet."""
    chosen = {part for name in compress(coefficients, weights) for part in name.split(":")}
    related = [name for name in coefficients if chosen & set(name.split(":"))]
    found = []
    for column, labels in table.select_dtypes("category").items():
        if any(mentions(name, column) for name in related):
            own = " ".join(name for name in coefficients if mentions(name, column))
            levels = labels.cat.categories
            uncoded = [level for level in levels if f"[T.{level}]" not in own and f"[{level}]" not in own]
            if len(uncoded) == 1:
                found.append((str(column), str(uncoded[0])))
    return (Baselines(tuple(found)),) if found else ()


def obstacle(table: pd.DataFrame, design: Floats, columns: list[str], weights: Floats, target: Target) -> str:
    """Why a contrast is not estimable, and what to do about it."""
    coefficients = pd.Index(columns)
    if isinstance(target, Levels) and (cell := _empty_cell(table, coefficients, target)):
        return f"no sample has {cell}. Leave out that interaction, or compare combined labels."
    lengths = np.linalg.norm(design, axis=0)
    if (empty := coefficients[(lengths == 0) & (weights != 0)]).size:
        return f"no sample has {listing(empty)}. Leave out that term, or compare combined labels."

    # The part of the contrast that the design cannot see lies on the columns that stand in for each other.
    lengths[lengths == 0] = 1
    design, weights = design / lengths, weights / lengths
    unseen = np.abs(weights - np.linalg.lstsq(design, design @ weights, rcond=1e-9)[0])
    rivals = coefficients[(unseen > 1e-6 * unseen.max()) & (weights == 0)]
    others = table.columns.drop([] if target.column is None else [target.column])
    names = [name for name in others if any(involves(rival, name) for rival in rivals)]
    if not names:
        return "it does not vary, or is confounded with the design's other terms. Simplify the design."
    return (
        f"it is confounded with {listing(names)}, so their effects cannot be told apart. Leave that out of "
        "the design. If it marks repeated samples of one subject, pass it as `block=` instead."
    )


def _empty_cell(table: pd.DataFrame, coefficients: pd.Index, target: Levels) -> str | None:
    """A level of a factor that interacts with the compared one, and lacks one of the two groups."""
    own = [name for name in coefficients if mentions(name, target.column)]
    for column, labels in table.select_dtypes("category").drop(columns=target.column).items():
        if any(mentions(name, column) for name in own):
            for level in filter(None, (target.case, target.reference)):
                present = labels[table[target.column] == level]
                if len(absent := pd.Index(labels.unique()).difference(present)):
                    return f"{target.column} = {level} with {column} = {absent[0]}"
    return None
