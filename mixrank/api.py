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
        A genes x samples matrix of logs, counts or intensities, a `Study`, a result table, an AnnData, an R
        object, the path of a file that holds one of those, or `Effects`. Pass all genes, not a selection.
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
        How many genes you can follow up: the list length that `tpp` and `top_prob` refer to.
    proportions
        How ``prior="noma"`` sets its mixing proportions: "storey" (the default) holds Storey's null share
        fixed, a number holds that share fixed, "free" fits all three, and three pseudo-counts for null,
        up and down fit them under a Dirichlet prior.
    **options
        How to read `data`. `estimate_effects` describes each.

        - What to compare: `reference`, `case`, `samples`, `covariates`, `block`, `design`, `contrast`,
          `coef`.
        - The values: `scale`, `normalize`, `sample_weights`, `columns`, `sheet`.
        - An AnnData or an R container: `layer`, `use_raw`, `sample`, `replicates`, `min_cells`, `batch`,
          `gene_symbols`.
        - A result table: `estimate`, `se`, `df`.

    Returns
    -------
    Ranking
        Print it for a summary. Its `table` has a row for each gene, and `top` the best.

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
        ``reference="rest"`` is all other groups together. For cells, "each" gives the margin over the
        closest other group.
    samples
        A sample sheet, as a DataFrame or a path, joined to the matrix by sample name.
    covariates
        Columns of the samples to adjust for. ``"factor(x)"`` reads numbers as categories, and ``"I(x)"`` as
        a measurement.
    block
        The subjects, where some were sampled more than once: a column of the samples, or a label for each.
    design
        A formula such as ``"~ batch + condition + (1 | subject)"``, or a model matrix.
    contrast, coef
        What to rank in `design`: two levels, as in ``("condition", "treated", "control")``, or weights on
        the coefficients, by name or in order; or one coefficient, such as a slope.
    scale
        "log", "counts" or "linear", where the values do not show it.
    normalize
        Whether to bring the samples to one level, at which the commonest change among genes is none. By
        default that is done, unless the input is normalised already or is logs of fewer than 100 genes.
        With False, logs stay as they are, and counts are relative to their totals.
    sample_weights
        Whether noisy samples count for less, and groups may differ in variance. By default they do, from
        100 genes up. The paper's models neither weight nor normalise logs, unless the option is True.
    columns
        Where each sample has several columns, the family to read, such as "LFQ intensity".
    sheet
        The sheet of a workbook, by name or by number from 1.
    layer, use_raw
        The layer of an AnnData or the assay of an R container; or True to read an AnnData's `.raw`.
    sample
        For single cells, the column that names the biological replicates, such as donors. Each one's counts
        are summed, and the sums are fitted as a bulk study.
    replicates
        Whether an AnnData's rows are "cells" or bulk "samples", where the values do not show it.
    min_cells
        With `sample`, sums of fewer cells are left out. By default that is 10, or 3 in a group with fewer
        than three sums of 10.
    batch
        With cells as replicates, a column of `obs`. Cells are compared only within its levels.
    gene_symbols
        The column of an AnnData's `var` that names the genes.
    estimate, se
        For a result table, the columns to read, where their names do not tell.
    df
        For a result table, the degrees of freedom of its standard errors: a column or a number. Infinity
        takes them as known.

    Returns
    -------
    Effects
        `rank` and `fit_prior` take them in place of the data.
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
