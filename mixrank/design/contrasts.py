"""What to estimate, and its weights on a model matrix's columns."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats
from mixrank.core.errors import InputError
from mixrank.core.labels import Finder, find, listing, match_column, spell

_FORMS = (
    '`contrast` must be ("column", "case", "reference"), a coefficient\'s name, a mapping from coefficients '
    "to weights, or one weight for each coefficient"
)


@dataclass(frozen=True)
class Levels:
    """Two levels of a column. Either may be None until the labels have been seen; after that, a reference
    of None stands for all other levels."""

    column: Any
    case: Any
    reference: Any


@dataclass(frozen=True, eq=False)
class Weights:
    """A weighted sum of coefficients, which are given by name or else in order."""

    values: Floats
    names: list[str] | None = None
    column: Any = None
    """The factor whose levels the names are, if they are not coefficients."""

    @property
    def single(self) -> str | None:
        """The coefficient's name, if just one is asked for."""
        return self.names[0] if self.names and self.values.tolist() == [1] else None

    def mentions(self, column: Any) -> bool:
        return any(mentions(name, column) for name in self.names or ())

    def is_slope_of(self, column: Any) -> bool:
        """Whether a named coefficient has the column itself as a factor, rather than one of its levels."""
        return any(find(name.split(":"), column) for name in self.names or ())

    def on(self, coefficients: Coefficients) -> Floats:
        """The weight of each column of a model matrix."""
        columns = coefficients.names
        if self.names is None:
            if len(self.values) != len(columns):
                raise InputError(
                    f"The contrast has {len(self.values)} weights, but the design has {len(columns)} "
                    f"coefficients: {listing(columns, 20)}."
                )
            return self.values
        weights = np.zeros(len(columns))
        np.add.at(weights, list(map(coefficients.position, self.names)), self.values)
        return weights


class Coefficients:
    """Finds a coefficient as formulaic names it ("sex[T.M]"), as R does ("sexM"), or by its level."""

    def __init__(self, names: list[str]) -> None:
        level = r"\[(?:T\.)?(.*?)\](?=:|$)"
        as_in_r = [re.sub(level, r"\1", name) for name in names]
        bare = [re.sub(rf"[^:\[]*{level}", r"\1", name) for name in names]
        self.names = names
        self._spellings = [Finder(map(self._key, spelt)) for spelt in (names, as_in_r, bare)]

    def position(self, name: str) -> int:
        for spellings in self._spellings:
            if (found := spellings.position(self._key(name))) is not None:
                return found
        raise InputError(
            f"The design has no coefficient {name!r}. It has {listing(self.names, 20) or 'none'}."
        )

    @staticmethod
    def _key(name: str) -> str:
        # The order of an interaction's factors means nothing.
        return ":".join(sorted(name.split(":")))


@dataclass(frozen=True)
class EachLevel:
    """Each of `cases`, by default every other level of a column, against one reference."""

    column: Any
    cases: Sequence[Any] | None
    reference: Any


Target: TypeAlias = Levels | Weights


def read_targets(
    samples: pd.DataFrame, *, group: Any, groups: Any, contrasts: Any, many: bool, **one: Any
) -> dict[str, Target | EachLevel]:
    """What the arguments ask for, by name; one target has no name yet. `one` is as for `read_target`."""
    group = None if group is None else match_column(samples, group)
    if contrasts is not None:
        if others := [name for name, value in {"groups": groups, **one}.items() if value is not None]:
            raise InputError(f"Pass `contrasts` or `{others[0]}`, not both.")
        asked = {
            name: read_target(samples, group=group, **one | {"contrast": contrast})
            for name, contrast in _named_contrasts(contrasts).items()
        }
    else:
        asked = {"": read_target(samples, group=group, **one)}
    if groups is not None and (
        group is None or any(one[n] is not None for n in ("case", "contrast", "coef"))
    ):
        raise InputError("`groups` chooses levels of `group`. Pass it without `case`, `contrast` or `coef`.")

    weighted = group is not None and any(isinstance(target, Weights) for target in asked.values())
    levels = Finder(map(spell, samples[group].dropna().unique()) if weighted else ())
    targets: dict[str, Target | EachLevel] = {}
    for name, target in asked.items():
        if target is None:
            raise InputError(
                "Say what to compare: two groups with `group` and `reference=`, or with `contrast=` as "
                "column, case and reference; or a slope with `coef=`. "
                f"The columns are {listing(samples, 20)}."
            )
        if isinstance(target, Weights):
            targets[name] = _on_levels(target, group, levels)
        elif many and target.case is None:
            cases = None if groups is None else [groups] if np.ndim(groups) == 0 else list(groups)
            targets[name] = EachLevel(target.column, cases, target.reference)
        else:
            targets[name] = target
    return targets


