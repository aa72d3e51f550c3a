"""Read a matrix block by block. Only this file tells containers apart."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from mixrank.core.arrays import Ints
from mixrank.core.errors import InputError
from mixrank.core.workers import in_dask, in_threads
from mixrank.readers.cells.expression import Expression

T = TypeVar("T")

BLOCK_VALUES = 2_000_000
"""Stored values in a block: few enough to stay in the processor's cache."""
MAX_BLOCK_VALUES = 16_000_000


@dataclass(frozen=True, eq=False)
class Block:
    """A piece of the matrix in memory. It may share the user's data, so it is never written to."""

    values: Any
    """A dense, CSR or CSC array."""
    cells: Ints | slice
    genes: Ints | slice

    @property
    def leads(self) -> bool:
        """Whether it holds the first gene. Each cell is in one such block."""
        return self.genes.start == 0 if isinstance(self.genes, slice) else bool(self.genes[0] == 0)


@dataclass(frozen=True, eq=False)
class Pass:
    """The blocks of one matrix, and a way to visit them all."""

    expression: Expression
    spans: list[tuple[Any, slice]]
    """The rows and columns of each block. Rows are a slice of the matrix, or an array of cells."""

    @classmethod
    def plan(cls, expression: Expression, groups: Ints) -> Pass:
        """Cut the matrix along the axis that it is stored by. `groups` numbers the group of each cell."""
        matrix = expression.matrix
        if _is_dask(matrix):
            return cls(expression, list(product(*(_slices(np.cumsum([0, *c])) for c in matrix.chunks))))
        n_rows, n_columns = matrix.shape
        all_rows, all_columns = slice(0, n_rows), slice(0, n_columns)
        layout = getattr(matrix, "format", "dense")
        with _reading(expression):
            stored = np.full(n_rows, n_columns) if layout == "dense" else np.diff(_part(matrix, "indptr")[:])
            if len(stored) != matrix.shape[layout == "csc"] or stored.min() < 0:
                raise ValueError("its index is out of order")
        if layout == "csc":
            return cls(expression, [(all_rows, span) for span in _cut(stored, BLOCK_VALUES)])
        if isinstance(matrix, np.ndarray) or sparse.issparse(matrix):
            # Rows in memory can be taken group by group, which keeps the summary of a block small.
            order = np.argsort(groups, kind="stable")
            stored = stored[order if expression.rows is None else expression.rows[order]]
            return cls(expression, [(order[span], all_columns) for span in _cut(stored, BLOCK_VALUES)])

        # Rows on disk mix all groups. A block should hold more than its groups x genes summary does.
        size = int(np.clip((groups.max() + 1) * n_columns, BLOCK_VALUES, MAX_BLOCK_VALUES))
        if chunk := getattr(matrix, "chunks", None):
            # Blocks of whole chunks, so that none is decompressed twice.
            width = n_columns if chunk[0] * n_columns <= MAX_BLOCK_VALUES else chunk[1]
            height = chunk[0] * max(1, size // (chunk[0] * width))
            steps = ([*range(0, n, step), n] for n, step in zip(matrix.shape, (height, width), strict=True))
            return cls(expression, list(product(*map(_slices, steps))))
        return cls(expression, [(span, all_columns) for span in _cut(stored, size)])

    @property
    def splits_cells(self) -> bool:
        """Whether the genes of one cell lie in several blocks."""
        return any(columns.start for _, columns in self.spans)

    def first_block(self) -> Block:
        return self._read(self.spans[self._wanted()[0]])

    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[Iterable[T]], T]) -> T:
        """Summarise every block and merge the summaries, always in the same order."""
        expression, wanted, title = self.expression, self._wanted(), "Reading cells"
        if not _is_dask(expression.matrix):
            return merge(in_threads(lambda i: summarise(self._read(self.spans[i])), wanted, title))
        chunks = expression.matrix.to_delayed().ravel()
        visit = partial(_visit, summarise=summarise, rows=expression.rows, columns=expression.columns)
        return in_dask(visit, [(chunks[i], self.spans[i]) for i in wanted], merge, title)

    def _wanted(self) -> list[int]:
        """The blocks that hold any of a view's cells and genes."""

        def holds(span: Any, chosen: Ints | None) -> bool:
            if not isinstance(span, slice):
                return True
            return span.stop > span.start if chosen is None else len(_within(span, chosen)) > 0

        return [
            i
            for i, (rows, columns) in enumerate(self.spans)
            if holds(rows, self.expression.rows) and holds(columns, self.expression.columns)
        ]

    def _read(self, span: tuple[Any, slice]) -> Block:
        matrix, chosen = self.expression.matrix, self.expression.rows
        rows, columns = span
        if isinstance(rows, slice):
            with _reading(self.expression):
                values = _load(matrix, rows, columns)
            return _crop(values, span, chosen, self.expression.columns)
        values = matrix[rows if chosen is None else chosen[rows]]
        return _crop(values, span, None, self.expression.columns)


