"""What to estimate, and its weights on a model matrix's columns."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats
from mixrank.core.errors import InputError
from mixrank.core.labels import find, listing, match_column, spell

_FORMS = (
    '`contrast` must be ("column", "case", "reference"), a coefficient\'s name, a mapping from coefficients '
    "to weights, or one weight for each coefficient"
)


@dataclass(frozen=True)
class Levels:
    """Two levels of a column. Either may be None until the labels have been seen."""

    column: Any
    case: Any
    reference: Any


@dataclass(frozen=True, eq=False)
class Weights:
    """A weighted sum of coefficients, which are given by name or else in order."""

    values: Floats
    names: list[str] | None = None

    @property
    def single(self) -> str | None:
        """The coefficient's name, if just one is asked for."""
        return self.names[0] if self.names and self.values.tolist() == [1] else None

    def mentions(self, column: Any) -> bool:
        return any(mentions(name, column) for name in self.names or ())

    def is_slope_of(self, column: Any) -> bool:
        """Whether a named coefficient has the column itself as a factor, rather than one of its levels."""
        return any(find(name.split(":"), column) for name in self.names or ())

    def on(self, columns: pd.Index) -> Floats:
        """The weight of each column of a model matrix."""
        if self.names is None:
            if len(self.values) != len(columns):
                raise InputError(
                    f"The contrast has {len(self.values)} weights, but the design has {len(columns)} "
                    f"coefficients: {listing(columns, 20)}."
                )
            return self.values
        weights = np.zeros(len(columns))
        np.add.at(weights, [_position(columns, name) for name in self.names], self.values)
        return weights


@dataclass(frozen=True)
class EachLevel:
    """Each of `cases`, by default every other level of a column, against one reference."""

    column: Any
    cases: Sequence[Any] | None
    reference: Any


Target: TypeAlias = Levels | Weights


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
        names, contrast = [str(name) for name in dict(contrast)], list(dict(contrast).values())
    try:
        values = np.array(contrast, dtype=float).squeeze()
    except (TypeError, ValueError):
        raise InputError(f"{_FORMS}, not {contrast!r}.") from None
    if values.ndim > 1 or not np.isfinite(values).all() or not values.any():
        raise InputError(f"{_FORMS}. Weights must be finite and not all zero, but they are {contrast!r}.")
    return Weights(np.atleast_1d(values), names)


def mentions(coefficient: str, column: Any) -> bool:
    """Whether a coefficient's name, such as "sex[T.M]:log(age)", involves a column of the sheet."""
    pattern = rf"(^|[:(`]){re.escape(spell(column))}($|[:\[),`])"
    return bool(re.search(pattern, spell(coefficient), re.IGNORECASE))


def describe(weights: Floats, columns: pd.Index) -> str:
    """A contrast as a sum, such as "a - 0.5 b - 0.5 c"."""
    terms = [
        f"{'-' if weight < 0 else '+'} {f'{abs(weight):.3g} ' * bool(abs(weight) != 1)}{name}"
        for weight, name in sorted(zip(weights, columns, strict=True), key=lambda term: term[0] < 0)
        if weight
    ]
    return " ".join(terms[:6]).removeprefix("+ ") + " ..." * (len(terms) > 6)


def _position(columns: pd.Index, name: str) -> int:
    """A coefficient by its name, as formulaic writes it ("sex[T.M]"), as R does ("sexM"), or by its level."""
    level = r"\[(?:T\.)?(.*?)\](?=:|$)"
    as_in_r = [re.sub(level, r"\1", column) for column in columns]
    bare = [re.sub(rf"[^:\[]*{level}", r"\1", column) for column in columns]
    for spellings in (columns, as_in_r, bare):
        # The order of an interaction's factors means nothing.
        wanted, *keys = (":".join(sorted(text.split(":"))) for text in (name, *spellings))
        if (found := find(keys, wanted)) is not None:
            return keys.index(found)
    raise InputError(f"The design has no coefficient {name!r}. It has {listing(columns, 20) or 'none'}.")
