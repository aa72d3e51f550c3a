"""Tools that write their results into an AnnData, as scanpy's do."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from mixrank.core.effects import Effects
from mixrank.core.errors import InputError, SetAsideWarning
from mixrank.core.labels import find, match_level, spell, tidy_labels
from mixrank.core.options import Scale
from mixrank.core.workers import in_threads
from mixrank.priors.catalogue import model_of
from mixrank.priors.fit import fit_model
from mixrank.priors.mixture import MixturePrior
from mixrank.readers.cells.groups import Question, as_list, column, means_rest, observations
from mixrank.readers.cells.replicates import read
from mixrank.results import store
from mixrank.results.ranking import Ranking
from mixrank.results.table import By, Direction, check_settings

if TYPE_CHECKING:
    from anndata import AnnData

__all__ = ["rank_genes"]

_MOST_NUMBERED_GROUPS = 200


def rank_genes(
    adata: AnnData,
    groupby: str,
    *,
    groups: Any = "all",
    reference: Any = None,
    sample: str | None = None,
    within: str | None = None,
    covariates: str | Sequence[str] | None = None,
    min_cells: int | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    scale: Scale | None = None,
    replicates: Literal["cells", "samples"] | None = None,
    prior: str | MixturePrior = "adaptive",
    direction: Direction | None = None,
    by: By = "pm",
    k: int = 100,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Rank genes for each group by the posterior of their effects.

    Writes `varm[key_added]` and `uns[key_added]`, which the functions of `mixrank.get` read. A comparison
    with too few cells or samples is skipped, and named in a warning.

    Parameters
    ----------
    adata
        Counts or log-normalised values of all genes: in memory, backed or in dask.
    groupby
        The column of `obs` that holds the groups.
    groups
        The groups to rank.
    reference
        The group to compare each with. By default, or as "rest", all other groups together.
    sample
        The column of `obs` that names the biological replicates, such as donors. Their counts are summed
        and fitted as a bulk study, paired where a donor is on both sides. Use it to compare conditions.
    within
        A column of `obs`, such as the cell type. The groups are compared within each of its levels.
    covariates
        Columns of `obs` to adjust for, where samples are the replicates.
    min_cells
        With `sample`, sums of fewer cells than this are left out; 10 by default.
    layer, use_raw
        The matrix to read, if not `X`. Unlike scanpy, mixrank reads `.raw` only when asked to.
    scale
        "log", "counts" or "linear", where the values do not show it.
    replicates
        Whether the rows are "cells" or bulk "samples". By default the values tell.
    direction
        By default "up" against the rest, which puts markers first, and "both" against a reference.
    prior, by, k
        As in `mixrank.rank`. Each comparison fits its own prior.
    key_added
        The key of the results; "mixrank" by default.
    copy
        Return a copy that holds the results, and leave `adata` alone.

    Examples
    --------
    >>> mixrank.tl.rank_genes(adata, "cell_type")
    >>> scanpy.pl.dotplot(adata, mixrank.get.top_genes(adata), "cell_type")
    >>> mixrank.tl.rank_genes(adata, "condition", reference="ctrl", sample="donor", layer="counts")
    >>> table = mixrank.get.ranking(adata, "stim")
    """
    obs = observations(adata)
    key = store.FORMAT if key_added is None else key_added
    store.check_key(adata, key)
    if copy and adata.isbacked:
        raise InputError("A backed AnnData cannot be copied. Leave `copy` out: its file is not changed.")
    labels, cases, reference = _choose_groups(_labels(obs, groupby, "groupby"), groups, reference)
    strata = None if within is None else tidy_labels(_labels(obs, within, "within"))
    if strata is not None and strata.name == labels.name:
        raise InputError(
            f"`within` must name another column, such as the cell type; {within!r} is `groupby`."
        )
    direction = direction or ("up" if reference is None else "both")
    check_settings(direction, by, k)
    model_of(prior)

    source = read(
        adata,
        obs,
        labels,
        strata,
        sample=sample,
        covariates=covariates,
        layer=layer,
        use_raw=use_raw,
        scale=scale,
        replicates=replicates,
        min_cells=min_cells,
    )

    def answer(question: Question) -> Ranking | InputError:
        try:
            effects = _labelled(source.effects(question), question)
            return Ranking(effects, fit_model(effects, prior), direction, by, int(k))
        except InputError as error:
            return error

    levels = [None] if strata is None else strata.cat.categories
    questions = [Question(case, reference, stratum) for stratum in levels for case in cases]
    entries, set_aside, skipped = [], [], []
    for question, result in zip(questions, in_threads(answer, questions, "Ranking"), strict=True):
        if isinstance(result, InputError):
            skipped.append((question, result))
        else:
            entries.append(store.Entry.of(result, question.case, question.stratum))
            set_aside.append(result.effects.count_set_aside())
    if not entries:
        raise skipped[0][1] if skipped else InputError(f"No cell has a label in {within!r}.")

    reasons = [f"{question.case!r}{_place(question)}: {error}" for question, error in skipped]
    _warn(reasons, pd.DataFrame(set_aside).fillna(0).astype(int), len(entries[0].genes))
    named = {
        "groupby": labels.name,
        "reference": reference,
        "sample": sample,
        "within": within,
        "layer": layer,
    }
    params = {name: value for name, value in named.items() if isinstance(value, str)}
    facts = {
        "replicates": entries[0].state["comparison"]["replicates"],
        "params": params | {"use_raw": bool(use_raw)},
        "skipped": "\n".join(reasons),
    }
    target = adata.copy() if copy else adata
    store.write(target, key, entries, facts)
    return target if copy else None


