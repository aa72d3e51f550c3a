"""An R formula as a `design`. R builds its model matrix; see `formula.R`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mixrank.core.labels import tidy_labels
from mixrank.readers.r.wire import scalar


@dataclass(frozen=True, eq=False)
class RFormula:
    text: str
    kinds: dict[str, str]
    """The numpy kind of each column of the samples that the formula uses."""
    encode: Callable[[pd.DataFrame, pd.DataFrame | None], pd.DataFrame]

    def __str__(self) -> str:
        return self.text

    @property
    def variables(self) -> list[str]:
        return list(self.kinds)

    def model_matrix(self, samples: pd.DataFrame, at: pd.DataFrame | None = None) -> pd.DataFrame:
        """The model matrix of `samples`, or its rows for the samples `at`."""
        rows = self.encode(self._as_given(samples), None if at is None else self._as_given(at))
        return rows.set_axis((samples if at is None else at).index).astype(float)

    def _as_given(self, samples: pd.DataFrame) -> pd.DataFrame:
        """Each column as its kind says, since to R a number is a slope and a label is not."""
        columns = samples[self.variables].copy()
        for name in columns.select_dtypes("number"):
            if self.kinds[name] == "O":
                columns[name] = tidy_labels(columns[name])
        for name in columns.select_dtypes("category"):
            if self.kinds[name] in "iuf":
                columns[name] = columns[name].astype(float)
            elif self.kinds[name] == "b":
                columns[name] = columns[name] == "True"
        return columns


def bind_formula(
    formula: dict[str, Any], samples: pd.DataFrame, sample: Any
) -> tuple[RFormula, pd.DataFrame]:
    """The design, and the samples with the vectors added that the formula finds in its R environment."""
    nearby = {
        name: values
        for name, values in dict(formula["nearby"]).items()
        if name not in samples and len(values) == len(samples)
    }
    samples = samples.assign(**nearby)
    names = list(formula["names"])
    variables = list(samples) if "." in names else [name for name in names if name in samples]
    # The column that names the replicates holds names, even where they look like numbers.
    kinds = {name: "O" if name == sample else samples[name].dtype.kind for name in variables}
    return RFormula(scalar(formula["text"]), kinds, formula["encode"]), samples
