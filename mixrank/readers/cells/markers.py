"""Effects with cells as the replicates."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
import pandas as pd

from mixrank.core.arrays import Flags, Floats
from mixrank.core.comparison import Comparison
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.labels import rest_name
from mixrank.core.steps import Step
from mixrank.core.steps.cells import CellsAsReplicates, ComparedWithinBatches, MeanExpressionCompared
from mixrank.readers.cells.encoding import Measured
from mixrank.readers.cells.fold_change import log_ratio
from mixrank.readers.cells.groups import Groups
from mixrank.readers.cells.mean_difference import mean_difference
from mixrank.readers.cells.request import Others, Pair, Request
from mixrank.readers.cells.sides import Contrast, Sums, matched_sides

_CAUSES = pd.CategoricalDtype(["", "too few values", "infinite values", "not expressed", "constant"])
_PER_MILLION = 1e6


class Markers:
    """Compares groups from their sums."""

    def __init__(
        self, measured: Measured, groups: Groups, request: Request, var: pd.DataFrame, steps: tuple[Step, ...]
    ) -> None:
        self._measured, self._groups, self._request, self._var = measured, groups, request, var
        self._steps = (*steps, *groups.report_unlabelled(), *measured.steps)
        table = groups.table
        self._batches = table["batch"].cat.codes.to_numpy() if "batch" in table else np.zeros(len(table), int)
        self._rest = rest_name(table["group"].array.categories)
        self._stratum = lru_cache(maxsize=2)(self._stratum_sums)

    @np.errstate(all="ignore")  # What cannot be computed ends as NaN, and is set aside.
    def effects(self, pair: Pair) -> Effects:
        measured, request = self._measured, self._request
        against_rest = isinstance(pair.reference, Others)
        reference = self._rest if isinstance(pair.reference, Others) else pair.reference
        first, second = self._sums(pair)
        sizes = np.stack([first.cells.max(axis=1), second.cells.max(axis=1)])
        shared, steps = sizes.all(axis=0), list(self._steps)
        if request.batch is not None:
            if sizes.any(axis=1).all() and not shared.any():
                raise InputError(
                    f"No {request.batch} has cells of both {pair.case!r} and {reference!r}, so the two "
                    "cannot be told apart. Leave out `batch`."
                )
            steps.append(
                ComparedWithinBatches(request.batch, int(shared.sum()), int(sizes.any(axis=0).sum()))
            )
        if shared.any() and not shared.all():
            first, second = (Sums(*(x[shared] for x in sums)) for sums in (first, second))
            sizes = sizes[:, shared]
        n_case, n_reference = map(int, sizes.sum(axis=1))
        for name, size in ((pair.case, n_case), (reference, n_reference)):
            if size < 2:
                raise InputError(f"{name!r} has {'one cell' if size else 'no cells'}; a group needs two.")

        sides = matched_sides(first, second)
        if measured.factor is None:
            found = log_ratio(*sides, centre=request.normalize is not False)
            factor = 1 / math.log(2)
            mean = np.log2(found.level * (_PER_MILLION / found.level[np.isfinite(found.level)].sum()))
            steps.append(MeanExpressionCompared(found.shift and round(found.shift * factor, 3)))
        else:
            found, factor = mean_difference(*sides), measured.factor
            mean = found.level * factor
        cells = [sums.cells.sum(axis=0) for sums in (first, second)]
        causes = _causes(found, np.minimum(*cells), is_ratio=measured.factor is None)
        factors = np.where(causes == 0, factor, np.nan)
        return Effects(
            found.estimate * factors,
            found.se * factors,
            found.df.item() if found.df.size == 1 else found.df,
            self._var.index,
            mean=np.where(np.isfinite(mean), mean, np.nan),
            set_aside=pd.Categorical.from_codes(causes, dtype=_CAUSES, validate=False)
            if causes.any()
            else None,
            annotations=self._var if self._var.shape[1] else None,
            detected=np.stack([first.shares(), second.shares()]).T,
            comparison=Comparison(
                label=f"{pair.case} vs {reference}" + f" in {pair.stratum}" * (pair.stratum is not None),
                source=measured.source,
                units=measured.units,
                case=pair.case,
                reference=reference,
                stratum=pair.stratum,
                against_rest=against_rest,
                n_case=n_case,
                n_reference=n_reference,
                n_replicates=n_case + n_reference,
                replicates="cells",
                moderated=True,
                steps=(*steps, CellsAsReplicates()),
            ),
        )

    def correlation(self, pairs: list[Pair]) -> Floats | None:
        """Of the errors of a typical gene, whose variance on a side falls with that side's depth."""
        depths = self._measured.sums.depth.max(axis=1)
        strata = pd.factorize(np.array([str(pair.stratum) for pair in pairs]))[0]
        if len(pairs) == strata.max() + 1:
            return None
        own = np.array([depths[self._rows(pair.stratum)[pair.case]].sum() for pair in pairs])
        if against_rest := isinstance(pairs[0].reference, Others):
            loadings = own / (
                np.array([self._stratum(p.stratum).depth.max(axis=1).sum() for p in pairs]) - own
            )
        else:
            shared = np.array([depths[self._rows(p.stratum)[str(p.reference)]].sum() for p in pairs])
            loadings = own / (own + shared)
        matrix = np.sqrt(np.outer(loadings, loadings)) * (strata[:, None] == strata) * (-1) ** against_rest
        np.fill_diagonal(matrix, 1)
        return matrix

    def _rows(self, stratum: str | None) -> dict[str, list[int]]:
        return self._groups.rows.get(stratum, {})

    def _sums(self, pair: Pair) -> tuple[Sums, Sums]:
        rows = self._rows(pair.stratum)
        case = self._by_batch(rows.get(pair.case, []))
        if not isinstance(pair.reference, Others):
            return case, self._by_batch(rows.get(pair.reference, []))
        rest = Sums(*(whole - part for whole, part in zip(self._stratum(pair.stratum), case, strict=True)))
        if self._measured.factor is None:
            for sums in rest[:3]:  # Rounding must not leave a trace of a gene that only the case has.
                sums *= rest.detected > 0
        return case, rest

    def _stratum_sums(self, stratum: str | None) -> Sums:
        return self._by_batch([row for rows in self._rows(stratum).values() for row in rows])

    def _by_batch(self, rows: list[int]) -> Sums:
        n_batches = self._batches.max() + 1
        if n_batches == len(rows) == 1:
            return Sums(*(x[rows[0], None] for x in self._measured.sums))
        sums = Sums(*(np.zeros((n_batches, x.shape[1])) for x in self._measured.sums))
        for total, x in zip(sums, self._measured.sums, strict=True):
            for row in rows:
                total[self._batches[row]] += x[row]
        return sums


def _causes(found: Contrast, fewest_cells: Floats, *, is_ratio: bool) -> np.ndarray:
    """Each gene's position in `_CAUSES`."""
    flat = found.level == 0 if is_ratio else ~(found.se > 1e-7 * np.abs(found.level))
    faults: list[Flags] = [fewest_cells < 2, ~np.isfinite(found.level), flat & (found.level == 0), flat]
    return np.select(faults, np.arange(1, 5, dtype=np.int8))
