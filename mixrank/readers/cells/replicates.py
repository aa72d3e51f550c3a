"""Read an AnnData once, in the way that its replicates call for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError
from mixrank.core.labels import tidy_labels
from mixrank.design.scale import decide_scale
from mixrank.readers.cells.blocks import Pass
from mixrank.readers.cells.bulk import Bulk
from mixrank.readers.cells.expression import Expression, choose_expression, has_x
from mixrank.readers.cells.groups import Groups, as_list, column
from mixrank.readers.cells.markers import Markers
from mixrank.readers.cells.moments import SUM
from mixrank.readers.cells.profile import MAX_SAMPLES, Profile, rows_are_cells
from mixrank.readers.cells.pseudobulk import MIN_CELLS, Pseudobulk, shared_traits
from mixrank.readers.cells.tally import Tally, tally_logs, tally_sums
from mixrank.readers.cells.units import units_of

if TYPE_CHECKING:
    from anndata import AnnData

_NEEDS_SAMPLES = (
    "Designs and covariates need samples as the replicates, and the rows of this AnnData are taken as cells. "
    'Name their donors with `sample=`, or pass `replicates="samples"` if each row is a sample.'
)


def read(
    adata: AnnData,
    obs: pd.DataFrame,
    labels: pd.Series | None,
    strata: pd.Series | None = None,
    *,
    sample: str | None,
    covariates: Any,
    layer: str | None,
    use_raw: bool | None,
    scale: str | None,
    replicates: str | None,
    min_cells: int | None,
    model_columns: Sequence[Any] | None = None,
) -> Markers | Pseudobulk | Bulk:
    """`labels` and `strata` are tidy. `model_columns` are those of the caller's own design, if any."""
    if replicates not in (None, "cells", "samples"):
        raise InputError(f'`replicates` must be "cells" or "samples"; got {replicates!r}.')
    if scale is not None:
        scale = decide_scale(np.empty(0), scale)
    expression = choose_expression(adata, layer, use_raw)
    if sample is not None:
        if replicates == "cells":
            raise InputError('`sample` makes samples the replicates. Leave out `replicates="cells"`.')
        traits = [*as_list(covariates), *(model_columns or ())]
        return _pseudobulk(adata, obs, expression, labels, strata, sample, traits, scale, min_cells)
    if min_cells is not None:
        raise InputError("`min_cells` is the size of the smallest pseudobulk sample. Pass `sample=` with it.")

    needs_samples = model_columns is not None or len(as_list(covariates)) > 0
    surely_cells = replicates == "cells" or (replicates is None and adata.n_obs > MAX_SAMPLES)
    if needs_samples and surely_cells:
        raise InputError(_NEEDS_SAMPLES)
    if replicates != "samples":
        by = {} if needs_samples else {"stratum": strata, "group": labels}
        groups = Groups.by(by, adata, len(expression.genes))
        tally, normalised = _tally_cells(Pass.plan(expression, groups.of_cell), groups, scale)
        profile = replace(tally.profile, whole=False) if scale == "log" else tally.profile
        if surely_cells or rows_are_cells(adata, profile, _n_expressed(tally)):
            if needs_samples:
                raise InputError(_NEEDS_SAMPLES)
            units = units_of(adata, expression, tally, scale, normalised=normalised)
            return Markers(tally.moments, groups, expression.genes, units)
    return Bulk(adata, obs, expression, labels, strata, scale=scale, covariates=covariates)


def _tally_cells(blocks: Pass, groups: Groups, scale: str | None) -> tuple[Tally, bool]:
    """The moments of the logs, and whether the values were normalised to get them."""
    normalise = _glance(blocks).counts if scale is None else scale != "log"
    tally = tally_logs(blocks, groups.of_cell, normalise=normalise)
    if scale is None and normalise and not tally.profile.counts:
        # The first block misled, as one of zeros does.
        return tally_logs(blocks, groups.of_cell, normalise=False), False
    return tally, normalise


def _glance(blocks: Pass) -> Profile:
    return Profile.of(blocks.first_block().values)


def _n_expressed(tally: Tally) -> int:
    return int((tally.moments[SUM] != 0).any(axis=0).sum())


def _pseudobulk(
    adata: AnnData,
    obs: pd.DataFrame,
    expression: Expression,
    labels: pd.Series | None,
    strata: pd.Series | None,
    sample: str,
    covariates: Sequence[Any],
    scale: str | None,
    min_cells: int | None,
) -> Pseudobulk:
    if min_cells is not None and not (isinstance(min_cells, int | np.integer) and min_cells >= 0):
        raise InputError(f"`min_cells` must be a whole number, 0 or more; got {min_cells!r}.")
    donors = tidy_labels(column(obs, sample, "sample"))
    if labels is not None and donors.name == labels.name:
        raise InputError(f"`sample` must name the replicates, such as donors; {sample!r} holds the groups.")
    groups = Groups.by({"stratum": strata, "sample": donors, "group": labels}, adata, len(expression.genes))
    columns: dict[str, Any] = {}
    for values in (donors, labels, *(column(obs, name, "covariates") for name in covariates)):
        if values is not None:
            columns.setdefault(str(values.name), values.array)
    labelled = groups.of_cell < len(groups.table)
    traits = shared_traits(pd.DataFrame(columns)[labelled], groups.of_cell[labelled], str(donors.name))

    blocks = Pass.plan(expression, groups.of_cell)
    _require_counts(adata, expression, _glance(blocks), scale)
    tally = tally_sums(blocks, groups.of_cell)
    _require_counts(adata, expression, tally.profile, scale)
    if min_cells is None:
        # Rows that are themselves bulk libraries, such as lanes, need no company.
        min_cells = MIN_CELLS if rows_are_cells(adata, tally.profile, _n_expressed(tally)) else 1
    return Pseudobulk(tally.moments[SUM], groups, traits, expression.genes, expression.name, int(min_cells))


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
    choices: dict[str, dict[str, Any]] = {f'`layer="{name}"`': {"layer": name} for name in adata.layers}
    if adata.raw is not None:
        choices["`use_raw=True`"] = {"use_raw": True}
    if has_x(adata):
        choices["neither `layer` nor `use_raw`"] = {}
    for text, choice in choices.items():
        blocks = Pass.plan(choose_expression(adata, **choice), np.zeros(adata.n_obs, np.intp))
        if _glance(blocks).counts:
            yield text