def _labels(obs: pd.DataFrame, wanted: Any, option: str) -> pd.Series:
    """A column each of whose values gets a ranking, so not a measurement."""
    given = column(obs, wanted, option)
    if given.dtype.kind in "iuf" and (count := given.nunique()) > _MOST_NUMBERED_GROUPS:
        raise InputError(
            f"`{option}` needs labels, and {given.name!r} holds {count:,} different numbers. "
            'Bin them with pandas.cut or, if they are labels, convert them with astype("category").'
        )
    return given


def _choose_groups(given: pd.Series, groups: Any, reference: Any) -> tuple[pd.Series, list[str], str | None]:
    """Tidy labels, the groups to rank, and their reference, which is None for the rest."""
    every = groups is None or (isinstance(groups, str) and groups == "all")
    named = [] if every else as_list(groups)
    if not (every or named):
        raise InputError("`groups` is empty. Name some groups, or leave it out to rank all.")
    against_rest = reference is None or means_rest(reference, given)
    labels = tidy_labels(given, named if against_rest else [*named, reference])
    levels = list(labels.cat.categories)
    if len(levels) < 2:
        raise InputError(f"{given.name!r} holds {len(levels)} group(s). A comparison needs two.")
    reference = None if against_rest else match_level(levels, reference)
    if isinstance(given.dtype, pd.CategoricalDtype):
        unused = map(spell, given.cat.categories.difference(given.dropna().unique(), sort=False))
        levels += [level for level in unused if level and find(levels, level) is None]
    cases = dict.fromkeys(match_level(levels, name) for name in named) if named else levels
    if not (cases := [case for case in cases if case != reference]):
        raise InputError(f"`groups` holds only the reference, {reference!r}. Name another group.")
    return labels, cases, reference


def _labelled(effects: Effects, question: Question) -> Effects:
    if question.stratum is None:
        return effects
    label = effects.comparison.label + _place(question)
    return replace(effects, comparison=replace(effects.comparison, label=label))


def _place(question: Question) -> str:
    return "" if question.stratum is None else f" in {question.stratum}"


def _warn(skipped: list[str], set_aside: pd.DataFrame, n_genes: int) -> None:
    """One warning for all skipped comparisons, and one for the genes; `set_aside` is comparisons x causes."""
    if skipped:
        warnings.warn("\n".join(f"Skipped {reason}" for reason in skipped), SetAsideWarning, stacklevel=3)

    def span(counts: pd.Series) -> str:
        return " to ".join(f"{count:,}" for count in sorted({counts.min(), counts.max()}))

    if not set_aside.empty:
        causes = "; ".join(f"{cause}: {span(counts)}" for cause, counts in set_aside.items())
        message = f"Set aside {span(set_aside.sum(axis=1))} of {n_genes:,} genes ({causes})."
        warnings.warn(message, SetAsideWarning, stacklevel=3)
