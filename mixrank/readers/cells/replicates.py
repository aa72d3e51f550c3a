"""Read an AnnData once, in the way that its replicates call for."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mixrank.core.errors import InputError
from mixrank.core.study import Study
from mixrank.readers.cells.bulk import bulk_study
from mixrank.readers.cells.encoding import Cells
from mixrank.readers.cells.expression import (
    ORIGIN,
    Expression,
    choose_expression,
    matrix_choices,
    named_genes,
)
from mixrank.readers.cells.groups import Groups
from mixrank.readers.cells.markers import Markers
from mixrank.readers.cells.profile import MAX_SAMPLES
from mixrank.readers.cells.pseudobulk import Pseudobulk
from mixrank.readers.cells.request import Request

if TYPE_CHECKING:
    from anndata import AnnData


def read(adata: AnnData, request: Request, *, annotate: bool = True) -> Markers | Pseudobulk | Study:
    """With `annotate`, the columns of `var` go along."""
    expression = choose_expression(adata, request.layer, request.use_raw)
    var = named_genes(expression.var, request.gene_symbols)
    var = var.copy() if annotate else var[[]]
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
        rows = rows or cells.rows()
        # Scaling and regression hide the zeros, but scanpy's users keep the values from before.
        if rows != "cells" and cells.profile.low < 0 and _others_show_cells(adata, expression):
            rows = "cells"
        if rows is None:
            cells.measured()  # Its errors are the more basic.
            raise InputError(
                f"The values of {expression.name} do not show whether its {adata.n_obs:,} rows are cells or "
                'bulk samples. Pass `replicates="cells"` or `replicates="samples"`; or, for the cells of '
                "several donors, name those with `sample=`."
            )
        if rows == "cells":
            _refuse_model(request)
            return Markers(cells.measured(), groups, request, var, steps)
    return bulk_study(adata, request, expression, var, steps)


def _others_show_cells(adata: AnnData, chosen: Expression) -> bool:
    others = (choose_expression(adata, **choice) for choice in matrix_choices(adata).values())
    together = np.zeros(adata.n_obs, np.intp)
    return any(Cells(adata, x, together, None).rows() == "cells" for x in others if x.name != chosen.name)


def _refuse_model(request: Request) -> None:
    if request.model:
        raise InputError(
            f"`{next(iter(request.model))}` needs samples as the replicates, and the rows of this AnnData "
            'are taken as cells. Name their donors with `sample=`, or pass `replicates="samples"` if each '
            "row is a sample. To find markers within batches of cells, pass `batch=`."
        )
