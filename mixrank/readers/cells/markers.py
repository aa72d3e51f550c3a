"""Effects with cells as the replicates: the difference of mean logs between two sets of cells."""

from __future__ import annotations

from functools import lru_cache
from itertools import accumulate

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats
from mixrank.core.comparison import Comparison
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.readers.cells.groups import Groups, Question, rest_name
from mixrank.readers.cells.moments import COUNT, SCATTER, mean, pool
from mixrank.readers.cells.units import Units

_CAVEAT = (
    "Cells are the replicates, so the uncertainty is that of these cells and ignores variation between "
    'donors. To compare conditions, pass `sample=`; if the rows are bulk samples, `replicates="samples"`.'
)


class Markers:
    """Answers questions from the moments of each group."""

    def __init__(self, moments: Floats, groups: Groups, genes: pd.Index, units: Units) -> None:
        self._moments, self._groups, self._genes, self._units = moments, groups, genes, units
        self._notes = (*units.notes, *groups.report_unlabelled(), _CAVEAT)
        self._rests = lru_cache(maxsize=1)(self._leave_one_out)

    def effects(self, question: Question) -> Effects:
        groups, units = self._groups, self._units
        reference = question.reference or rest_name(groups.table["group"].cat.categories)
        in_case, in_reference = groups.sides(question)
        n_case, n_reference = int(groups.sizes[in_case].sum()), int(groups.sizes[in_reference].sum())
        for name, size in ((question.case, n_case), (reference, n_reference)):
            if size < 2:
                raise InputError(f"{name!r} has {'one cell' if size else 'no cells'}; a group needs two.")

        first = self._moments[:, in_case.argmax()]
        if question.reference is None:
            second = self._rests(question.stratum)[int(in_case.argmax())]
        else:
            second = self._moments[:, in_reference.argmax()]
        with np.errstate(all="ignore"):
            both = pool(first, second)
            difference, se = _difference_of_means(first, second)
            level = mean(both)
        faults = {
            "infinite values": ~np.isfinite(level),
            "too few values": np.minimum(first[COUNT], second[COUNT]) < 2,
            "not expressed": (level == 0) & (both[SCATTER] == 0),
            "constant": both[SCATTER] <= 1e-24 * both[COUNT] * level**2,
        }
        cause = np.select(list(faults.values()), range(1, len(faults) + 1))
        factor = np.where(cause == 0, units.factor, np.nan)
        return Effects(
            difference * factor,
            se * factor,
            both[COUNT] - 2,
            self._genes,
            mean=level * units.factor,
            set_aside=np.array(["", *faults], dtype=object)[cause],
            comparison=Comparison(
                label=f"{question.case} vs {reference}",
                source=units.source,
                units=units.name,
                case=question.case,
                reference=reference,
                n_case=n_case,
                n_reference=n_reference,
                n_replicates=n_case + n_reference,
                replicates="cells",
                notes=self._notes,
            ),
        )

    @np.errstate(all="ignore")
    def _leave_one_out(self, stratum: str | None) -> dict[int, Floats]:
        """The moments of the rest, for each group. Subtracting a group from the whole would lose digits."""
        rows = np.flatnonzero(self._groups.in_stratum(stratum)).tolist()
        each = [self._moments[:, row] for row in rows]
        nothing = np.zeros_like(each[0])
        rests = dict(zip(rows, accumulate(each[:-1], pool, initial=nothing), strict=True))
        for row, later in zip(rows[::-1], accumulate(each[:0:-1], pool, initial=nothing), strict=True):
            rests[row] = pool(rests[row], later)
        return rests


def _difference_of_means(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The difference and its standard error: the largest of three, since each fails somewhere alone."""
    n1, n2 = first[COUNT], second[COUNT]
    difference = mean(first) - mean(second)
    # Too small where a small group happens to hold no count of a gene.
    unequal = first[SCATTER] / (n1 * (n1 - 1)) + second[SCATTER] / (n2 * (n2 - 1))
    # Too small where a small group holds most counts of a gene.
    pooled = (first[SCATTER] + second[SCATTER]) / (n1 + n2 - 2) * (1 / n1 + 1 / n2)
    # How far the difference would move if one cell of each side were like the other side.
    one_cell = difference**2 * (1 / n1**2 + 1 / n2**2)
    return difference, np.sqrt(np.maximum(np.maximum(unequal, pooled), one_cell))
