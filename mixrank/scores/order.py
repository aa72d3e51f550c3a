"""Columns that come from sorting the genes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats


def svalues(lfsr: Floats) -> Floats:
    """The mean lfsr of all genes at least as sure (Stephens 2017)."""
    order = np.argsort(lfsr)
    ascending = _rounded(lfsr[order])
    running_mean = np.cumsum(lfsr[order]) / np.arange(1, len(lfsr) + 1)
    last_of_ties = np.flatnonzero(np.r_[ascending[1:] != ascending[:-1], True])
    result = np.empty_like(lfsr)
    result[order] = np.repeat(running_mean[last_of_ties], np.diff(last_of_ties, prepend=-1))
    return result


def adjusted_pvalues(pvalues: Floats) -> Floats:
    """Benjamini and Hochberg's (1995). scipy.stats has them too, but takes a second to import."""
    order = np.argsort(pvalues)[::-1]
    result = np.empty_like(pvalues)
    result[order] = np.minimum.accumulate(pvalues[order] * len(order) / np.arange(len(order), 0, -1))
    return result


def positions(scores: Sequence[Floats], names: pd.Index) -> Floats:
    """Number the genes from 1 by the largest first score. Later scores, then names, break ties."""
    order = np.argsort(-scores[0])
    places = np.arange(len(order))
    # Each key sorts only the runs that all earlier keys left tied. Few reach the names, which sort slowly.
    runs = _rounded(-scores[0][order])
    for key in (*scores[1:], names):
        same = runs[1:] == runs[:-1]
        if not same.any():
            break
        tied = np.r_[same, False] | np.r_[False, same]
        places, runs = places[tied], np.cumsum(np.r_[True, ~same])[tied]
        genes = order[places]
        values = _name_order(key[genes]) if isinstance(key, pd.Index) else _rounded(-key[genes])
        within = np.lexsort([genes, values, runs])
        order[places], values = genes[within], values[within]
        runs = np.cumsum(np.r_[True, (runs[1:] != runs[:-1]) | (values[1:] != values[:-1])])
    result = np.empty(len(order))
    result[order] = np.arange(1, len(order) + 1)
    return result


def _name_order(names: pd.Index) -> Floats:
    return pd.factorize(names if names.dtype.kind in "iuf" else names.map(str), sort=True)[0].astype(float)


def _rounded(values: Floats) -> Floats:
    """Keep about ten digits, so that rounding error, which follows the row order, decides no tie."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.rint(fraction * 2.0**34), exponent - 34)
