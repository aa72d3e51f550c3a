"""A group's margin over every other group: markers that tell it from each, not only from their pool."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mixrank.core.arrays import in_all_rows
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.labels import listing
from mixrank.core.steps import Step
from mixrank.core.steps.cells import AgainstEachGroup, MeanExpressionCompared
from mixrank.priors.model import moderated
from mixrank.readers.cells.pseudobulk import MIN_CELLS
from mixrank.readers.cells.request import Pair, Request

MAX_GROUPS = 200
"""The work grows with the square of their number."""


def margins(compare: Callable[[Pair], Effects], request: Request, pair: Pair, *, bulk: bool) -> Effects:
    """A group of a few cells is left out, since it would veto every marker."""
    labels, strata = request.obs[request.group], request.labels("within")
    sizes = (labels if strata is None else labels[strata == pair.stratum]).value_counts(sort=False)
    sizes = sizes[sizes > 0]
    least = (1 if bulk else MIN_CELLS) if request.min_cells is None else request.min_cells
    if len(sizes) > MAX_GROUPS:
        raise InputError(f'`reference="each"` takes up to {MAX_GROUPS} groups; these are {len(sizes):,}.')
    rivals = [name for name in sizes.index if name != pair.case]
    each, failure = {}, InputError(f"No other group has {least} cells. Lower `min_cells`.")
    for rival in rivals:
        try:
            if sizes[rival] >= least:
                each[rival] = compare(pair._replace(reference=rival))
        except InputError as error:
            failure = error
    if not each:
        raise failure

    estimate, se, df = np.stack([_moderated(effects) for effects in each.values()], axis=1)
    size, ranked = np.abs(estimate), np.isfinite(estimate).any(axis=0)
    closest = np.nan_to_num(size, nan=np.inf).argmin(axis=0), np.arange(len(ranked))
    # A gene that neither side expresses is NaN there, and so tells the two apart in no direction.
    apart = (estimate > 0).all(axis=0) | (estimate < 0).all(axis=0)
    with np.errstate(all="ignore"):
        # The margin is as doubtful as the most doubtful comparison, which need not be the closest.
        margin_se = np.where(apart, size[closest] / (size / se).min(axis=0), se[closest])

    first = next(iter(each.values()))
    label, detected = "each other group", first.detected
    if detected is not None:
        highest = np.max([one.detected for one in each.values() if one.detected is not None], axis=0)
        detected = np.c_[detected[:, 0], highest[:, 1]]
    n_reference = sum(effects.comparison.n_reference or 0 for effects in each.values())
    step = AgainstEachGroup(len(each), listing(name for name in rivals if name not in each))
    levels = [effects.mean for effects in each.values() if effects.mean is not None]
    return Effects(
        np.where(ranked, np.where(apart, estimate[closest], 0), np.nan),
        margin_se,
        np.fmin.reduce(df),
        first.names,
        mean=np.fmax.reduce(levels) if levels else None,
        set_aside=np.where(ranked, "", np.asarray(first.causes, dtype=object)),
        annotations=first.annotations,
        detected=detected,
        comparison=replace(
            first.comparison,
            label=f"{pair.case} vs {label}" + f" in {pair.stratum}" * (pair.stratum is not None),
            reference=label,
            stratum=pair.stratum,
            against_rest=True,
            n_reference=n_reference,
            n_replicates=(first.comparison.n_case or 0) + n_reference,
            moderated=True,
            steps=(*map(_of_every_pair, first.comparison.steps), step),
        ),
    )


def _of_every_pair(step: Step) -> Step:
    """Each pair has its own shift, so none is quoted."""
    return replace(step, shift=0.0) if isinstance(step, MeanExpressionCompared) and step.shift else step


def _moderated(effects: Effects) -> np.ndarray:
    data = moderated(effects)
    return np.stack(
        [in_all_rows(x, data.usable) for x in (data.plain.estimate, data.plain.se, data.plain.df)]
    )
