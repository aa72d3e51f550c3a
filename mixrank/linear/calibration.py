"""What all genes share: the samples' offsets and variances, learnt from a few thousand genes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mixrank.core.arrays import Floats, Ints
from mixrank.linear.basis import LinearModel
from mixrank.linear.counts import Counts
from mixrank.linear.least_squares import Solver
from mixrank.linear.normalisation import are_slight, commonest_effects, loading_offsets, offsets_that_shift
from mixrank.linear.readings import Logs, Readings, typical_weights
from mixrank.linear.sample_variances import SampleVariances, sample_variances
from mixrank.linear.strata import Strata, make_strata, subject_variance, with_spread

_MOST_GENES, _FEWEST_GENES, _MOST_VALUES = 2000, 1000, 1_000_000
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Layout:
    """A design, as arrays."""

    design: Floats
    contrasts: Floats
    groups: Ints
    model: LinearModel


@dataclass(frozen=True, eq=False)
class Calibration:
    source: Logs | Counts
    offsets: Floats
    """For each sample, what is taken from its logs."""
    variances: Floats
    """For each sample, the relative variance that the fit gives it."""
    measured: SampleVariances
    """As found, whether or not the fit uses them."""
    subject_variance: float
    strata: Strata
    typical: Solver
    """The equations of a typical gene."""
    readings: Readings
    """Of the genes that all this was learnt from."""

    def solver(self, weights: Floats) -> Solver:
        if weights.shape[1] == 1 and np.array_equal(
            weights[:, 0] / self.variances, self.typical.weights[:, 0]
        ):
            return self.typical
        return _solver(self.typical.model, self.variances, self.subject_variance, weights)

    @property
    def subject_correlation(self) -> float:
        return self.subject_variance / (self.subject_variance + 1 / float(np.median(self.typical.weights)))

    @property
    def contrast_correlation(self) -> Floats:
        covariance = np.asarray(self.typical.covariance())
        scale = 1 / np.sqrt(covariance.diagonal())
        return covariance * scale * scale[:, None]


def representative_genes(sums: Floats, n_samples: int) -> Ints:
    """A few thousand of the genes with these sums over the samples, or all if there are not many more.

    The choice hashes each sum, so it depends on neither the order of genes or samples, nor on the units.
    """
    wanted = int(np.clip(_MOST_VALUES // n_samples, _FEWEST_GENES, _MOST_GENES))
    if len(sums) > 1.5 * wanted and (span := np.ptp(sums)) > 1e-6 * np.abs(sums).max() + 1e-6:
        hashes = (sums - sums.min()) * (1e7 * _GOLDEN / span)
        chosen = np.flatnonzero(hashes - np.floor(hashes) < wanted / len(sums))
        if len(chosen) > wanted / 2:
            return chosen
    return np.arange(len(sums))


def calibrate(
    source: Logs | Counts,
    genes: Ints,
    layout: Layout,
    offsets: Floats,
    *,
    normalise: bool | None,
    weigh: bool,
) -> Calibration:
    """Learn from some genes, starting at `offsets`. If `normalise` is None, slight offsets are dropped."""
    pilot, model, groups = source.take(genes), layout.model, layout.groups
    variances, between = np.ones(len(groups)), 0.0
    anchors = pilot.anchors()
    if normalise is not False:
        offsets = offsets + loading_offsets(pilot.rough(offsets).take(anchors))
    independent = partial(_solver, model, variances, 0.0)
    if isinstance(source, Counts):
        source = replace(source, dispersion=source.take(genes).typical_dispersion(offsets, independent))
        pilot = source.take(genes)
    readings = pilot.read(offsets, independent)
    if model.has_subjects:
        between = subject_variance(readings, model)

    measured = sample_variances(readings, model, groups, between)
    if weigh:
        variances = measured.total
        if model.has_subjects:
            between = subject_variance(
                readings._replace(weights=readings.weights / variances[:, None]), model, between
            )
    solver_for = partial(_solver, model, variances, between)
    solver = solver_for(readings.weights)
    if normalise is not False:
        anchored = readings.take(anchors)
        shifts = commonest_effects(anchored, solver if anchored is readings else solver_for(anchored.weights))
        offsets = offsets + offsets_that_shift(layout.design, layout.contrasts, shifts)
        if normalise is None and are_slight(offsets, readings, solver):
            offsets = np.zeros(len(groups))
        if isinstance(pilot, Logs):  # for counts, only the residuals are still needed
            readings = pilot.rough(offsets)

    typical = solver_for(typical_weights(readings.weights))
    strata = make_strata(typical, groups * weigh, measured.caution if weigh else variances)
    if weigh and measured.doubted.any():
        strata = replace(strata, doubted=measured.doubted[:, None])
    if model.has_subjects or not strata.are_balanced:
        strata = with_spread(strata, readings, solver)
    return Calibration(source, offsets, variances, measured, between, strata, typical, readings)


def _solver(model: LinearModel, variances: Floats, between: float, weights: Floats) -> Solver:
    return Solver(model, weights / variances[:, None], between)
