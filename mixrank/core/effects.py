"""`Effects`, the one form that every input is turned into."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sized
from copy import copy
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixrank.core.arrays import Flags, Floats, read_only
from mixrank.core.comparison import Comparison
from mixrank.core.errors import InputError

MAX_GENES = 20_000_000
_LARGEST = 1e30
_PER_GENE = (
    *("se", "df", "names", "mean", "unscaled_se", "residuals"),
    *("set_aside", "annotations", "values", "detected"),
)


class Twin(NamedTuple):
    """The other fit of a matrix of logs: the paper's models take it as given, and the others correct it."""

    as_given: bool
    fit: Callable[[], Effects]


@dataclass(frozen=True, eq=False, repr=False)
class Effects:
    """An estimate and its standard error for each gene.

    Parameters
    ----------
    estimate, se
        One number for each gene. A gene whose estimate is not finite, or whose standard error is not
        finite and positive, is set aside.
    df
        Degrees of freedom of `se`: one number, or one for each gene. None or infinity means that the
        standard errors are known.
    names
        Gene identifiers. By default the index of `estimate` if it is a Series, or else row numbers.
    mean
        Average log expression, if known.
    unscaled_se
        What `se` would be at a residual variance of one. Giving it says that `se` is an unmoderated
        least-squares standard error, which the default model then moderates.
    residuals
        Genes x samples residuals of the same fit, times the square root of any weights, and zero where a
        value is missing. The default model learns from them what noise the genes share.
    set_aside
        For each gene, why it cannot be used, such as "too few counts"; empty for a usable gene.
    annotations
        Columns to carry into the table, one row for each gene, matched by position.
    comparison
        What was compared.
    samples
        One row for each sample, by name, with its `group`, its `weight` and a `flag` for any doubt.
    values
        Genes x samples normalised logs, for plots; NaN where a value is missing.
    detected
        Genes x 2: the share of the case's and of the reference's cells that express each gene.
    """

    estimate: Floats
    se: Floats
    df: Any = None
    names: Any = None
    _: KW_ONLY
    mean: Floats | None = None
    unscaled_se: Floats | None = None
    residuals: Floats | None = None
    set_aside: Any = None
    annotations: pd.DataFrame | None = None
    comparison: Comparison = field(default_factory=Comparison)
    samples: pd.DataFrame | None = None
    values: Floats | None = None
    detected: Floats | None = None
    # Not an argument, so that `dataclasses.replace` cannot carry it over to other estimates.
    twin: Twin | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        genes = self.estimate.index if isinstance(self.estimate, pd.Series) else None
        shape = np.shape(self.estimate)
        if len(shape) != 1:
            raise InputError(f"`estimate` must hold one number for each gene, but has shape {shape}.")
        if shape[0] > MAX_GENES:
            raise InputError(f"Got {shape[0]:,} genes; the limit is {MAX_GENES:,}. Rank them in parts.")
        for name in ("estimate", "se", "df", "mean", "unscaled_se"):
            if (values := getattr(self, name)) is not None or name == "se":
                object.__setattr__(self, name, _numbers(name, values, genes))
        if self.names is None:
            object.__setattr__(self, "names", genes)
        for name in ("residuals", "values", "detected", "set_aside", "annotations", "samples"):
            object.__setattr__(self, name, _private(getattr(self, name)))
        for name in _PER_GENE:
            if (values := getattr(self, name)) is None or (name == "df" and np.ndim(values) == 0):
                continue
            count = len(values) if isinstance(values, Sized) and not isinstance(values, str) else 1
            if count != shape[0] or (name in ("se", "df") and np.ndim(values) != 1):
                raise InputError(
                    f"`{name}` has length {count}, but there are {shape[0]} estimates. "
                    "Pass one value for each gene."
                )

    def __len__(self) -> int:
        return len(self.estimate)

    def __repr__(self) -> str:
        return f"<Effects of {len(self):,} genes: {self.comparison.label or self.comparison.source}>"

    @property
    def index(self) -> pd.Index:
        """The gene identifiers, or row numbers."""
        return pd.RangeIndex(len(self)) if self.names is None else pd.Index(self.names)

    def with_twin(self, twin: Twin) -> Effects:
        result = copy(self)
        object.__setattr__(result, "twin", twin)
        return result

    def suited(self, *, as_given: bool) -> Effects:
        """These effects or their twin, whichever a model wants."""
        return self.twin.fit() if self.twin and self.twin.as_given == as_given else self

    @cached_property
    def usable(self) -> Flags:
        """Which genes can be ranked."""
        return self._first_causes[0] == 0

    @cached_property
    def causes(self) -> pd.Categorical:
        """For each gene, the first reason why it cannot be ranked; empty for a usable gene."""
        return pd.Categorical.from_codes(*self._first_causes, validate=False)

    def count_set_aside(self) -> dict[str, int]:
        """Count the genes that cannot be ranked, each under its first cause."""
        codes, names = self._first_causes
        return dict(zip(names[1:], np.bincount(codes)[1:].tolist(), strict=True))

    @cached_property
    def _first_causes(self) -> tuple[np.ndarray, list[str]]:
        codes, names = np.zeros(len(self), dtype=np.int16), {"": 0}
        for cause, flags in self._faults():
            if (first := flags & (codes == 0)).any():
                codes[first] = names.setdefault(cause, len(names))
        return codes, list(names)

    def _faults(self) -> Iterator[tuple[str, Flags]]:
        if self.set_aside is not None:
            codes, causes = pd.factorize(self.set_aside, sort=True)
            yield from ((cause, codes == code) for code, cause in enumerate(causes) if cause)
        yield "no finite estimate", ~np.isfinite(self.estimate)
        yield "no finite standard error", ~np.isfinite(self.se)
        yield "a standard error of zero or less", self.se <= 0
        extreme = (np.abs(self.estimate) > _LARGEST) | (self.se > _LARGEST) | (self.se < 1 / _LARGEST)
        yield "values too extreme to compute with", extreme
        if self.df is not None:
            yield "no degrees of freedom", np.broadcast_to(~(np.asarray(self.df) > 0), len(self))


