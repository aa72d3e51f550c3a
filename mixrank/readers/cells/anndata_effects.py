"""From an AnnData to the `Effects` of one comparison, or the `EffectSet` of several."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixrank.core.effect_set import EffectSet
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.labels import REST, means_rest
from mixrank.core.study import Study
from mixrank.estimate.matrix import matrix_effect_set, matrix_effects
from mixrank.readers.cells.margins import margins
from mixrank.readers.cells.markers import Markers
from mixrank.readers.cells.pseudobulk import Pseudobulk, pooled_name, with_pooled_rest
from mixrank.readers.cells.replicates import read
from mixrank.readers.cells.request import Others, Pair, Request

if TYPE_CHECKING:
    from anndata import AnnData

Source = Markers | Pseudobulk | Study


def anndata_effects(adata: AnnData, **options: Any) -> Effects:
    """Compare two groups of cells or of samples, or fit a design to samples. `adata` is left alone."""
    request = Request.of(adata, options)
    if not request.compares_groups:
        return matrix_effects(_whole_study(adata, request), **request.fitting)
    request, pair = request.one_pair()
    return _compare(read(adata, request), request, pair)


def anndata_effect_set(adata: AnnData, **options: Any) -> EffectSet:
    """Several comparisons from one pass over the matrix. `adata` is left alone."""
    return effect_set(adata, Request.of(adata, options))


def effect_set(adata: AnnData, request: Request, *, annotate: bool = True) -> EffectSet:
    """With `annotate`, the columns of `var` go along."""
    if not request.compares_groups:
        found = matrix_effect_set(_whole_study(adata, request, annotate), **request.fitting)
        if request.within is None:
            return found
        lost = [key for key in request.of_design() if key not in found and key not in found.skipped]
        why = f"No {request.sample} has enough cells there. Lower `min_cells`."
        return replace(found, skipped={**found.skipped, **dict.fromkeys(lost, why)})

    request, pairs = request.all_pairs()
    source = read(adata, request, annotate=annotate)
    first = next(iter(pairs.values()))
    if not isinstance(source, Markers) and _share_a_fit(source, request, first):
        return _from_one_study(source, request, pairs)
    effects, skipped = {}, {}
    for key, pair in pairs.items():
        try:
            effects[key] = _compare(source, request, pair)
        except InputError as error:
            skipped[key] = str(error)
    if not effects:
        raise InputError(next(iter(skipped.values())))
    if isinstance(source, Markers) and first.reference is not Others.EACH:
        return EffectSet(effects, source.correlation([pairs[key] for key in effects]), skipped)
    return EffectSet(effects, None, skipped)


def _compare(source: Source, request: Request, pair: Pair) -> Effects:
    if pair.reference is Others.EACH:
        return margins(partial(_compare, source, request), request, pair, bulk=isinstance(source, Study))
    if isinstance(source, Markers):
        return source.effects(pair)
    (effects,) = _from_one_study(source, request, {"": pair}).values()
    return effects


def _share_a_fit(source: Pseudobulk | Study, request: Request, pair: Pair) -> bool:
    """Each group has a rest of its own where that is summed, or where "rest" would name a group."""
    if pair.reference is Others.REST:
        return isinstance(source, Study) and means_rest(REST, request.obs[request.group])
    return pair.reference is not Others.EACH


def _from_one_study(source: Pseudobulk | Study, request: Request, pairs: dict[str, Pair]) -> EffectSet:
    """Comparisons of samples, all with one reference."""
    asked = list(pairs.values())
    case, reference, _ = asked[0]
    if isinstance(source, Pseudobulk):
        study = source.study(asked)
        obstacles = source.obstacles(study, asked)
    else:
        study, obstacles = _rows_of(source, request, asked), {}
    cases = list(dict.fromkeys(pair.case for pair in asked if pair not in obstacles))
    if not cases:
        raise InputError(obstacles[asked[0]])
    if isinstance(reference, Others):
        assert study.samples is not None
        reference = REST if means_rest(REST, study.samples[request.group]) else pooled_name(case)

    found = matrix_effect_set(study, **request.fitting, groups=cases, reference=reference)
    effects, skipped = {}, {}
    for key, pair in pairs.items():
        name = pair.key(len(cases))
        if pair in obstacles or name not in found:
            skipped[key] = obstacles.get(pair) or found.skipped.get(name, f"{pair.case!r} has no samples.")
        else:
            effects[key] = (
                source.with_cells(found[name], pair) if isinstance(source, Pseudobulk) else found[name]
            )
    if not effects:
        raise InputError(next(iter(skipped.values())))
    correlation = found.correlation
    if correlation is not None:
        kept = pd.Index(found).get_indexer([pairs[key].key(len(cases)) for key in effects])
        correlation = correlation[np.ix_(kept, kept)]
    return EffectSet(effects, correlation, skipped)


def _rows_of(study: Study, request: Request, pairs: list[Pair]) -> Study:
    """The bulk samples of the pairs' strata."""
    samples = request.obs
    if pairs[0].reference is Others.REST and not _share_a_fit(study, request, pairs[0]):
        samples = with_pooled_rest(samples, request.group, pairs[0].case)
    if (strata := request.labels("within")) is None or len(pairs) > 1:
        return replace(study, samples=samples)
    kept = (strata == pairs[0].stratum).to_numpy()
    return replace(study, values=study.values.loc[:, kept], samples=samples[kept])


def _whole_study(adata: AnnData, request: Request, annotate: bool = True) -> Study:
    source = read(adata, request, annotate=annotate)
    assert not isinstance(source, Markers)
    return source.study([]) if isinstance(source, Pseudobulk) else source