def _visit(values: Any, span: Any, summarise: Callable[[Block], T], rows: Any, columns: Any) -> T:
    return summarise(_crop(values, span, rows, columns))


def _crop(values: Any, span: tuple[Any, Any], rows: Ints | None, columns: Ints | None) -> Block:
    """Keep what a view selects of one span of the matrix."""
    cells, genes = span
    if not sparse.issparse(values):
        values = np.asarray(values)
    else:
        values = sparse.csc_array(values) if values.format == "csc" else sparse.csr_array(values)
        if not values.has_canonical_format:
            # Repeated entries must be added up before squares or logs. A sum does so without sorting.
            values = values + type(values)(values.shape, dtype=values.dtype)
    if rows is not None:
        cells = _within(cells, rows)
        values = values[rows[cells] - span[0].start]
    if columns is not None:
        genes = _within(genes, columns)
        values = values[:, columns[genes] - span[1].start]
    return Block(values, cells, genes)


def _within(span: slice, chosen: Ints) -> Ints:
    return np.flatnonzero((chosen >= span.start) & (chosen < span.stop))


def _cut(stored: Ints, size: int) -> list[slice]:
    """Runs of rows or columns with about `size` stored values each."""
    run = np.cumsum(stored, dtype=np.int64) // size
    return _slices([0, *np.flatnonzero(np.diff(run)) + 1, len(stored)])


def _slices(edges: Iterable[Any]) -> list[slice]:
    return [slice(int(start), int(stop)) for start, stop in pairwise(edges)]


def _load(matrix: Any, rows: slice, columns: slice) -> Any:
    if _is_dask(matrix):
        return matrix[rows, columns].compute()
    if not hasattr(matrix, "format"):
        return matrix[rows, columns]
    # Straight from the three arrays: the slicing of scipy and anndata costs as much as the summary does.
    span, kind = (columns, sparse.csc_array) if matrix.format == "csc" else (rows, sparse.csr_array)
    pointer = _part(matrix, "indptr")[span.start : span.stop + 1]
    data, indices = (_part(matrix, name)[pointer[0] : pointer[-1]] for name in ("data", "indices"))
    if len(data) != pointer[-1] - pointer[0]:
        raise ValueError("it holds fewer values than it lists")
    pointer = (pointer - pointer[0]).astype(np.promote_types(indices.dtype, np.int32))
    block = kind((data, indices, pointer), shape=(rows.stop - rows.start, columns.stop - columns.start))
    if not sparse.issparse(matrix):
        block.check_format()  # scipy trusts the indices, and a damaged one would crash it.
    return block


@contextmanager
def _reading(expression: Expression) -> Iterator[None]:
    """HDF5, zarr and their codecs each have their own errors for a damaged file."""
    try:
        yield
    except Exception as error:
        if isinstance(error, MemoryError) or _is_dask(expression.matrix):
            raise
        raise InputError(
            f"Cannot read {expression.name}: {error}. Its file is damaged or closed; open an intact copy."
        ) from error


def _part(matrix: Any, name: str) -> Any:
    """One of the arrays of a sparse matrix, in memory or on disk."""
    return getattr(matrix, name) if sparse.issparse(matrix) else matrix.group[name]


def _is_dask(matrix: Any) -> bool:
    return hasattr(matrix, "__dask_graph__")
