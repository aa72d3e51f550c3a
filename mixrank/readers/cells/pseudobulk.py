"""Effects with samples as the replicates: counts summed within each sample, then fitted as a bulk study."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.labels import listing
from mixrank.core.study import Study
from mixrank.estimate.matrix import matrix_effects
from mixrank.readers.cells.groups import Groups, Question, rest_name

MIN_CELLS = 10


class Pseudobulk:
    """Answers questions from the summed counts of each sample and group."""

    def __init__(
        self, sums: Floats, groups: Groups, traits: pd.DataFrame, genes: pd.Index, name: str, min_cells: int
    ) -> None:
        """`traits` has a row for each row of `groups.table`: the sample, the group if any, and covariates."""
        self._sums, self._groups, self._traits, self._genes = sums, groups, traits, genes
        self._name, self._min_cells = name, min_cells
        self._notes = groups.report_unlabelled()

    def effects(self, question: Question) -> Effects:
        """Compare two sides, paired where a sample has cells on both."""
        sample, group, *covariates = self._traits.columns
        reference = question.reference or rest_name(self._groups.table["group"].cat.categories)
        in_case, in_reference = self._groups.sides(question)
        traits = self._traits.assign(**{group: np.where(in_case, question.case, reference)})
        study = self._study(traits[in_case | in_reference], [sample, group])
        sheet = study.samples
        assert sheet is not None

        for side in (question.case, reference):
            if not (sheet[group] == side).any():
                raise InputError(f"{side!r} has no {sample} with {self._enough}. Lower `min_cells`.")
        if len(sheet) == 2:
            raise InputError(
                f"{question.case!r} and {reference!r} have one {sample} each with {self._enough}, so there "
                "is no replication. `sample` must name the biological replicates."
            )
        blocks, pairing = _blocks(sheet[sample], sheet[group])
        absorbed = [name for name in covariates if sheet[name].groupby(blocks).nunique().max() == 1]
        notes = [pairing]
        if absorbed:
            reason = "pairing already adjusts for" if blocks.nunique() > 1 else "all samples agree in"
            notes.append(f"Left out of the design, since {reason} it: {listing(absorbed)}.")
        terms = [sample] * (blocks.nunique() > 1) + [name for name in covariates if name not in absorbed]
        study = replace(study, samples=sheet.assign(**{sample: blocks}), notes=(*study.notes, *notes))
        return self._fit(
            study, group=group, case=question.case, reference=reference, covariates=terms or None
        )

    def model_effects(self, **model: Any) -> Effects:
        """Fit the caller's own design to all samples."""
        keys = self._traits.columns[: self._groups.table.shape[1]]
        return self._fit(self._study(self._traits, list(keys)), **model)

    @property
    def _enough(self) -> str:
        return f"{self._min_cells} cells or more" if self._min_cells > 1 else "cells"

    def _study(self, traits: pd.DataFrame, keys: list[str]) -> Study:
        """Add up the rows of `traits` that agree in `keys`."""
        grouped = traits.groupby(keys, observed=True)
        units = grouped.ngroup().to_numpy()
        sheet = shared_traits(traits, units, keys[0])
        members = [traits.index[units == unit] for unit in range(len(sheet))]
        sizes = np.array([self._groups.sizes[rows].sum() for rows in members], dtype=int)
        counts = np.reshape(
            [self._sums[rows].sum(axis=0) for rows in members], (len(sheet), len(self._genes))
        )
        sheet.index = pd.Index([" / ".join(labels) for labels in sheet[keys].to_numpy()])

        kept = (sizes >= self._min_cells) & (counts > 0).any(axis=1)
        notes = [
            f"Samples are the replicates: the counts of {sizes[kept].sum():,} cells were summed by "
            f"{' and '.join(keys)}.",
            *self._notes,
        ]
        if not kept.all():
            notes.append(f"Left out for want of {self._enough} with counts: {listing(sheet.index[~kept])}.")
        values = pd.DataFrame(counts[kept].T, index=self._genes, columns=sheet.index[kept], copy=False)
        return Study(values, sheet[kept], scale="counts", notes=tuple(notes))

    def _fit(self, study: Study, **model: Any) -> Effects:
        effects = matrix_effects(study, **model)
        source = f"pseudobulk counts of {self._name}"
        return replace(effects, comparison=replace(effects.comparison, source=source, replicates="samples"))


def shared_traits(traits: pd.DataFrame, units: Any, sample: str) -> pd.DataFrame:
    """One row for each unit. All the rows of a unit must agree."""
    grouped = traits.groupby(units)
    if len(varying := traits.columns[grouped.nunique().max() > 1]):
        raise InputError(
            f"{listing(varying)} varies among the cells of one {sample}, so it does not describe their sum. "
            "Leave it out, or replace it with one value for each sample."
        )
    return grouped.first()


def _blocks(samples: pd.Series, sides: pd.Series) -> tuple[pd.Series, str]:
    """A block for each sample that is on both sides, and a sentence that says so."""
    paired = samples.duplicated(keep=False)
    n_pairs, n_single = int(paired.sum()) // 2, int((~paired).sum())
    blocks = "sample " + samples.astype(str)  # Text, lest numbered donors be fitted as a slope.
    if not n_pairs:
        return blocks.where(paired, "unpaired"), f"Not paired: no {samples.name} is on both sides."
    note = f"Paired by {samples.name}: {n_pairs} on both sides"
    if sides[~paired].nunique() == 2:
        # In blocks of their own, the unpaired samples would say nothing about the effect.
        return blocks.where(paired, "unpaired"), f"{note}; the other {n_single} share one block."
    return blocks, f"{note}; {n_single} on one side only." if n_single else f"{note}."
