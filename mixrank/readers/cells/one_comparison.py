"""From an AnnData to the `Effects` of one comparison."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.labels import choose_levels, listing, match_level, tidy_labels
from mixrank.design.build import choose_formula
from mixrank.design.contrasts import Levels, Weights, read_target
from mixrank.readers.cells.groups import Question, column, means_rest, observations
from mixrank.readers.cells.markers import Markers
from mixrank.readers.cells.replicates import read

if TYPE_CHECKING:
    from anndata import AnnData


def anndata_effects(
    adata: AnnData,
    *,
    group: Any = None,
    reference: Any = None,
    case: Any = None,
    sample: str | None = None,
    covariates: Any = None,
    design: Any = None,
    contrast: Any = None,
    coef: Any = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    scale: str | None = None,
    replicates: str | None = None,
    min_cells: int | None = None,
) -> Effects:
    """Compare two groups of cells or of samples, or fit a design to samples. `adata` is left alone."""
    obs = observations(adata)
    options: dict[str, Any] = {
        "sample": sample,
        "covariates": covariates,
        "layer": layer,
        "use_raw": use_raw,
        "scale": scale,
        "replicates": replicates,
        "min_cells": min_cells,
    }
    if group is not None:
        given = column(obs, group, "group")
        group = str(given.name)
        obs = obs.assign(**{group: given.array})
    target = read_target(obs, group=group, case=case, reference=reference, contrast=contrast, coef=coef)
    if target is None:
        raise InputError(f"Say what to compare: pass `group`, one of the obs columns {listing(obs, 30)}.")
    if design is None and isinstance(target, Levels):
        labels, question = _question(obs[target.column], target)
        return read(adata, obs, labels, **options).effects(question)

    columns, labels = [], None
    if sample is not None:
        if isinstance(design, pd.DataFrame | np.ndarray):
            raise InputError("With `sample`, `design` must be a formula of obs columns, not a model matrix.")
        columns = choose_formula(obs, design, group, covariates, target).variables
        labels = _split_by(obs, columns, column(obs, sample, "sample").name, target)
    source = read(adata, obs, labels, **options, model_columns=columns)
    assert not isinstance(source, Markers)
    return source.model_effects(
        group=group,
        reference=reference,
        case=case,
        covariates=covariates,
        design=design,
        contrast=contrast,
        coef=coef,
    )


def _question(labels: pd.Series, target: Levels) -> tuple[pd.Series, Question]:
    if not means_rest(target.reference, labels):
        labels, case, reference = choose_levels(labels, target.case, target.reference)
        return labels, Question(case, reference)
    if target.case is None:
        raise InputError("Name the group to compare with the rest, with `case=`.")
    labels = tidy_labels(labels, [target.case])
    return labels, Question(match_level(labels, target.case), None)


def _split_by(
    obs: pd.DataFrame, columns: list[Any], donor: Any, target: Levels | Weights
) -> pd.Series | None:
    """The labels for which a donor's cells are summed apart.

    Unless the design blocks on donors, only the tested factor splits them: any other would multiply the
    replicates.
    """
    factors = [name for name in columns if name != donor and obs[name].dtype.kind in "Ob"]
    if isinstance(target, Levels):
        factors = list(dict.fromkeys([target.column, *(factors if donor in columns else [])]))
    elif target.names and donor not in columns:
        # R writes a factor's name and its level as one word.
        terms = tuple(term for name in target.names for term in name.split(":"))
        factors = [f for f in factors if target.mentions(f) or any(t.startswith(str(f)) for t in terms)]
    labels = [tidy_labels(obs[name]) for name in factors]
    if len(labels) < 2:
        return labels[0] if labels else None
    return tidy_labels(obs.groupby(labels, observed=True).ngroup().rename(":".join(map(str, factors))))
