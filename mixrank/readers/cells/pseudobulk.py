"""The cells' counts, summed for each donor and group, as a `Study`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from mixrank.core.arrays import in_all_rows
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.labels import listing, tidy_labels
from mixrank.core.steps import Step
from mixrank.core.steps.cells import CellsSummed, SmallSumsLeftOut
from mixrank.core.study import Study
from mixrank.design.contrasts import Weights
from mixrank.design.question import choose_formula
from mixrank.priors.model import moderated
from mixrank.readers.cells.blocks import Pass
from mixrank.readers.cells.expression import Expression, choose_expression, matrix_choices
from mixrank.readers.cells.fold_change import excess_se
from mixrank.readers.cells.groups import Groups
from mixrank.readers.cells.profile import Profile, kind_of_rows
from mixrank.readers.cells.request import Others, Pair, Request
from mixrank.readers.cells.sides import Sums, matched_sides
from mixrank.readers.cells.tally import Reading, tally_sums

if TYPE_CHECKING:
    from anndata import AnnData

MIN_CELLS = 10
RARE_MIN_CELLS = 3
"""By default, in a group that has fewer than `_ENOUGH_SUMS` sums of `MIN_CELLS`."""
_ENOUGH_SUMS = 3
_MOST_LEVELS = 30
"""A number with more values than this is measured on each cell, and cannot split a donor's cells."""


