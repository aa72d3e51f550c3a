"""`rank_many`: several comparisons of the same genes."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from mixrank.core.effect_set import EffectSet
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError, SetAsideWarning
from mixrank.core.options import InputOptions
from mixrank.joint.studies import joined
from mixrank.joint.together import fit_each, fit_together
from mixrank.priors.adaptive import Adaptive
from mixrank.priors.catalogue import PriorChoice, model_of
from mixrank.priors.fit import fit_model
from mixrank.priors.noma import Proportions
from mixrank.readers import dispatch
from mixrank.results.ranking import Ranking
from mixrank.results.rankings import Rankings
from mixrank.results.rankings_summary import set_aside_sentences, skipped_sentence
from mixrank.results.table import By, Direction, check_settings, default_direction


def rank_many(
    data: Any,
    group: Any = None,
    *,
    within: Any = None,
    contrasts: Any = None,
    groups: Sequence[Any] | None = None,
    joint: bool | None = None,
    prior: PriorChoice = "adaptive",
    direction: Direction | None = None,
    by: By = "pm",
    k: int = 100,
    proportions: Proportions | None = None,
    **options: Unpack[InputOptions],
) -> Rankings:
    """Rank genes in several comparisons, each of which learns from the others.

    Parameters
    ----------
    data
        Anything that `rank` takes; a result table with its comparisons stacked; or a dict of separate
        studies by name, which are joined by gene. `group` and the options apply to every study of a dict;
        where they differ, pass what `estimate_effects` or `rank` returns for each.
    group
        One label for each sample, or the name of a column of the samples. Every group is compared with
        `reference`.
    within
        A column of the samples, such as the tissue: compare within each of its levels. For a stacked
        table, the column that names the comparisons.
    contrasts
        Contrasts of `design` by name, or a contrast matrix with a column for each.
    groups
        The groups to compare with the reference, if not all.
    joint
        False ranks each comparison on its own. That is the default for markers, which compare each group
        with the rest, and the only way for any `prior` but the default.
    prior, direction, by, k, proportions, **options
        As in `rank`.

    Examples
    --------
    >>> rankings = mixrank.rank_many(counts, "condition", samples=sheet, reference="ctrl", within="tissue")
    >>> rankings["liver"].top(30)
    >>> rankings.shared().head(30)
    """
    _check(joint, prior, proportions, direction, by, k)
    asked = {"within": within, "contrasts": contrasts, "groups": groups}
    if isinstance(data, Mapping) and not isinstance(data, EffectSet):
        if unused := [name for name, value in asked.items() if value is not None]:
            raise InputError(f"`{unused[0]}` does not apply to a dict of studies, each of one comparison.")
        as_given = model_of(prior, proportions).takes_values_as_given
        effect_set = _read_studies(data, {"group": group, **options}, as_given)
    else:
        effect_set = dispatch.read_effect_set(data, {"group": group, **asked, **options})
    return rank_effect_set(
        effect_set, joint=joint, prior=prior, direction=direction, by=by, k=k, proportions=proportions
    )


def rank_effect_set(
    effect_set: EffectSet,
    *,
    joint: bool | None = None,
    prior: PriorChoice = "adaptive",
    direction: Direction | None = None,
    by: By = "pm",
    k: int = 100,
    proportions: Proportions | None = None,
) -> Rankings:
    """Rank every comparison that can be ranked, and warn once of what was left out."""
    _check(joint, prior, proportions, direction, by, k)
    as_given = model_of(prior, proportions).takes_values_as_given
    effects = {name: one.suited(as_given=as_given) for name, one in effect_set.items()}
    each = list(effects.values())
    if joint is None:
        # Markers of different groups are each other's opposites, and have nothing to learn from one another.
        joint = _is_default(prior) and not any(one.comparison.against_rest for one in each)
    if joint and len(each) > 1:
        result = fit_together(effects, effect_set.correlation)
    else:
        result = fit_each(list(effects), lambda j: fit_model(each[j], prior, proportions))

    skipped = {**effect_set.skipped, **result.skipped}
    if not result.fits:
        raise InputError(f"No comparison can be ranked. {skipped_sentence(skipped)}".strip())
    ranked = {
        name: Ranking(effects[name], fit, direction or default_direction(effects[name]), by, int(k))
        for name, fit in result.fits.items()
    }
    rankings = Rankings(ranked, skipped, result.unchanged)
    if sentences := set_aside_sentences(rankings):
        warnings.warn(" ".join(sentences), SetAsideWarning, stacklevel=3)
    return rankings


def _check(
    joint: object,
    prior: PriorChoice,
    proportions: Proportions | None,
    direction: object,
    by: object,
    k: object,
) -> None:
    check_settings("both" if direction is None else direction, by, k)
    model_of(prior, proportions)
    if joint not in (None, True, False):
        raise InputError(f"`joint` must be True or False; got {joint!r}.")
    if joint and not _is_default(prior):
        raise InputError("The joint model builds on the default prior. Leave out `prior` or `joint`.")


def _is_default(prior: PriorChoice) -> bool:
    return isinstance(prior, str) and prior == Adaptive.name


def _read_studies(studies: Mapping[Any, Any], options: dict[str, Any], as_given: bool) -> EffectSet:
    if not studies:
        raise InputError('The dict of studies is empty. Pass them by name, as {"first": ..., "second": ...}.')
    read: dict[str, Effects] = {}
    for key, study in studies.items():
        if (name := str(key)) in read:
            raise InputError(f"Two studies are named {name!r}. Give each its own name.")
        study = study.effects if isinstance(study, Ranking) else study
        try:
            effects = study if isinstance(study, Effects) else dispatch.read_effects(study, options)
        except InputError as error:
            raise InputError(f"Study {name!r}: {error}") from None
        read[name] = effects.suited(as_given=as_given)
    return joined(read)
