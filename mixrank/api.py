"""`rank`, and its first two steps on their own."""

from __future__ import annotations

import warnings
from typing import Any, Unpack

from mixrank.core.effects import Effects
from mixrank.core.errors import SetAsideWarning
from mixrank.core.options import InputOptions
from mixrank.priors.catalogue import PriorChoice, model_of
from mixrank.priors.fit import fit_model
from mixrank.priors.mixture import MixturePrior
from mixrank.priors.noma import Proportions
from mixrank.readers.dispatch import read_effects
from mixrank.results.ranking import Ranking
from mixrank.results.summary import set_aside_sentence
from mixrank.results.table import By, Direction, check_settings, default_direction


def rank(
    data: Any,
    group: Any = None,
    *,
    prior: PriorChoice = "adaptive",
    direction: Direction | None = None,
    by: By = "pm",
    k: int = 100,
    proportions: Proportions | None = None,
    **options: Unpack[InputOptions],
) -> Ranking:
    """Rank genes by the posterior of their effects.

    Parameters
    ----------
    data
        A genes x samples matrix of logs or counts, a result table, the path of a file that holds either,
        an AnnData, an R object, or `Effects`. Pass all genes, not a selection.
    group
        One label for each sample, or the name of a column of the samples.
    prior
        "adaptive"; "noma", the model of Noma et al. (2010); "normal", that paper's unimodal comparator; or
        a `MixturePrior`, which is used as it is.
    direction
        "both" ranks by absolute effect; "up" and "down" by effect in that direction. By default "up"
        against the rest, which puts markers first, and otherwise "both".
    by
        The score that the `rank` column and `top` follow: "pm", "rpm", "tpp", "top_prob", "ppde" or
        "svalue", which puts the surest genes first.
    k
        The list length that `tpp` and `top_prob` refer to.
    proportions
        How ``prior="noma"`` sets its mixing proportions: "storey" (the default) holds Storey's null share
        fixed, a number holds that share fixed, "free" fits all three, and three pseudo-counts for null,
        up and down fit them under a Dirichlet prior.
    **options
        How to read `data`, such as `reference`, `samples`, `design` and `contrast`; see `estimate_effects`.

    Examples
    --------
    >>> study = mixrank.datasets.leukemia()
    >>> ranking = mixrank.rank(study, "group", reference="NEG")
    >>> best = ranking.top(30)
    """
    check_settings("both" if direction is None else direction, by, k)
    as_given = model_of(prior, proportions).takes_values_as_given
    effects = read_effects(data, {"group": group, **options}).suited(as_given=as_given)
    direction = direction or default_direction(effects)
    ranking = Ranking(effects, fit_model(effects, prior, proportions), direction, by, int(k))
    if sentence := set_aside_sentence(ranking):
        warnings.warn(sentence, SetAsideWarning, stacklevel=2)
    return ranking


def estimate_effects(data: Any, group: Any = None, **options: Unpack[InputOptions]) -> Effects:
    """Estimate each gene's effect and its standard error, before any moderation.

    `data` and `group` are as in `rank`. An option that does not apply to the input is refused.

    Other Parameters
    ----------------
    reference, case
        The two groups to compare. Effects are `case` minus `reference`; with two groups, `case` is implied.
    samples
        A sample sheet, as a DataFrame or a path, joined to the matrix by sample name.
    covariates
        Columns of the samples to adjust for.
    design, contrast, coef
        A formula such as ``"~ batch + condition"``, and what to rank in it: a contrast such as
        ``("condition", "treated", "control")``, or one coefficient.
    scale
        "log", "counts" or "linear", where the values do not show it.
    layer, use_raw, sample
        For an AnnData or a Bioconductor container: which matrix to read, and the column that names the
        biological replicates to sum cells within.
    replicates, min_cells
        For an AnnData: whether its rows are "cells" or "samples", and the fewest cells that make a sample.
    estimate, se, df
        For a result table of no known kind: the columns to read. `df` may be a number.
    sheet
        The sheet of a workbook.
    """
    return read_effects(data, {"group": group, **options})


def fit_prior(
    effects: Effects, model: str = "adaptive", *, proportions: Proportions | None = None
) -> MixturePrior:
    """Learn the distribution of true effects. `model` and `proportions` are as in `rank`."""
    if not isinstance(effects, Effects):
        raise TypeError(f"Expected Effects, got a {type(effects).__name__}. Call estimate_effects first.")
    effects = effects.suited(as_given=model_of(str(model), proportions).takes_values_as_given)
    return fit_model(effects, str(model), proportions).prior