class Pseudobulk:
    """The sums of one pass, from which any number of studies are made."""

    def __init__(
        self,
        adata: AnnData,
        request: Request,
        expression: Expression,
        var: pd.DataFrame,
        steps: tuple[Step, ...],
    ) -> None:
        self._request, self._var, self._source = request, var, f"pseudobulk counts of {expression.name}"
        self._keys, others = _columns(request)
        labels = {name: tidy_labels(request.obs[name]) for name in self._keys}
        groups = Groups.by(dict(labels), adata.n_obs, len(var))
        labelled = groups.of_cell < len(groups.table)
        traits = _shared(request.obs.loc[labelled, others], groups.of_cell[labelled], request.sample)
        self._sheet, self._sizes = pd.concat([groups.table, traits], axis=1), groups.sizes
        for name in self._keys:  # A design reads the column as it was given, such as a dose as a number.
            if name not in (request.sample, request.within) and request.obs[name].dtype.kind in "iufb":
                self._sheet[name] = request.obs[name][labelled].groupby(groups.of_cell[labelled]).first()
        self._steps = (*steps, *groups.report_unlabelled())

        blocks = Pass.plan(expression, groups.of_cell)
        _require_counts(adata, expression, Profile.of(blocks.first_block().values), request.scale)
        (self._sums,), profile = tally_sums(blocks, groups.of_cell, [Reading("counts")])
        self._totals = self._sums.total
        if self._sums.cells.shape[1] > 1:  # A sum that lacks a cell's count is itself missing.
            complete = self._sums.cells == np.bincount(groups.of_cell)[:, None]
            self._totals = np.where(complete, self._totals, np.nan)
        _require_counts(adata, expression, profile, request.scale)
        # Rows that are themselves bulk libraries, such as lanes, need no company.
        rows = request.replicates or kind_of_rows(profile, adata.n_obs, self._totals.any(axis=0).sum())
        self._of_cells = rows != "samples"
        defaults = (MIN_CELLS, RARE_MIN_CELLS) if self._of_cells else (1, 1)
        given = request.min_cells
        self._min_cells, self._rare_min_cells = defaults if given is None else (int(given), int(given))

    def study(self, pairs: list[Pair]) -> Study:
        """The sums that some comparisons with one reference need; all of them, if there is none.

        Against the rest, which takes one case, a donor's other groups are summed into one sample.
        """
        sheet, group = self._sheet, self._request.group
        if pairs:
            sheet, (case, reference, _) = sheet[self._in([pair.stratum for pair in pairs])], pairs[0]
            if isinstance(reference, Others):
                sheet = with_pooled_rest(sheet, group, case)
            elif self._request.design is None:
                sheet = sheet[sheet[group].isin([reference, *(pair.case for pair in pairs)])]
        units = sheet.groupby(self._keys, observed=True).ngroup().to_numpy()
        members = sparse.csr_array(
            (np.ones(len(units)), (units, sheet.index)), shape=(units.max(initial=-1) + 1, len(self._totals))
        )
        counts, sizes = members @ self._totals, members[:, : len(self._sizes)] @ self._sizes
        sheet = _shared(sheet, units, self._request.sample)
        sheet.index = pd.Index(
            [" / ".join(map(str, labels)) for labels in sheet[self._keys].to_numpy(object)]
        )

        large = pd.Series(sizes >= self._min_cells, sheet.index)
        by = [sheet[name].to_numpy() for name in self._keys[1:]] or np.zeros(len(sheet))
        rare = large.groupby(by).transform("sum").to_numpy() < _ENOUGH_SUMS
        kept = (sizes >= np.where(rare, self._rare_min_cells, self._min_cells)) & (counts > 0).any(axis=1)
        least = self._min_cells if large[kept].all() else self._rare_min_cells
        steps = [
            *self._steps,
            CellsSummed(" and ".join(self._keys), self._min_cells, least, bool(pairs) and self._of_cells),
        ]
        if not kept.all():
            steps.append(SmallSumsLeftOut(listing(sheet.index[~kept]), self._min_cells))
        return Study(
            pd.DataFrame(counts[kept].T, index=self._var.index, columns=sheet.index[kept], copy=False),
            sheet[kept],
            self._var if self._var.shape[1] else None,
            scale="counts",
            block=self._request.sample,
            source=self._source,
            steps=tuple(steps),
        )

    def obstacles(self, study: Study, pairs: list[Pair]) -> dict[Pair, str]:
        """Why some of the comparisons lack the sums that they need."""
        request, sheet = self._request, study.samples
        assert sheet is not None
        strata = [None] * len(sheet) if request.within is None else sheet[request.within]
        counts = pd.Series(list(zip(strata, sheet[request.group], strict=True))).value_counts().to_dict()
        enough = f"{self._rare_min_cells} cells or more" if self._rare_min_cells > 1 else "cells"
        found = {}
        for pair in pairs:
            reference = pooled_name(pair.case) if isinstance(pair.reference, Others) else pair.reference
            sizes = {side: counts.get((pair.stratum, side), 0) for side in (pair.case, reference)}
            if empty := [side for side, size in sizes.items() if not size]:
                found[pair] = f"{empty[0]!r} has no {request.sample} with {enough}. Lower `min_cells`."
            elif sum(sizes.values()) == 2:
                found[pair] = (
                    f"{pair.case!r} and {reference!r} have one {request.sample} each with {enough}, so there "
                    "is no replication. `sample` must name the biological replicates."
                )
        return found

    @np.errstate(all="ignore")
    def with_cells(self, effects: Effects, pair: Pair) -> Effects:
        """Add what only the cells show: the shares that express each gene, and how bursty it is.

        A sum of few cells often lacks the one that holds most of a gene's counts, and three such sums can
        agree by chance. Moderation would lend that gene the noise of a steady one, so the noise that it is
        moderated towards is raised to what drawing the cells adds.
        """
        if not self._of_cells or effects.unscaled_se is None:
            return effects
        labels, present = self._sheet[self._request.group], self._in([pair.stratum])
        in_case = (labels == pair.case).to_numpy()
        in_reference = (
            ~in_case if isinstance(pair.reference, Others) else (labels == pair.reference).to_numpy()
        )
        rows = [np.flatnonzero(present & side) for side in (in_case, in_reference)]
        sums = [Sums(*(x[side].sum(axis=0, keepdims=True) for x in self._sums)) for side in rows]
        data = moderated(effects)
        shortfall = excess_se(*matched_sides(*sums)) / math.log(2) / in_all_rows(data.plain.se, data.usable)
        return replace(
            effects,
            unscaled_se=effects.unscaled_se * np.fmax(shortfall, 1),
            detected=np.stack([side.shares() for side in sums]).T,
        )

    def _in(self, strata: list[str | None]) -> Any:
        within = self._request.within
        return (
            np.ones(len(self._sheet), bool) if within is None else self._sheet[within].isin(strata).to_numpy()
        )


