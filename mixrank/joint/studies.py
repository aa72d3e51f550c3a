"""Separate studies, joined by gene."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Ints
from mixrank.core.effect_set import EffectSet
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError, MixrankWarning

ABSENT = "not in this study"


def joined(studies: Mapping[str, Effects]) -> EffectSet:
    """Give all studies the same rows: every gene of any, in order of first appearance."""
    indexes = {name: effects.index for name, effects in studies.items()}
    first = next(iter(indexes.values()))
    if all(index.equals(first) for index in indexes.values()):
        return EffectSet(studies)
    if unnamed := [name for name, effects in studies.items() if effects.names is None]:
        raise InputError(f"The genes of {unnamed[0]!r} have no names to be joined by. Give them an index.")

    labels = first.append(list(indexes.values())[1:]).to_flat_index()
    # Which of two rows of one name is meant cannot be told, so each stays a row of its own.
    alone = np.concatenate([index.duplicated(keep=False) for index in indexes.values()]) | labels.isna()
    keys = np.where(alone, -1 - np.arange(len(labels)), pd.factorize(labels)[0])
    rows = pd.factorize(keys)[0]
    genes = labels[np.unique(rows, return_index=True)[1]].rename(first.name)
    ends = np.cumsum([len(index) for index in indexes.values()])
    rows_of = dict(zip(studies, np.split(rows, ends[:-1]), strict=True))

    matched = np.bincount(rows) > 1
    for name, own in rows_of.items():
        if len(own) and not matched[own].any():
            other = next(index for key, index in indexes.items() if key != name)
            raise InputError(
                f"{name!r} has no gene in common with the other studies: it has names like "
                f"{indexes[name][:2].tolist()}, and they like {other[:2].tolist()}. "
                "Use one kind of identifier."
            )
    if alone.any():
        warnings.warn(
            f"{alone.sum():,} rows have a missing or repeated name, such as {labels[alone][0]!r}. Each is "
            "ranked in its own study only; keep one row for each gene to join them.",
            MixrankWarning,
            stacklevel=4,
        )
    return EffectSet({name: _in_rows(studies[name], own, genes) for name, own in rows_of.items()})


def _in_rows(effects: Effects, rows: Ints, genes: pd.Index) -> Effects:
    def spread(values: Any, fill: Any = np.nan) -> Any:
        if values is None or np.ndim(values) == 0:
            return values
        full = np.full((len(genes), *np.shape(values)[1:]), fill, object if isinstance(fill, str) else float)
        full[rows] = values
        return full

    numbers = ("estimate", "se", "df", "mean", "unscaled_se", "values", "detected")
    annotations = effects.annotations
    return replace(
        effects,
        **{name: spread(getattr(effects, name)) for name in numbers},
        names=genes,
        residuals=spread(effects.residuals, 0.0),
        set_aside=spread([""] * len(rows) if effects.set_aside is None else effects.set_aside, ABSENT),
        annotations=None if annotations is None else annotations.set_axis(rows).reindex(range(len(genes))),
    )
