"""A study's values as the linear fit takes them: logs, or counts with their library sizes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mixrank.core.arrays import Flags, Floats
from mixrank.core.errors import InputError
from mixrank.core.identifiers import TALLIES
from mixrank.core.labels import listing
from mixrank.core.options import Scale
from mixrank.core.steps import Step
from mixrank.core.steps.designing import UnitVariance
from mixrank.core.steps.estimation import CountsFitted, SizeKind
from mixrank.core.study import Study
from mixrank.design.build import Design
from mixrank.design.scale import SD_UNITS, take_logs
from mixrank.linear.counts import Counts
from mixrank.linear.readings import Logs

LEAST_READS = 10
"""In all samples together. Fewer cannot tell one group from another."""


@dataclass(frozen=True, eq=False)
class Response:
    source: Logs | Counts
    set_aside: NDArray[np.object_] | None
    fitted: Flags
    """The genes that are not set aside."""
    sums: Floats
    """Each gene's sum over the samples that have it."""
    depths: Floats
    """For each sample, its reads, or else its number of values."""
    offsets: Floats
    """For each sample, what is taken from its logs before any normalisation."""
    n_missing: int
    suits_normalising: bool
    name: str
    units: str
    steps: list[Step]


def logs_response(study: Study, design: Design, scale: Scale) -> Response:
    """It holds its own copy of the values and weights, so it can be fitted again later."""
    values, steps = study.values.to_numpy(), list[Step]()
    name, units = "log expression values", "log fold change"
    if scale == "linear":
        values, step = take_logs(values)
        name, units, steps = "linear expression values", "log2 fold change", [step]
    elif study.units == SD_UNITS:
        name, steps = "values scaled to unit variance", [UnitVariance()]
    logs = np.array(values.T, dtype=float, order="C")
    weights = None if study.weights is None else np.array(np.transpose(study.weights), dtype=float, order="C")
    set_aside, fitted = _given_causes(study)
    seen = _seen(logs, weights)
    sums = logs.sum(axis=0) if seen is None else logs.sum(axis=0, where=seen)
    depths = np.full(len(logs), fitted.sum()) if seen is None else (seen & fitted).sum(axis=1)
    suits = study.units != SD_UNITS and not design.measuring_levels
    return Response(
        Logs(logs, weights, _floor(logs)),
        set_aside,
        fitted,
        sums,
        depths,
        np.zeros(len(logs)),
        _count_missing(seen, fitted),
        suits,
        name,
        units,
        steps,
    )


def counts_response(study: Study, design: Design, normalize: bool | None) -> Response:
    counts = study.values.to_numpy().T
    weights = None if study.weights is None else np.asarray(study.weights, dtype=float).T
    seen = _seen(counts, weights)
    reads = counts if seen is None else np.where(seen, counts, 0)
    sums = reads.sum(axis=0, dtype=float)

    set_aside, fitted = _given_causes(study)
    set_aside = np.full(len(sums), "", dtype=object) if set_aside is None else set_aside
    tallies = fitted & study.values.index.to_flat_index().isin(TALLIES)
    weak = fitted & ~tallies & (sums < LEAST_READS)
    set_aside[tallies], set_aside[weak] = "a tally of unassigned reads", "too few counts"
    fitted = fitted & ~tallies & ~weak
    if not fitted.any():
        raise InputError(
            f"No gene has {LEAST_READS} reads in all, so there is nothing to compare. If these whole numbers "
            'are logs, pass `scale="log"`.'
        )
    depths = np.einsum("sg,g->s", reads, fitted.astype(float))

    # A container's sizes and offsets hold its user's normalisation, which only a request replaces.
    given_sizes = study.library_sizes is not None and not normalize
    sizes = np.asarray(study.library_sizes, dtype=float) if given_sizes else depths
    if (empty := (depths <= 0) | ~(sizes > 0)).any():
        raise InputError(
            f"These samples have no usable counts: {listing(study.values.columns[empty])}. Leave them out."
        )
    lengths = study.lengths
    exposures = None if lengths is None else np.asarray(lengths, dtype=float).T
    kind: SizeKind = "given" if given_sizes else "totals" if normalize is False else "normalised"
    if study.offsets is not None:
        offsets = np.asarray(study.offsets, dtype=float).T
        exposures, sizes = np.exp(offsets - offsets.mean(axis=0)), np.full(len(depths), depths.mean())
        kind = "normalised" if normalize else "offsets"
    if exposures is not None and not (np.isfinite(exposures) & (exposures > 0))[:, fitted].all():
        raise InputError(
            "Some offsets or lengths of genes with reads are missing or infinite. Mend or drop them."
        )

    typical_count = float(np.median(sums[fitted])) / len(counts)
    source = Counts(counts, weights, exposures, typical_count, one_null=len(design.group_names) <= 2)
    step = CountsFitted(kind, LEAST_READS, lengths is not None, weights is not None)
    return Response(
        source,
        set_aside,
        fitted,
        sums,
        depths,
        np.log2(sizes),
        _count_missing(seen, fitted),
        kind == "normalised",
        "counts",
        "log2 fold change",
        [step],
    )


def _given_causes(study: Study) -> tuple[NDArray[np.object_] | None, Flags]:
    if study.set_aside is None:
        return None, np.ones(len(study.values), dtype=bool)
    causes = np.array(study.set_aside, dtype=object)
    return causes, causes == ""


def _seen(values: NDArray, weights: Floats | None) -> Flags | None:
    """Which values are there and have a weight; None if all."""
    seen = np.isfinite(values) if weights is None else np.isfinite(values) & (weights > 0)
    return None if seen.all() else seen


def _count_missing(seen: Flags | None, fitted: Flags) -> int:
    return 0 if seen is None else int(np.count_nonzero(~seen & fitted))


def _floor(logs: Floats) -> float | None:
    """The lowest value, if more than one in a hundred are just that."""
    lowest = float(np.fmin.reduce(logs, axis=None))
    return (
        lowest
        if np.isfinite(lowest) and np.count_nonzero(logs == lowest) > max(logs.size / 100, 10)
        else None
    )