def _private(values: Any) -> Any:
    """A copy that nobody can change. A read-only array is kept, so that one fit's contrasts can share it."""
    if values is None or isinstance(values, str):
        return values
    if isinstance(values, pd.DataFrame):  # Shallow, or each comparison of a screen would hold all of `var`.
        return values.copy(deep=False)
    if isinstance(values, pd.Categorical):
        return values.copy()
    if isinstance(values, np.ndarray) and not values.flags.writeable:
        return values
    return read_only(
        np.array(values, dtype=None if isinstance(values, np.ndarray) or np.ndim(values) > 1 else object)
    )


def _locked(values: np.ndarray) -> bool:
    """Whether the array is read-only, and no view of one that is not."""
    base = values.base
    return not values.flags.writeable and (base is None or (isinstance(base, np.ndarray) and _locked(base)))


def _numbers(name: str, values: Any, genes: pd.Index | None) -> Any:
    """Return a private, read-only copy, so that later changes to the argument do not reach a result."""
    if type(values) is np.ndarray and values.dtype == float and values.ndim and _locked(values):
        return values
    if isinstance(values, pd.Series):
        if genes is not None and not values.index.equals(genes):
            if not (genes.is_unique and len(values) == len(genes) and genes.isin(values.index).all()):
                raise InputError(f"`{name}` and `estimate` have different genes in their index. Align them.")
            values = values.reindex(genes)
        values = values.to_numpy(na_value=np.nan) if values.hasnans else values.to_numpy()
    try:
        numbers = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must hold numbers, with NaN where one is missing: {error}.") from None
    numbers.flags.writeable = False
    return numbers if numbers.ndim else float(numbers)
