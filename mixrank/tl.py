"""Tools that write their results into an AnnData, as scanpy's do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from mixrank.core.errors import InputError
from mixrank.core.options import Scale
from mixrank.many import rank_effect_set
from mixrank.priors.catalogue import PriorChoice, model_of
from mixrank.readers.cells.anndata_effects import effect_set
from mixrank.readers.cells.expression import choose_expression, named_genes
from mixrank.readers.cells.request import Others, Request
from mixrank.results.table import By, Direction, check_settings
from mixrank.slots import store
from mixrank.slots.stored_run import entries_of

if TYPE_CHECKING:
    from anndata import AnnData

__all__ = ["rank_genes"]


def rank_genes(
    adata: AnnData,
    groupby: str | None = None,
    *,
    groups: Any = "all",
    reference: Any = None,
    sample: str | None = None,
    within: str | None = None,
    covariates: str | Sequence[str] | None = None,
    batch: str | None = None,
    block: str | None = None,
    design: Any = None,
    contrasts: Any = None,
    coef: str | None = None,
    min_cells: int | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    scale: Scale | None = None,
    replicates: Literal["cells", "samples"] | None = None,
    normalize: bool | None = None,
    sample_weights: bool | None = None,
    gene_symbols: str | None = None,
    joint: bool | None = None,
    prior: PriorChoice = "adaptive",
    direction: Direction | None = None,
    by: By = "pm",
    k: int = 100,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Rank genes for each group by the posterior of their effects.

    Writes `uns[key_added]` and `varm[key_added]`, which the functions of `mixrank.get` read. A comparison
    with too few cells or samples is skipped, and named in a warning.

    Parameters
    ----------
    adata
        Counts or log-normalised values of all genes: in memory, backed or in dask.
    groupby
        The column of `obs` that holds the groups.
    groups
        The groups to rank.
    reference
        The group to compare each with. By default, or as "rest", all other groups together. "each"
        finds the markers that tell a group from every other, not only from their pool.
    sample
        The column of `obs` that names the biological replicates, such as donors. Their counts are summed
        and fitted as a bulk study, with the donor as its `block`. Use it to compare conditions.
    within
        A column of `obs`, such as the cell type. The groups are compared within each of its levels.
    covariates, design, block, sample_weights
        The model, as in `mixrank.rank`, where samples are the replicates. They name columns of `obs`.
    batch
        A column of `obs`. Cells are compared only with cells of the same batch, and the results pooled.
    contrasts, coef
        In place of `groupby`: contrasts of `design` by name, or one of its coefficients.
    min_cells
        With `sample`, sums of fewer cells than this are left out. By default that is 10, or 3 in a
        group with fewer than three sums of 10. "each" does not compare with smaller groups.
    layer, use_raw
        The matrix to read, if not `X`. Unlike scanpy, mixrank reads `.raw` only when asked to.
    scale
        "log", "counts" or "linear", where the values do not show it.
    replicates
        Whether the rows are "cells" or bulk "samples". By default the values tell.
    normalize
        False keeps the part of the effects that all genes share, as from a change in composition.
    gene_symbols
        A column of `var` by which `mixrank.get` names the genes.
    joint
        Whether the comparisons learn from each other, as in `mixrank.rank_many`. By default they do against
        a reference group, across groups and the levels of `within`, and not against the rest.
    direction
        By default "up" against the rest, which puts markers first, and "both" against a reference.
    prior, by, k
        As in `mixrank.rank`.
    key_added
        The key of the results; "mixrank" by default.
    copy
        Return a copy that holds the results, and leave `adata` alone.

    Examples
    --------
    >>> mixrank.tl.rank_genes(adata, "cell_type")
    >>> scanpy.pl.dotplot(adata, mixrank.get.top_genes(adata), "cell_type")
    >>> mixrank.tl.rank_genes(adata, "condition", reference="ctrl", sample="donor", layer="counts")
    >>> table = mixrank.get.ranking(adata, "stim")
    """
    if reference is None and contrasts is None and coef is None:
        reference = Others.REST
    options = {
        "group": groupby,
        "groups": None if isinstance(groups, str) and groups == "all" else groups,
        "reference": reference,
        "sample": sample,
        "within": within,
        "covariates": covariates,
        "batch": batch,
        "block": block,
        "design": design,
        "contrasts": contrasts,
        "coef": coef,
        "min_cells": min_cells,
        "layer": layer,
        "use_raw": use_raw,
        "scale": scale,
        "replicates": replicates,
        "normalize": normalize,
        "sample_weights": sample_weights,
    }
    request = Request.of(adata, options)
    key = store.FORMAT if key_added is None else key_added
    store.check_key(adata, key)
    if copy and adata.isbacked:
        raise InputError("A backed AnnData cannot be copied. Leave `copy` out: its file is not changed.")
    named_genes(choose_expression(adata, layer, use_raw).var, gene_symbols)
    direction = direction or ("up" if request.others else "both")
    check_settings(direction, by, k)
    model_of(prior)

    effects = effect_set(adata, request, annotate=False)
    rankings = rank_effect_set(effects, joint=joint, prior=prior, direction=direction, by=by, k=k)

    target = adata.copy() if copy else adata
    params = request.params() | ({} if gene_symbols is None else {"gene_symbols": gene_symbols})
    store.write(target, key, rankings, entries_of(request, effects), params)
    return target if copy else None
