"""From a `Question` to the linear model that answers it."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.core.comparison import Comparison
from mixrank.core.errors import InputError
from mixrank.core.labels import listing, rest_name
from mixrank.core.steps.designing import AveragedOverInteractions, OtherGroupsFitted
from mixrank.design.contrasts import Levels, Target, Weights, describe
from mixrank.design.estimable import check_contrasts
from mixrank.design.explain import baselines, obstacle
from mixrank.design.model_matrix import ModelMatrix
from mixrank.design.question import Question


@dataclass(frozen=True, eq=False)
class Design:
    """One linear model, and the contrasts to take from it. All but `used` covers only the samples used."""

    matrix: Floats
    """Samples x coefficients. Some columns may be redundant."""
    contrasts: Floats
    """Contrasts x coefficients, each estimable."""
    comparisons: dict[str, Comparison]
    """For each contrast, by name: all but the source and the units, which depend on the values."""
    groups: Ints
    """Each sample's position in `group_names`."""
    group_names: list[str]
    """The levels of what is compared; a single empty name if that is a slope."""
    n_means: int
    """If not zero, so many first columns of `matrix` are the indicators of `groups`."""
    blocks: Ints | None
    """Each sample's subject, counted from zero, as a random effect. None if no subject recurs."""
    used: Flags
    """Which of the study's samples are fitted."""
    measuring_levels: list[str]
    """The contrasts that change when a constant is added to every sample."""
    skipped: dict[str, str]
    """The contrasts that cannot be estimated, and why."""


def build_design(question: Question, used: Flags, stratum: str | None = None) -> Design:
    """The design of the samples `used`, which have every variable. It answers at least one target."""
    if not used.any():
        raise InputError(f"Every sample lacks a value for {question.lacking}.")
    model = ModelMatrix(question, used)
    skipped = {name: why for name, target in question.targets.items() if (why := _absence(model, target))}
    targets = {name: target for name, target in question.targets.items() if name not in skipped}
    contrasts = np.zeros((len(targets), len(model.names)))
    for row, target in enumerate(targets.values()):
        contrasts[row] = _weights(model, target)
    check = check_contrasts(model.matrix, contrasts)

    comparisons: dict[str, Comparison] = {}
    for row, (name, target) in enumerate(targets.items()):
        comparison = _comparison(model, question, target, contrasts[row], stratum)
        name = name or comparison.label
        if not check.estimable[row]:
            why = obstacle(model.table, model.matrix, model.names, contrasts[row], target)
            skipped[name] = f"Cannot estimate {comparison.label}: {why}"
        else:
            comparisons[name] = comparison
    if not comparisons:
        raise InputError(next(iter(skipped.values())))
    if check.rank >= model.n_samples:
        cause, remedy = "Each group has only one sample", "Add replicates"
        if next(iter(comparisons.values())).design:
            cause = f"The design has a coefficient for each of the {model.n_samples} samples"
            remedy += ", or leave out a term"
        raise InputError(f"{cause}: no residual degrees of freedom are left to measure the noise. {remedy}.")

    answered = check.estimable
    contrasts = contrasts if answered.all() else contrasts[answered]
    levels = list(compress(comparisons, check.measures_level[answered]))
    groups, names = model.groups(contrasts)
    return Design(
        model.matrix,
        contrasts,
        comparisons,
        groups,
        names,
        model.n_means,
        _blocks(question, used),
        used,
        levels,
        skipped,
    )


def _absence(model: ModelMatrix, target: Target) -> str | None:
    if target.column is None:
        return None
    sizes = model.sizes[target.column]
    levels = (target.names or ()) if isinstance(target, Weights) else (target.case, target.reference)
    absent = [level for level in levels if level is not None and level not in sizes]
    if absent or len(sizes) == 1:
        return f"No sample of {listing(absent) or 'another group'} is left to compare."
    return None


def _weights(model: ModelMatrix, target: Target) -> Floats:
    if isinstance(target, Levels):
        if target.reference is None:
            return model.against_rest(target.column, target.case)
        return model.of_levels(target.column, {target.case: 1, target.reference: -1})
    if target.column is None:
        return target.on(model.coefficients)
    return model.of_levels(target.column, dict(zip(target.names or (), target.values, strict=True)))


def _comparison(
    model: ModelMatrix, question: Question, target: Target, weights: Floats, stratum: str | None
) -> Comparison:
    """A contrast in words."""
    steps = list(question.steps)
    fields: dict[str, Any] = {"design": str(model.formula), "stratum": stratum}
    if target.column is not None and model.interacts(target.column):
        steps.append(AveragedOverInteractions(str(target.column)))
    if isinstance(target, Levels):
        sizes, case, reference = model.sizes[target.column], target.case, target.reference
        if reference is None:
            reference, n_reference = rest_name(sizes), model.n_samples - sizes[case]
            fields["against_rest"] = True
        else:
            n_reference = sizes[reference]
            if len(sizes) > 2 and len(question.targets) == 1:
                steps.append(OtherGroupsFitted(listing([g for g in sizes if g not in (case, reference)], 5)))
        label = f"{case} vs {reference}"
        fields |= {"case": case, "reference": reference, "n_case": sizes[case], "n_reference": n_reference}
        if len(model.variables) == 1:
            del fields["design"]
    elif target.column is not None:
        label = describe(target.values, target.names or ())
    else:
        label = describe(weights, model.names)
        if any(str(name) == label and column.nunique() > 2 for name, column in model.table.items()):
            fields["variable"], label = label, f"slope of {label}"
        steps += baselines(model.table, model.names, weights)
    label += f" in {stratum}" * (stratum is not None)
    return Comparison(label, n_replicates=model.n_samples, replicates="samples", steps=tuple(steps), **fields)


def _blocks(question: Question, used: Flags) -> Ints | None:
    if question.subjects is None:
        return None
    subjects, codes = np.unique(question.subjects.codes[used], return_inverse=True)
    return codes if len(subjects) < len(codes) else None
