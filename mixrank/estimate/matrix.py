"""From a genes x samples matrix to the effects of one comparison, or of many."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, wraps
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Flags
from mixrank.core.effect_set import EffectSet
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.options import Scale
from mixrank.core.study import Study, keep_samples
from mixrank.design.align import align, report_left_out
from mixrank.design.build import Design, build_design
from mixrank.design.contrasts import read_targets
from mixrank.design.given import gather
from mixrank.design.question import Question, ask
from mixrank.design.scale import are_log_ratios, settle_scale
from mixrank.estimate.routes import fit_study


def matrix_effect_set(
    data: Any,
    *,
    group: Any = None,
    reference: Any = None,
    case: Any = None,
    samples: pd.DataFrame | None = None,
    columns: str | None = None,
    design: Any = None,
    contrast: Any = None,
    coef: str | None = None,
    covariates: str | Sequence[str] | None = None,
    block: Any = None,
    scale: Scale | None = None,
    normalize: bool | None = None,
    sample_weights: bool | None = None,
    groups: Any = None,
    contrasts: Mapping[Any, Any] | pd.DataFrame | None = None,
    within: Any = None,
    many: bool = True,
) -> EffectSet:
    """Compare the samples of a `Study`, a DataFrame, an array or a sparse matrix, with one fit a stratum.

    `mixrank.rank_many` describes the arguments. Without `many`, a group that is not named must be implied.
    """
    for name, switch in {"normalize": normalize, "sample_weights": sample_weights}.items():
        if not isinstance(switch, bool | np.bool_ | None):
            raise TypeError(f"`{name}` must be True or False, not a {type(switch).__name__}.")
    given = gather(group=group, design=design, covariates=covariates, block=block, within=within)
    study = align(data, samples, given.tables, columns)
    sheet = study.samples
    assert sheet is not None

    chosen = {"case": case, "reference": reference, "contrast": contrast, "coef": coef}
    targets = read_targets(sheet, group=given.group, groups=groups, contrasts=contrasts, many=many, **chosen)
    question = ask(sheet, targets, given, study.block)
    study = settle_scale(study, scale, question.complete)
    study = report_left_out(study, sheet.index[~question.complete], f"with no value for {question.lacking}")

    fit = partial(_fit, study, question, normalize=normalize, sample_weights=sample_weights)
    if within is None:
        return fit(question.complete, None)[1]
    from mixrank.estimate.within import fit_strata

    return fit_strata(question, fit)


@wraps(matrix_effect_set, assigned=())
def matrix_effects(data: Any, **options: Any) -> Effects:
    """The one comparison that `mixrank.rank` describes."""
    (effects,) = matrix_effect_set(data, many=False, **options).values()
    return effects


def _fit(
    study: Study, question: Question, used: Flags, stratum: str | None, **options: Any
) -> tuple[Design, EffectSet]:
    design = build_design(question, used, stratum)
    study = keep_samples(study, used)
    assert study.scale is not None
    if design.measuring_levels and not (study.scale == "log" and are_log_ratios(study.values.to_numpy())):
        raise InputError(
            f"{design.comparisons[design.measuring_levels[0]].label!r} measures a level of expression, not a "
            "difference, which makes sense only for log ratios. Compare two groups, as with `contrast=` as "
            "column, case and reference, or give weights on the groups' means that sum to zero."
        )
    found = fit_study(study, design, scale=study.scale, **options)
    return design, replace(found, skipped={**design.skipped, **found.skipped})
