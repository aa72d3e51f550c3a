"""From a study and its design to the effects of each contrast, by one fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from mixrank.core.arrays import read_only, thrifty
from mixrank.core.effect_set import EffectSet
from mixrank.core.effects import Effects, Twin
from mixrank.core.errors import InputError
from mixrank.core.options import Scale
from mixrank.core.steps import Note, Step
from mixrank.core.steps.estimation import (
    LogsFitted,
    SamplesFlagged,
    SamplesWeighted,
    SubjectsModelled,
    ValuesMissing,
)
from mixrank.core.study import Study
from mixrank.design.build import Design
from mixrank.design.estimable import check_contrasts
from mixrank.design.scale import SD_UNITS
from mixrank.estimate.responses import Response, counts_response, logs_response
from mixrank.estimate.sample_table import sample_table
from mixrank.linear.basis import MAX_WEIGHTED_COLUMNS, linear_model
from mixrank.linear.calibration import Calibration, Layout, calibrate, representative_genes
from mixrank.linear.detection import learn_detection
from mixrank.linear.gene_fits import GeneFits, count_missing_values, fit_genes
from mixrank.linear.readings import Logs

FEWEST_GENES = 100
"""Fewer genes say too little about a sample, and are seldom mostly unchanged."""

_NAMED_SAMPLES = 6


def fit_study(
    study: Study, design: Design, *, scale: Scale, normalize: bool | None, sample_weights: bool | None
) -> EffectSet:
    """Estimate each of the design's contrasts. `study` holds only the samples that the design uses."""
    if normalize and design.measuring_levels:
        raise InputError(
            "Normalising would remove the level that this contrast measures. Leave out `normalize=True`."
        )
    if scale == "counts":
        return _fit(study, design, counts_response(study, design, normalize), normalize, sample_weights)
    response = logs_response(study, design, scale)
    if normalize is not None and sample_weights is not None:
        return _fit(study, design, response, normalize, sample_weights)

    # The fits to come must not see later changes to the caller's objects.
    values = pd.DataFrame(response.source.values.T, study.values.index, study.values.columns, copy=False)
    samples, annotations = (
        None if part is None else part.copy() for part in (study.samples, study.annotations)
    )
    private = replace(study, values=values, samples=samples, annotations=annotations, weights=None)
    twins = _Twins(private, design, response, normalize, sample_weights)
    found = twins.corrected
    return replace(found, effects={name: twins.effects(name, as_given=False) for name in found})


@dataclass(frozen=True, eq=False)
class _Twins:
    """Both fits of a matrix of logs, each made when it is first asked for."""

    study: Study
    design: Design
    response: Response
    normalize: bool | None
    sample_weights: bool | None

    @cached_property
    def corrected(self) -> EffectSet:
        return _fit(self.study, self.design, self.response, self.normalize, self.sample_weights)

    @cached_property
    def given(self) -> EffectSet:
        return _fit(self.study, self.design, self.response, bool(self.normalize), bool(self.sample_weights))

    def effects(self, name: str, *, as_given: bool) -> Effects:
        twin = Twin(not as_given, partial(self.effects, name, as_given=not as_given))
        return (self.given if as_given else self.corrected)[name].with_twin(twin)


def _fit(
    study: Study, design: Design, response: Response, normalize: bool | None, sample_weights: bool | None
) -> EffectSet:
    genes = np.flatnonzero(response.fitted)
    if not len(genes):
        raise InputError("Every gene is set aside, so there is nothing to compare.")
    logs, many = isinstance(response.source, Logs), len(genes) >= FEWEST_GENES
    weigh = many if sample_weights is None else sample_weights
    normalise = normalize if logs else response.suits_normalising
    if normalise is None and not (response.suits_normalising and many):
        normalise = False

    pilot = genes[representative_genes(response.sums[genes], len(design.groups))]
    calibration = calibrate(
        response.source, pilot, _layout(design), response.offsets, normalise=normalise, weigh=weigh
    )
    fits, detection = fit_genes(calibration, genes), None
    as_given = normalize is False and sample_weights is False
    if logs and response.suits_normalising and not as_given:
        detection = learn_detection(calibration.readings, design.groups)
    if detection:
        count_missing_values(fits, calibration, detection)

    samples = sample_table(study, design, calibration, response.depths, judge=many)
    steps = (
        *_value_steps(response, calibration, bool(detection)),
        *_sample_steps(samples, design, calibration, weigh),
    )
    return _effect_set(study, design, response, calibration, fits, samples, steps)