def with_pooled_rest(sheet: pd.DataFrame, group: str, case: str) -> pd.DataFrame:
    labels = sheet[group].astype(object)
    return sheet.assign(**{group: labels.mask(labels.notna() & (labels != case), pooled_name(case))})


def pooled_name(case: str) -> str:
    """The label of all groups but `case`."""
    return "others" if case != "others" else "not others"


def _columns(request: Request) -> tuple[list[str], list[str]]:
    """The columns for whose levels cells are summed apart, and the other columns of the model.

    Unless the design has a term for the donor, only what is tested splits a donor's cells. Any other factor
    would multiply the replicates.
    """
    if isinstance(request.design, pd.DataFrame | np.ndarray):
        raise InputError("With `sample`, `design` must be a formula of obs columns, not a model matrix.")
    obs, donor, targets = request.obs, request.sample, request.targets().values()
    formula = choose_formula(obs, request.design, request.group, request.fitting.get("covariates"), *targets)
    variables = [name for name in formula.variables if name != donor]
    factors = [
        name for name in variables if obs[name].dtype.kind in "Ob" or obs[name].nunique() <= _MOST_LEVELS
    ]
    tested = [target.column for target in targets if target.column is not None]
    for target in targets:
        if donor in formula.variables or (isinstance(target, Weights) and not target.names):
            tested += factors
        elif isinstance(target, Weights):
            tested += [name for name in factors if _is_tested(name, target)]
    keys = [name for name in dict.fromkeys([donor, request.within, *tested]) if name is not None]
    others = [*variables, request.block, getattr(formula, "block", None)]
    return keys, [name for name in dict.fromkeys(others) if name is not None and name not in keys]


def _is_tested(factor: Any, target: Weights) -> bool:
    # R writes a factor's name and its level as one word.
    terms = [term for name in target.names or () for term in name.split(":")]
    return target.mentions(factor) or any(term.startswith(str(factor)) for term in terms)


def _shared(traits: pd.DataFrame, units: Any, sample: str) -> pd.DataFrame:
    """One row for each unit. All the rows of a unit must agree."""
    grouped = traits.groupby(units)
    if traits.shape[1] and len(varying := traits.columns[grouped.nunique().max() > 1]):
        raise InputError(
            f"{listing(varying)} varies among the cells of one {sample}, so it does not describe their sum. "
            "Leave it out, or replace it with one value for each sample."
        )
    return grouped.first()


def _require_counts(adata: AnnData, expression: Expression, profile: Profile, scale: str | None) -> None:
    if scale == "counts":
        profile.scale(scale)
    elif scale is not None or not profile.counts:
        remedy = " or ".join(_matrices_of_counts(adata)) if scale is None else ""
        raise InputError(
            f"Pseudobulk adds up raw counts, and {expression.name} holds other values. "
            + (f"Pass {remedy}." if remedy else 'Pass the layer of counts, as in `layer="counts"`.')
            + ' If these are counts with fractions, as after ambient RNA correction, pass `scale="counts"`.'
        )


def _matrices_of_counts(adata: AnnData) -> Iterator[str]:
    """The options that would choose counts."""
    for text, choice in matrix_choices(adata).items():
        blocks = Pass.plan(choose_expression(adata, **choice), np.zeros(adata.n_obs, np.intp))
        if Profile.of(blocks.first_block().values).counts:
            yield text
