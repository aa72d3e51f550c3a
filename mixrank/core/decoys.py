"""Rows that a search engine marks as decoys or contaminants."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Flags
from mixrank.core.identifiers import plain_name
from mixrank.core.labels import fold

DECOY, CONTAMINANT = "flagged as a decoy", "flagged as a contaminant"

# Perseus puts "C:" before a column of marks.
_COLUMNS = {
    DECOY: re.compile(r"c?reverse|\w*decoy"),
    CONTAMINANT: re.compile(r"\w*contaminant"),
    "identified only by a modification site": re.compile("c?onlyidentifiedbysite"),
}
_ANY_COLUMN = re.compile("|".join(pattern.pattern for pattern in _COLUMNS.values()))
# Not a bare REV_, with which the names of real viral proteins start.
_PREFIXES = {
    DECOY: r"REV__|REV_(?:sp|tr)\||rev_|Reverse_|DECOY_|decoy_|XXX_|##",
    CONTAMINANT: r"CON__|CONTAM(?:INANT)?_|[Cc]ontam(?:inant)?_|Cont_|sp\|Cont_|cRAP_",
}
_ANY_PREFIX = re.compile(f"\n(?:{'|'.join(_PREFIXES.values())})")
_ACCESSIONS = re.compile(r"\w*(protein(id|group)?|accession)s?")
_YES = {"+", "true", "yes", "y", "x", "1", "decoy", "contaminant"}
_NO = {"", "-", "false", "no", "n", "0", "target"}


def is_flag(name: Any) -> bool:
    """Whether a column's name is one under which tools mark such rows."""
    return bool(_ANY_COLUMN.fullmatch(plain_name(name)))


def flagged_rows(ids: pd.Index, annotations: pd.DataFrame | None) -> np.ndarray | None:
    """For each row, why it is not a real measurement, by its id or by a column of marks; None if none is."""
    found = list(_by_prefix(ids).items())
    for name, column in () if annotations is None else annotations.items():
        if _ACCESSIONS.fullmatch(plain_name(name)):
            found += _by_prefix(pd.Index(column)).items()
        for cause, pattern in _COLUMNS.items():
            if pattern.fullmatch(plain_name(name)) and (marked := _marked(column)).any():
                found.append((cause, marked))
    if not found:
        return None
    causes = np.full(len(ids), "", dtype=object)
    for cause, flags in reversed(found):
        causes[flags] = cause
    return causes


def _by_prefix(ids: pd.Index) -> dict[str, Flags]:
    if ids.dtype.kind not in "OU" or ids.nlevels > 1:
        return {}
    names = np.asarray(ids.array).tolist()
    try:  # One search of all ids is far quicker than a test of each.
        text = "\n" + "\n".join(names)
    except TypeError:
        names = list(map(str, names))
        text = "\n" + "\n".join(names)
    if not (("_" in text or "#" in text) and _ANY_PREFIX.search(text)):
        return {}
    return {cause: np.array([*map(re.compile(own).match, names)], bool) for cause, own in _PREFIXES.items()}


def _marked(column: pd.Series) -> Flags:
    codes, marks = pd.factorize(column)
    spelt = list(map(fold, marks))
    return np.array([mark in _YES for mark in spelt] + [False])[codes] & (set(spelt) <= _YES | _NO)