def _layout(design: Design) -> Layout:
    matrix, contrasts, subjects = design.matrix, design.contrasts, design.blocks
    if subjects is not None and matrix.shape[1] > max(MAX_WEIGHTED_COLUMNS, subjects.max()):
        # Only one factor can be large. In a screen that is the groups, which few subjects can all have.
        fixed = np.column_stack([matrix, subjects[:, None] == np.arange(subjects.max() + 1)])
        padded = np.pad(contrasts, [(0, 0), (0, subjects.max() + 1)])
        estimable, _, rank = check_contrasts(fixed, padded)
        if estimable.all() and rank < len(fixed):
            return Layout(matrix, contrasts, design.groups, linear_model(fixed, padded))
    return Layout(matrix, contrasts, design.groups, linear_model(matrix, contrasts, subjects))


def _value_steps(response: Response, calibration: Calibration, low_go_missing: bool) -> list[Step]:
    source, offsets, steps = response.source, calibration.offsets, list(response.steps)
    if isinstance(source, Logs):
        steps.append(LogsFitted(bool(offsets.any()), float(np.ptp(offsets)), source.weights is not None))
    if response.n_missing:
        share = response.n_missing / (len(offsets) * int(response.fitted.sum()))
        infinite = isinstance(source, Logs) and bool(np.isinf(source.values).any())
        steps.append(ValuesMissing(response.n_missing, share, low_go_missing, infinite))
    return steps


def _sample_steps(
    samples: pd.DataFrame, design: Design, calibration: Calibration, weighed: bool
) -> list[Step]:
    steps: list[Step] = []
    if design.blocks is not None:
        correlation = calibration.subject_correlation if calibration.typical.model.has_subjects else None
        steps.append(SubjectsModelled(int(design.blocks.max()) + 1, correlation))
    if weighed:
        steps.append(
            SamplesWeighted(float(1 / calibration.variances.max()), float(1 / calibration.variances.min()))
        )
    if flagged := [
        (str(name), flag) for name, flag in zip(samples.index, samples["flag"].tolist(), strict=True) if flag
    ]:
        steps.append(SamplesFlagged(tuple(flagged[:_NAMED_SAMPLES]), len(flagged), weighed))
    return steps


def _effect_set(
    study: Study,
    design: Design,
    response: Response,
    calibration: Calibration,
    fits: GeneFits,
    samples: pd.DataFrame,
    steps: tuple[Step, ...],
) -> EffectSet:
    residuals, values = read_only(fits.residuals.T), read_only(fits.values.T)
    mean = read_only(fits.mean)
    given = np.array("", dtype=object) if response.set_aside is None else response.set_aside
    effects, skipped, made = {}, dict(design.skipped), []
    for row, (name, comparison) in enumerate(design.comparisons.items()):
        se = fits.sigma[row] * fits.unscaled_se[row]
        if np.isnan(se).all():
            skipped[name] = (
                f"No gene has enough values to estimate {comparison.label}. Check that each group's samples "
                "hold numbers."
            )
            continue
        if calibration.strata.lacks_subjects[row]:
            skipped[name] = (
                f"Cannot tell {comparison.label} from the differences between subjects: there is only one "
                "subject for each condition. Add subjects, or leave out `block` to compare just these."
            )
            continue
        set_aside = response.set_aside
        if (lacking := np.isnan(se) & response.fitted).any():
            set_aside = np.where(lacking, np.array("too many missing values", dtype=object), given)
        slope = comparison.variable
        made.append(row)
        effects[name] = Effects(
            np.where(np.isnan(se), np.nan, fits.estimate[row]),
            se,
            thrifty(fits.df[row]),
            study.values.index,
            mean=None if study.units == SD_UNITS else mean,
            unscaled_se=thrifty(fits.unscaled_se[row]),
            residuals=residuals,
            set_aside=None if set_aside is None else read_only(set_aside),
            annotations=study.annotations,
            comparison=replace(
                comparison,
                source=study.source or response.name,
                units=(study.units or response.units) + f" per unit of {slope}" * bool(slope),
                steps=(*study.steps, *map(Note, study.notes), *comparison.steps, *steps),
            ),
            samples=samples,
            values=values,
        )
    if not effects:
        raise InputError(skipped[next(iter(design.comparisons))])
    correlation = calibration.contrast_correlation[np.ix_(made, made)] if len(made) > 1 else None
    return EffectSet(effects, correlation, skipped)
