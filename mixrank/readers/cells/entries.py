"""The stored values of a block, with the few operations that the pass needs of any layout."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mixrank.core.arrays import Floats, Ints


class Entries:
    """Each method takes or gives an array laid out as `stored` is."""

    def __init__(self, values: Any, groups: Ints) -> None:
        """`groups` numbers the group of each row."""
        self._values, self._layout = values, getattr(values, "format", "dense")
        self.stored: NDArray = values.data if sparse.issparse(values) else values
        if self._layout == "csc":
            self.groups, codes = np.unique(groups, return_inverse=True)
            self._structure = codes.astype(values.indices.dtype).take(values.indices), values.indptr
            return
        # Rows of one group are added up as one run, so the caller puts them together.
        self._edges = np.r_[0, np.flatnonzero(np.diff(groups)) + 1, len(groups)]
        self.groups = groups[self._edges[:-1]]
        if self._layout == "csr":
            self._structure = values.indices, values.indptr[self._edges]

    def by_group(self, data: Floats) -> Floats:
        """Groups x genes: the sums of `data`, for the groups in `groups`."""
        if self._layout == "dense":
            return np.stack([data[start:stop].sum(axis=0) for start, stop in pairwise(self._edges)])
        # Give the cells of a group one row: `toarray` adds up entries that share a position.
        shape = len(self.groups), self._values.shape[1]
        return type(self._values)((data, *self._structure), shape=shape).toarray()

    def by_cell(self, reduce: np.ufunc, data: Floats, empty: float) -> Floats:
        values = self._values
        if self._layout == "dense":
            return reduce.reduce(data, axis=1, initial=empty)
        result = np.full(values.shape[0], empty)
        if self._layout == "csc":
            reduce.at(result, values.indices, data)
        elif len(rows := np.flatnonzero(np.diff(values.indptr))):
            result[rows] = reduce.reduceat(data, values.indptr[rows])
        return result

    def of_cells(self, numbers: Floats) -> Floats:
        """Each entry's cell's number."""
        if self._layout == "dense":
            return numbers[:, None]
        if self._layout == "csc":
            return numbers.take(self._values.indices)
        return np.repeat(numbers, np.diff(self._values.indptr))
