"""The two ways from values to a fit: logs as they are, and counts with precision weights."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mixrank.core.arrays import Floats, Ints, read_only
from mixrank.core.comparison import Comparison
from mixrank.core.effect_set import EffectSet
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.identifiers import TALLIES
from mixrank.core.labels import listing
from mixrank.core.options import Scale
from mixrank.core.study import Study
from mixrank.design.build import Design
from mixrank.design.scale import SD_UNITS, log_linear
from mixrank.linear.basis import LinearModel, linear_model
from mixrank.linear.counts import fit_counts
from mixrank.linear.least_squares import Fit, fit_genes, gene_chunks
from mixrank.linear.libraries import MIN_COUNT, enough_counts, normalised_sizes

_SHALLOW = 50_000
"""Single cells have fewer counts than this, and bulk samples more."""


@dataclass(frozen=True, eq=False)
class Route:
    fit: Fit
    """Of the genes that are not set aside."""
    set_aside: NDArray[np.object_]
    source: str
    units: str
    notes: list[str]
    has_levels: bool = True
    """Whether a gene's mean says how strongly it is expressed."""


def fit_study(
    study: Study, design: Design, *, scale: Scale, normalize: bool | None, sample_weights: bool | None
) -> EffectSet:
    """Estimate each of the design's contrasts. `study` holds only the samples that the design uses."""
    effects = {}
    for (name, comparison), contrast in zip(design.comparisons.items(), design.contrasts, strict=True):
        model = linear_model(design.matrix, contrast)
        assert model is not None
        route = (
            counts_route(study, model, comparison) if scale == "counts" else logs_route(study, model, scale)
        )
        effects[name] = _effects(study, comparison, design.slopes.get(name), route)
    return EffectSet(effects, skipped=design.skipped)


def logs_route(study: Study, model: LinearModel, scale: Scale) -> Route:
    standardised = study.units == SD_UNITS
    values, notes = study.values.to_numpy(), []
    source, units = "log expression values", "log fold change"
    if scale == "linear":
        values, note = log_linear(values)
        source, units, notes = "linear expression values", "log2 fold change", [note]
    elif standardised:
        source, units = "values scaled to unit variance", "SD units"
        notes = ["Each gene was scaled to unit variance, so effects are in SD units, not log fold changes."]
    weights = None if study.weights is None else np.asarray(study.weights, dtype=float).T
    fit = fit_genes(values.T, model, weights)
    if fit.n_missing and np.isinf(values).any():
        notes.append(
            "Infinite values, as from log(0), were read as missing. To read zeros as low values, pass the "
            'unlogged values with `scale="linear"`.'
        )
    return Route(fit, np.full(len(values), "", dtype=object), source, units, notes, not standardised)


def counts_route(study: Study, model: LinearModel, comparison: Comparison) -> Route:
    counts = study.values.to_numpy().T
    with np.errstate(invalid="ignore"):
        totals = counts.sum(axis=1, dtype=float)
    incomplete = not np.isfinite(totals).all()
    tallies = study.values.index.to_flat_index().isin(TALLIES)
    seen = counts
    if incomplete or tallies.any():
        seen = np.where(np.isfinite(counts) & ~tallies, counts, 0)
        totals = seen.sum(axis=1, dtype=float)
    _check_libraries(study, totals)

    group_size = 1 / model.leverage.max()
    if comparison.n_case and comparison.n_reference:
        group_size = min(comparison.n_case, comparison.n_reference)
    sizes = study.library_sizes
    kept = enough_counts(seen, totals if sizes is None else sizes, group_size)
    if not kept.any() or (kept.mean() < 0.05 and np.median(totals) < _SHALLOW):
        cause = f"Only {kept.sum():,} of {len(kept):,} genes reach {MIN_COUNT} counts in enough samples."
        if study.scale == "counts":
            raise InputError(f"{cause} The samples have too few reads to be compared as bulk libraries.")
        raise InputError(
            f"{cause} Pass single cells as an AnnData or a SingleCellExperiment, with `sample=` if they "
            "come from several donors. "
            'If these whole numbers are logs, pass `scale="log"`.'
        )

    usable = _columns(counts, np.flatnonzero(kept))
    method = "the given library sizes"
    if sizes is None:
        method = "TMM (Robinson and Oshlack 2010)"
        seen = np.nan_to_num(usable, posinf=0, neginf=0) if incomplete else usable
        _check_libraries(study, seen.sum(axis=1))
        sizes = normalised_sizes(seen)
    weights = None if study.weights is None else np.asarray(study.weights, dtype=float)[kept].T
    fit = fit_counts(usable, np.asarray(sizes, dtype=float), model, weights)
    note = f"Counts were normalised by {method}, logged, and given precision weights (Law et al. 2014)."
    causes = np.array(["too few counts", "", "a tally of unassigned reads"], dtype=object)
    return Route(fit, causes[kept + 2 * tallies], "counts", "log2 fold change", [note])


def _check_libraries(study: Study, totals: Floats) -> None:
    empty = totals <= 0
    if study.library_sizes is not None:
        empty |= ~(np.asarray(study.library_sizes) > 0)
    if empty.any():
        raise InputError(
            f"These samples have no usable counts: {listing(study.values.columns[empty])}. Leave them out."
        )


def _columns(counts: NDArray, genes: Ints) -> Floats:
    """A float copy of some genes, each sample contiguous. In pieces, since that may transpose them."""
    copy = np.empty((len(counts), len(genes)))
    for chunk in gene_chunks(*copy.shape):
        copy[:, chunk] = counts[:, genes[chunk]]
    return copy


def _effects(study: Study, comparison: Comparison, slope: str | None, route: Route) -> Effects:
    """Spread the fit over all rows, and say why each of the others has no effect."""
    fit, fitted = route.fit, route.set_aside == ""
    notes = [*study.notes, *route.notes]
    if fit.n_missing:
        share = fit.n_missing / fit.residuals.size
        notes.append(
            f"{fit.n_missing:,} of the values ({share:.1%}) {'is' if fit.n_missing == 1 else 'are'} missing; "
            "each gene uses the samples that it has."
        )
    if np.isnan(fit.estimate + fit.sigma).all():
        raise InputError(
            f"No gene has enough values to estimate {comparison.label}: {fit.n_missing:,} of "
            f"{fit.residuals.size:,} are missing. Check that each group's samples hold numbers."
        )
    set_aside = route.set_aside.copy()
    set_aside[np.flatnonzero(fitted)[np.isnan(fit.estimate + fit.sigma)]] = "too many missing values"

    def spread(values: np.ndarray, fill: float = np.nan) -> np.ndarray:
        if fitted.all():
            return values.T
        full = np.full((len(fitted), *values.shape[:-1]), fill)
        full[fitted] = values.T
        return full

    units = (study.units or route.units) + f" per unit of {slope}" * bool(slope)
    return Effects(
        spread(np.where(np.isnan(fit.sigma), np.nan, fit.estimate)),
        spread(fit.sigma * fit.unscaled_se),
        spread(fit.df),
        study.values.index,
        mean=spread(fit.mean) if route.has_levels else None,
        unscaled_se=spread(fit.unscaled_se),
        residuals=read_only(spread(fit.residuals, 0.0)),
        set_aside=set_aside,
        annotations=study.annotations,
        comparison=replace(
            comparison.after(*study.steps),
            source=study.source or route.source,
            units=units,
            notes=tuple(notes),
        ),
    )
