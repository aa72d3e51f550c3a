"""Group labels and column names, as people type them."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError

REST = "rest"

_BASELINE = re.compile(
    r"control|ctrl|ctl|ref(erence)?|baseline|before|healthy|normal|mock|placebo|sham|dmso|vehicle"
    r"|untreated|unstim(ulated)?|wt|wild.?type"
)


def spell(label: Any) -> str:
    """A label as text, without stray spaces; 3, 3.0 and " 3" all give "3"."""
    if isinstance(label, float | np.floating) and float(label).is_integer():
        label = int(label)
    return " ".join(str(label).split())


def fold(label: Any) -> str:
    """What the ways to type one label share: no letter case, Unicode variant or closing full stop."""
    return unicodedata.normalize("NFKC", spell(label)).casefold().removesuffix(".")


def listing(names: Iterable[Any], most: int = 8) -> str:
    """The first few names, quoted and not too long, for a message."""
    names = list(names)
    quoted = [
        repr(name if len(name) <= 60 else f"{name[:20]}...{name[-37:]}") for name in map(spell, names[:most])
    ]
    return ", ".join(quoted) + (f" and {len(names) - most:,} more" if len(names) > most else "")


class Finder:
    """Finds the one choice that a name means. An exact spelling beats one in another letter case."""

    def __init__(self, choices: Iterable[Any]) -> None:
        self.choices = list(choices)
        self._positions: dict[Callable[[Any], str], dict[str, int | None]] = {}

    def position(self, wanted: Any) -> int | None:
        for key in (str, spell, fold):
            if key not in self._positions:
                positions = self._positions[key] = {}
                for at, name in enumerate(map(key, self.choices)):
                    positions[name] = None if name in positions else at
            if (found := self._positions[key].get(key(wanted))) is not None:
                return found
        return None

    def find(self, wanted: Any) -> Any:
        return None if (at := self.position(wanted)) is None else self.choices[at]

    def level(self, wanted: Any) -> Any:
        level = self.find(wanted)
        if level is None:
            with suppress(ValueError, TypeError):  # A file's 1.0 or 0.50 has become the label 1 or 0.5.
                level = self.find(float(wanted))
        if level is None:
            raise InputError(
                f"There is no group {spell(wanted)!r}. The groups are {listing(self.choices, 20)}."
            )
        return level


def find(choices: Iterable[Any], wanted: Any) -> Any:
    """The one choice that `wanted` names, or None."""
    return Finder(choices).find(wanted)


def match_level(labels: Iterable[Any], wanted: Any) -> Any:
    """The label that `wanted` names, as `labels` has it, so that "3" finds 3 and "wt" finds "WT"."""
    return Finder(pd.Series(labels).dropna().unique()).level(wanted)


def means_rest(reference: Any, labels: pd.Series) -> bool:
    """Whether `reference` stands for all other groups. A group that is itself named "rest" comes first."""
    return spell(reference) == REST and REST not in map(fold, labels.dropna().unique())


def rest_name(levels: Container[str]) -> str:
    """What to call all other groups together."""
    return "all other groups" if REST in levels else REST


def match_column(samples: pd.DataFrame, wanted: Any) -> Any:
    """The name of the column of `samples` that `wanted` names."""
    name = find(samples.columns, wanted)
    if name is not None:
        return name
    if sum(fold(column) == fold(wanted) for column in samples.columns) > 1:
        raise InputError(f"The samples have several columns named {wanted!r}. Rename all but one.")
    if samples.columns.empty:
        raise InputError(f"{wanted!r} names a column of a sample sheet, but there is none. Pass `samples=`.")
    raise InputError(f"The samples have no column {wanted!r}. They have {listing(samples.columns, 20)}.")


def tidy_labels(labels: pd.Series, named: Sequence[Any] = ()) -> pd.Series:
    """Labels as categorical text: blanks are missing, and spellings of one label are merged.

    `named` holds the groups that the caller asked to compare. A Categorical keeps its order.
    """
    given = labels.array
    if isinstance(given, pd.Categorical):
        codes, found = given.codes, given.categories
    else:
        codes, found = pd.factorize(labels.to_numpy() if labels.dtype == object else labels)
        with suppress(TypeError):  # Labels of several types may have no order.
            order = np.array(sorted(range(len(found)), key=list(found).__getitem__), dtype=np.intp)
            codes, found = np.append(np.argsort(order), -1)[codes], found[order]
    spelt = list(map(spell, found))
    counts: Counter[str] = Counter()
    for label, count in zip(spelt, np.bincount(codes[codes >= 0], minlength=len(spelt)), strict=True):
        if label and count:
            counts[label] += int(count)
    usual = _usual_spellings(counts, named)
    levels: dict[str, int] = {}
    recoded = [levels.setdefault(usual[label], len(levels)) if label in usual else -1 for label in spelt]
    dtype = pd.CategoricalDtype(pd.Index(list(levels), dtype=object), getattr(given, "ordered", False))
    tidy = pd.Categorical.from_codes(np.array([*recoded, -1])[codes], dtype=dtype, validate=False)
    return pd.Series(tidy, index=labels.index, name=labels.name, copy=False)


def choose_levels(labels: pd.Series, case: Any, reference: Any) -> tuple[pd.Series, str, str]:
    """Tidied labels, the case and the reference. One that is not named must follow from the labels."""
    tidy, cases, chosen = choose_cases(labels, None if case is None else [case], reference)
    if chosen is None:
        raise InputError("Name the group to compare with the rest, with `case=`, or use `rank_many`.")
    if len(cases) > 1:
        raise InputError(
            f"There are {len(cases) + 1} groups: {listing(tidy.cat.categories, 20)}. Say which to compare "
            f"with {chosen!r}, with `case=`, or compare each with `rank_many`."
        )
    return tidy, cases[0], chosen


def choose_cases(
    labels: pd.Series, cases: Sequence[Any] | None, reference: Any
) -> tuple[pd.Series, list[str], str | None]:
    """Tidied labels, the cases (by default all but the reference), and the reference or None for the rest."""
    rest = reference is not None and means_rest(reference, labels)
    tidy = tidy_labels(labels, [*(cases or ()), *([] if rest or reference is None else [reference])])
    finder = Finder(tidy.array.categories)
    levels = finder.choices
    if len(levels) < 2:
        found = f"Every sample is in one group, {levels[0]!r}" if levels else "No sample has a group label"
        raise InputError(f"{found}. A comparison needs two groups.")
    named = list(dict.fromkeys(map(finder.level, cases or ())))
    if cases is not None and not named:
        raise InputError("`groups` is empty. Name the groups to compare, or leave it out for all.")
    if rest:
        return tidy, named or levels, None
    if reference is not None:
        reference = finder.level(reference)
    elif len(named) == 1 and len(levels) == 2:
        reference = levels[1 - levels.index(named[0])]
    elif levels[0] not in named and _first_is_reference(labels, levels):
        reference = levels[0]
    else:
        raise InputError(
            f"Say which group is the baseline, with `reference=`. The groups are {listing(levels, 20)}."
        )
    if named == [reference]:
        raise InputError(f"The case and the reference are both {reference!r}. Name two different groups.")
    return tidy, [level for level in named or levels if level != reference], reference


def _usual_spellings(counts: Counter[str], named: Sequence[Any]) -> dict[str, str]:
    """Map each spelling to the commonest with the same `fold`."""
    spellings: dict[str, list[str]] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        spellings.setdefault(fold(label), []).append(label)
    # Letter case can carry meaning, as in the genotypes AA, Aa and aa.
    if len(spellings) == 1 or len({fold(name) for name in named}) < len({spell(name) for name in named}):
        return {label: label for label in counts}
    expects_two = len(named) == 1 and len(spellings) == 2
    for name in named:
        alike = spellings.get(fold(name), [])
        if len(alike) > 1 and counts[alike[1]] > 1 and not expects_two:
            raise InputError(
                f"The labels {listing(alike)} differ only in letter case or typing. If they are one group, "
                "spell them alike; if not, rename one."
            )
    return {label: alike[0] for alike in spellings.values() for label in alike}


def _first_is_reference(labels: pd.Series, levels: list[str]) -> bool:
    if list(map(fold, levels)) in (["false", "true"], ["0", "1"]):
        return True
    if not isinstance(labels.dtype, pd.CategoricalDtype):
        return False
    if labels.cat.ordered or _BASELINE.fullmatch(levels[0].casefold()):
        return True
    if any(_BASELINE.fullmatch(level.casefold()) for level in levels):
        return False
    # pandas and AnnData sort categories unasked, so only another order shows a choice.
    given = labels.cat.categories
    in_order = (list(given) == sorted(given, key=key) for key in (str, fold, _natural))
    return not (given.is_monotonic_increasing or any(in_order))


def _natural(label: Any) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(label))