def _named_contrasts(contrasts: Any) -> dict[str, Any]:
    if not isinstance(contrasts, Mapping | pd.DataFrame):
        raise TypeError(
            "`contrasts` must be a dict from names to contrasts, or a DataFrame of coefficients x contrasts, "
            f"not a {type(contrasts).__name__}."
        )
    pairs = [(spell(name), contrast) for name, contrast in contrasts.items()]
    if not pairs or len(dict(pairs)) < len(pairs) or any(not name or c is None for name, c in pairs):
        raise InputError("`contrasts` must hold one contrast or more, each under a name of its own.")
    return dict(pairs)


def _on_levels(target: Weights, group: Any, levels: Finder) -> Weights:
    """Weights on groups that sum to zero mean the same however the design codes them."""
    found = [levels.find(name) for name in target.names or ()]
    if len(set(found)) < 2 or None in found or abs(target.values.sum()) > 1e-9:
        return target
    return Weights(target.values, found, group)


def read_target(
    samples: pd.DataFrame, *, group: Any, case: Any, reference: Any, contrast: Any, coef: Any
) -> Levels | Weights | None:
    """What the arguments ask for, or None if they ask for nothing."""
    if contrast is not None and coef is not None:
        raise InputError("Pass `contrast` or `coef`, not both.")
    if coef is not None and not isinstance(coef, str):
        raise InputError(f"With a matrix, `coef` must be a coefficient's name, not {coef!r}.")
    if contrast is None and coef is None:
        return None if group is None else Levels(group, case, reference)
    if case is not None or reference is not None:
        raise InputError(
            "`case` and `reference` go with `group`, not with `contrast` or `coef`. Use one way or the other."
        )

    contrast = coef if contrast is None else contrast
    if isinstance(contrast, str):
        return Weights(np.ones(1), [contrast])
    if (
        isinstance(contrast, list | tuple | np.ndarray)
        and len(contrast) == 3
        and isinstance(contrast[0], str)
    ):
        return Levels(match_column(samples, contrast[0]), contrast[1], contrast[2])
    names = None
    if isinstance(contrast, Mapping) or (
        isinstance(contrast, pd.Series) and contrast.index.dtype.kind == "O"
    ):
        if isinstance(contrast, pd.Series):  # A column of a large contrast matrix is nearly all zeros.
            contrast = contrast[contrast != 0].to_dict()
        names, contrast = list(map(str, contrast)), list(contrast.values())
    try:
        values = np.array(contrast, dtype=float).squeeze()
    except (TypeError, ValueError):
        raise InputError(f"{_FORMS}, not {contrast!r}.") from None
    if values.ndim > 1 or not np.isfinite(values).all() or not values.any():
        raise InputError(f"{_FORMS}. Weights must be finite and not all zero, but they are {contrast!r}.")
    values = np.atleast_1d(values)
    if names is None:
        return Weights(values)
    return Weights(values[values != 0], list(compress(names, values)))


def mentions(coefficient: str, column: Any) -> bool:
    """Whether a coefficient's name, such as "sex[T.M]:log(age)", involves a column of the sheet."""
    pattern = rf"(^|[:(`]){re.escape(spell(column))}($|[:\[),`])"
    return bool(re.search(pattern, spell(coefficient), re.IGNORECASE))


def involves(coefficient: str, column: Any) -> bool:
    """As `mentions`, but also where a factor's name and its level are one word, as in R."""
    parts = coefficient.split(":")
    return any(part.startswith(str(column)) for part in parts) or mentions(coefficient, column)


def describe(weights: Floats, columns: Sequence[str]) -> str:
    """A contrast as a sum, such as "a - 0.5 b - 0.5 c"."""
    nonzero = [(weights[at], columns[at]) for at in np.flatnonzero(weights).tolist()]
    terms = [
        f"{'-' if weight < 0 else '+'} {f'{abs(weight):.3g} ' * bool(abs(weight) != 1)}{name}"
        for weight, name in sorted(nonzero, key=lambda term: term[0] < 0)
    ]
    return " ".join(terms[:6]).removeprefix("+ ") + " ..." * (len(terms) > 6)
