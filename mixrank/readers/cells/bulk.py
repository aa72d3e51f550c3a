"""An AnnData whose rows are bulk samples, fitted as any other matrix is."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.study import Study
from mixrank.design.scale import is_standardised
from mixrank.estimate.matrix import matrix_effects
from mixrank.readers.cells.blocks import Pass
from mixrank.readers.cells.expression import Expression
from mixrank.readers.cells.groups import MAX_GROUP_VALUES, Question, rest_name
from mixrank.readers.cells.moments import SUM
from mixrank.readers.cells.profile import conversion_note, marked_as_scaled, recorded_base
from mixrank.readers.cells.tally import tally_sums

if TYPE_CHECKING:
    from anndata import AnnData


class Bulk:
    """Answers questions with a linear model of the rows."""

    def __init__(
        self,
        adata: AnnData,
        obs: pd.DataFrame,
        expression: Expression,
        labels: pd.Series | None,
        strata: pd.Series | None,
        **fixed: Any,
    ) -> None:
        """`fixed` holds `scale` and `covariates`, which apply to every comparison."""
        if adata.n_obs * len(expression.genes) > MAX_GROUP_VALUES:
            raise InputError(
                f"{adata.n_obs:,} samples x {len(expression.genes):,} genes is more than the "
                f"{MAX_GROUP_VALUES:,} values that are fitted at once. If the rows are cells, pass `sample=`."
            )
        rows = np.arange(adata.n_obs)
        tally = tally_sums(Pass.plan(expression, rows), rows)
        values = tally.moments[SUM].T
        notes: tuple[str, ...] = (
            'The rows of the AnnData are taken as samples; if they are cells, pass `replicates="cells"`.',
        )
        self._units = None  # Among some of the samples, or as plain logs, the values no longer show them.
        if marked_as_scaled(adata, tally.profile) or is_standardised(values):
            self._units, fixed["scale"] = "SD units", "log"
        elif (base := recorded_base(adata, expression, tally.profile)) and (
            tally.profile.scale(fixed["scale"]) == "log"
        ):
            values *= math.log2(base)
            notes += conversion_note(base)
            self._units, fixed["scale"] = "log2 fold change", "log"
        frame = pd.DataFrame(values, index=expression.genes, columns=adata.obs_names, copy=False)
        self._study = Study(frame, obs, notes=notes)
        self._labels, self._strata, self._fixed = labels, strata, fixed

    def effects(self, question: Question) -> Effects:
        study, labels, reference = self._study, self._labels, question.reference
        assert labels is not None
        assert study.samples is not None
        if reference is None:
            reference = rest_name(labels.cat.categories)
            labels = labels.astype(object).mask(labels.notna() & (labels != question.case), reference)
        group = str(labels.name)
        values, samples = study.values, study.samples.assign(**{group: labels.array})
        if self._strata is not None:
            kept = (self._strata == question.stratum).to_numpy()
            values, samples = values.loc[:, kept], samples[kept]
        study = replace(study, values=values, samples=samples)
        return self._fit(study, group=group, case=question.case, reference=reference)

    def model_effects(self, **model: Any) -> Effects:
        return self._fit(self._study, **model)

    def _fit(self, study: Study, **model: Any) -> Effects:
        effects = matrix_effects(study, **model | self._fixed)
        units = self._units or effects.comparison.units
        return replace(effects, comparison=replace(effects.comparison, units=units))
