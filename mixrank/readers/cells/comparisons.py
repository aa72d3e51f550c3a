"""From an AnnData to the `Effects` of one comparison, or the `EffectSet` of several."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from mixrank.core.effect_set import EffectSet
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.study import Study
from mixrank.estimate.matrix import matrix_effects
from mixrank.readers.cells.margins import margins
from mixrank.readers.cells.markers import Markers
from mixrank.readers.cells.pseudobulk import MIN_CELLS, Pseudobulk, pooled_name
from mixrank.readers.cells.replicates import read
from mixrank.readers.cells.request import Others, Pair, Request

if TYPE_CHECKING:
    from anndata import AnnData

Source = Markers | Pseudobulk | Study


def anndata_effects(adata: AnnData, **options: Any) -> Effects:
    """Compare two groups of cells or of samples, or fit a design to samples. `adata` is left alone."""
    request = Request.of(adata, options)
    if not request.compares_groups:
        return matrix_effects(_study(read(adata, request), []), **request.fitting, group=request.group)
    request, pair = request.one_pair()
    return _effects(read(adata, request), request, pair)


def anndata_effect_set(adata: AnnData, **options: Any) -> EffectSet:
    """Several comparisons from one pass over the matrix. `adata` is left alone."""
    return effect_set(adata, Request.of(adata, options))


def effect_set(adata: AnnData, request: Request, *, annotate: bool = True) -> EffectSet:
    request, pairs = request.all_pairs()
    source = read(adata, request, annotate=annotate)
    effects, skipped = {}, {}
    for key, pair in pairs.items():
        try:
            effects[key] = _effects(source, request, pair)
        except InputError as error:
            skipped[key] = str(error)
    if not effects:
        raise InputError(next(iter(skipped.values())))
    correlation = source.correlation([pairs[key] for key in effects]) if isinstance(source, Markers) else None
    return EffectSet(effects, correlation, skipped)


def _effects(source: Source, request: Request, pair: Pair) -> Effects:
    if pair.reference is Others.EACH:
        if isinstance(source, Study):
            obs = (
                request.obs if pair.stratum is None else request.obs[request.labels("within") == pair.stratum]
            )
            sizes, least = obs[request.group].value_counts(sort=False).to_dict(), 1
        else:
            sizes, least = (
                source.sizes(pair.stratum),
                MIN_CELLS if request.min_cells is None else request.min_cells,
            )
        return margins(partial(_effects, source, request), pair, sizes, least)
    if isinstance(source, Markers):
        return source.effects(pair)
    study = _study(source, [pair])
    if isinstance(source, Pseudobulk):
        if obstacles := source.obstacles(study, [pair]):
            raise InputError(obstacles[pair])
    else:
        if pair.stratum is not None:
            kept = (request.labels("within") == pair.stratum).to_numpy()
            study = replace(study, values=study.values.loc[:, kept], samples=study.samples[kept])
        if pair.reference is Others.REST:
            labels = study.samples[request.group].astype(object)
            study = replace(
                study,
                samples=study.samples.assign(
                    **{
                        request.group: labels.mask(
                            labels.notna() & (labels != pair.case), pooled_name(pair.case)
                        )
                    }
                ),
            )
    reference = pooled_name(pair.case) if pair.reference is Others.REST else pair.reference
    return matrix_effects(study, **request.fitting, group=request.group, case=pair.case, reference=reference)


def _study(source: Source, pairs: list[Pair]) -> Study:
    assert not isinstance(source, Markers)
    return source.study(pairs) if isinstance(source, Pseudobulk) else source
