"""Read an AnnData once, in the way that its replicates call for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mixrank.core.errors import InputError
from mixrank.core.study import Study
from mixrank.readers.cells.bulk import bulk_study
from mixrank.readers.cells.encoding import Cells
from mixrank.readers.cells.expression import ORIGIN, choose_expression, named_genes
from mixrank.readers.cells.groups import Groups
from mixrank.readers.cells.markers import Markers
from mixrank.readers.cells.profile import MAX_SAMPLES, kind_of_rows
from mixrank.readers.cells.pseudobulk import Pseudobulk
from mixrank.readers.cells.request import Request

if TYPE_CHECKING:
    from anndata import AnnData


def read(adata: AnnData, request: Request, *, annotate: bool = True) -> Markers | Pseudobulk | Study:
    """With `annotate`, the columns of `var` go along."""
    expression = choose_expression(adata, request.layer, request.use_raw)
    var = named_genes(expression.var, request.gene_symbols)
    var = var if annotate else var[[]]
    steps = tuple(adata.uns.get(ORIGIN, {}).get("steps", ()))
    if request.sample is not None:
        return Pseudobulk(adata, request, expression, var, steps)

    rows = request.replicates or ("cells" if adata.n_obs > MAX_SAMPLES else None)
    if rows == "cells":
        _refuse_model(request)
    if rows != "samples":
        options = {"stratum": "within", "batch": "batch", "group": "group"}
        labels = {} if request.model else {name: request.labels(option) for name, option in options.items()}
        groups = Groups.by(labels, adata.n_obs, len(var))
        cells = Cells(adata, expression, groups.of_cell, request.scale)
        rows = rows or kind_of_rows(cells.profile, adata.n_obs, cells.n_expressed)
        if rows is None:
            raise InputError(
                f"The values of {expression.name} do not show whether its {adata.n_obs:,} rows are cells or "
                'bulk samples. Pass `replicates="cells"` or `replicates="samples"`; or, for the cells of '
                "several donors, name those with `sample=`."
            )
        if rows == "cells":
            _refuse_model(request)
            return Markers(cells.measured(), groups, request, var, steps)
    return bulk_study(adata, request, expression, var, steps)


def _refuse_model(request: Request) -> None:
    if request.model:
        raise InputError(
            f"`{next(iter(request.model))}` needs samples as the replicates, and the rows of this AnnData "
            'are taken as cells. Name their donors with `sample=`, or pass `replicates="samples"` if each '
            "row is a sample. To find markers within batches of cells, pass `batch=`."
        )
