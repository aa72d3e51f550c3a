"""`Groups`: the combinations of labels that hold cells."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mixrank.core.arrays import Ints
from mixrank.core.errors import InputError, SetAsideWarning
from mixrank.core.steps import Step
from mixrank.core.steps.cells import UnlabelledCells

MAX_GROUP_VALUES = 500_000_000
"""The most groups x genes that one pass keeps."""


@dataclass(frozen=True, eq=False)
class Groups:
    """The cells, sorted into every combination of some labels that occurs."""

    of_cell: Ints
    """The row of `table` for each cell. Cells that lack a label come after its last row."""
    table: pd.DataFrame
    sizes: Ints

    @classmethod
    def by(cls, labels: dict[str, pd.Series | None], n_cells: int, n_genes: int) -> Groups:
        """`labels` holds categorical columns, under the names that they get in `table`."""
        given = {name: column.array for name, column in labels.items() if column is not None}
        if not given:
            return cls(np.zeros(n_cells, np.intp), pd.DataFrame(index=[0]), np.array([n_cells]))
        grouped = pd.DataFrame(given).groupby(list(given), observed=True)
        sizes = grouped.size()
        if len(sizes) * n_genes > MAX_GROUP_VALUES:
            raise InputError(
                f"The cells fall into {len(sizes):,} groups; with {n_genes:,} genes the limit is "
                f"{MAX_GROUP_VALUES // n_genes:,}. Check that the columns hold labels, or rank in parts."
            )
        of_cell = grouped.ngroup().fillna(len(sizes)).to_numpy(np.intp)
        return cls(of_cell, sizes.index.to_frame(index=False), sizes.to_numpy())

    @cached_property
    def rows(self) -> dict[str | None, dict[str, list[int]]]:
        """The rows of `table`, by their "stratum" and then their "group"."""
        strata = self.table["stratum"] if "stratum" in self.table else [None] * len(self.table)
        rows: dict[str | None, dict[str, list[int]]] = {}
        for row, (stratum, group) in enumerate(zip(strata, self.table["group"], strict=True)):
            rows.setdefault(stratum, {}).setdefault(group, []).append(row)
        return rows

    def report_unlabelled(self) -> tuple[Step, ...]:
        """Warn of the cells that lack a label, and return the same as a step."""
        if not (count := len(self.of_cell) - int(self.sizes.sum())):
            return ()
        step = UnlabelledCells(count, len(self.of_cell))
        warnings.warn(step.summary(), SetAsideWarning, stacklevel=2)
        return (step,)
