"""Choose a study's columns where the samples' names are wrapped in other text, or each has several."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError
from mixrank.core.identifiers import names_identifiers
from mixrank.core.labels import listing, spell
from mixrank.core.steps.designing import ColumnsChosen
from mixrank.core.study import Study, keep_samples
from mixrank.design.annotations import numeric_columns, sample_columns, split_annotations
from mixrank.design.families import Family, choose_family, find_families, most_alike, named_like
from mixrank.design.sample_names import looks_like_names

_NAMES_SAMPLES = re.compile(r"(sample|library|specimen)[\W_]?(id|name)?$", re.IGNORECASE)


def sheet_families(names: pd.Index, candidates: list[pd.Index]) -> list[Family]:
    """The families of columns for the candidate that has the largest."""
    if isinstance(names, pd.RangeIndex):
        return []
    spelt = list(map(spell, names))
    found = [
        find_families(spelt, filter(None, map(spell, ids.dropna())))
        for ids in candidates
        if looks_like_names(ids) or names_identifiers(ids.name) or _NAMES_SAMPLES.search(str(ids.name))
    ]
    return max(filter(None, found), key=lambda families: len(families[0].samples), default=[])


def unwrap(study: Study, candidates: list[pd.Index], wanted: str | None, n_matched: int) -> Study:
    """The study with one family of columns, under the sheet's names, if that matches more samples."""
    frame = study.values
    every = sheet_families(frame.columns, candidates)
    numeric = numeric_columns(frame)
    families = [family for family in every if numeric[list(family.samples)].all()]
    better = families and len(families[0].samples) > n_matched
    if not better or (chosen := choose_family(families, wanted)) is None:
        return study if wanted is None else with_columns(study, wanted, families)

    names = list(map(spell, frame.columns))
    others = [family for family in every if family is not chosen]
    held = set(chosen.samples.values())
    spare = {at for family in others for at, sample in family.samples.items() if sample in held}
    longer = [family for family in others if len(family.name) > len(chosen.name)]
    strays = {at for family in others for at in family.samples} - spare
    alike = [chosen.fits(name) and not any(family.fits(name) for family in longer) for name in names]
    kept = np.array([at in chosen.samples or at not in spare for at in range(len(names))])
    is_sample = np.array([at in chosen.samples or at in strays or alike[at] for at in range(len(names))])

    renamed = [chosen.samples.get(at, name) for at, name in enumerate(frame.columns)]
    study = keep_samples(replace(study, values=frame.set_axis(renamed, axis=1)), kept)
    if study.samples is None:
        study = split_annotations(study, ~is_sample[kept])
    return replace(study, steps=(*study.steps, ColumnsChosen(chosen.name))) if spare else study


def with_columns(study: Study, wanted: str, families: Sequence[Family] = ()) -> Study:
    """Choose the samples by their own names alone."""
    chosen = np.array(named_like(list(map(spell, study.values.columns)), wanted), dtype=bool)
    if not chosen.any():
        found = [family.name for family in families if family.name] or likely_samples(study, 5)
        raise InputError(
            f"No columns are named like {wanted!r}. Choose `columns=` from {listing(found, 12)}."
        )
    study = replace(study, steps=(*study.steps, ColumnsChosen(wanted)))
    if study.samples is not None:
        return keep_samples(study, chosen)
    kept = chosen | ~sample_columns(study.values)
    return split_annotations(keep_samples(study, kept), ~chosen[kept])


def likely_samples(study: Study, n_samples: int) -> Sequence[str]:
    names = study.values.columns
    if study.samples is None and (likely := sample_columns(study.values)).any():
        names = names[likely]
    return most_alike(list(map(spell, names)), n_samples)
