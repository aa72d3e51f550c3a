"""Two-group studies with known true effects."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError
from mixrank.priors.mixture import MixturePrior
from mixrank.priors.observed import Observed

MAX_VALUES = 500_000_000
_DEFAULT_PRIOR = MixturePrior(np.array([0.8, 0.1, 0.1]), np.array([0, 0.5, -0.5]), np.array([0, 0.25, 0.25]))


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated study. Rank it with ``rank(matrix, group, reference="control")``."""

    matrix: pd.DataFrame
    """Log expression, genes x samples."""
    group: pd.Series
    """"control" or "case" for each sample."""
    truth: pd.Series
    """Each gene's true effect, case minus control."""
    component: pd.Series
    """The component of the prior that each effect was drawn from."""


def simulate(
    n_genes: int = 10_000,
    n_per_group: int | tuple[int, int] = 10,
    *,
    prior: MixturePrior = _DEFAULT_PRIOR,
    sd: float = 0.5,
    sd_df: float = 6.0,
    correlation: float = 0.0,
    seed: int | np.random.Generator | None = None,
) -> Simulation:
    """Draw true effects from `prior`, and normal log expression around them.

    Parameters
    ----------
    n_genes
        The number of genes.
    n_per_group
        Samples in each group, or in the control and the case group.
    prior
        The distribution of true effects. By default, a tenth of genes are up and a tenth down.
    sd, sd_df
        Gene variances are ``sd**2`` times a scaled inverse chi-squared on `sd_df` degrees of freedom.
        Infinite `sd_df` gives every gene the same variance.
    correlation
        The share of each gene's noise variance that comes from five factors shared by all genes.
    seed
        Makes the draw repeatable.
    """
    numbers = np.append(n_genes, n_per_group)
    if numbers.dtype.kind not in "iu" or len(numbers) not in (2, 3) or not isinstance(prior, MixturePrior):
        raise TypeError(
            "`n_genes` must be an integer, `n_per_group` one or two, and `prior` a MixturePrior; "
            f"got {n_genes!r}, {n_per_group!r} and a {type(prior).__name__}."
        )
    sizes = np.broadcast_to(n_per_group, 2)
    if n_genes < 1 or sizes.min() < 1 or n_genes * sizes.sum() > MAX_VALUES:
        raise InputError(
            f"Cannot simulate {n_genes} genes with {n_per_group} samples a group. "
            f"Ask for at least one of each, and at most {MAX_VALUES:,} values."
        )
    if not (sd > 0 and sd_df > 0 and 0 <= correlation < 1):
        raise InputError(
            "`sd` and `sd_df` must be positive, and `correlation` from 0 to below 1; "
            f"got {sd}, {sd_df} and {correlation}."
        )
    rng = np.random.default_rng(seed)
    sds = np.full(n_genes, float(sd))
    if np.isfinite(sd_df):
        sds *= np.sqrt(sd_df / rng.chisquare(sd_df, n_genes))
    baseline = rng.normal(8, 1.5, n_genes)

    se, ones = sds * np.sqrt(np.sum(1 / sizes)), np.ones(n_genes)
    truth, component = prior.draw(Observed(0 * ones, se, np.inf * ones, ones, np.nan * ones), rng)

    noise = np.sqrt(1 - correlation) * rng.standard_normal((n_genes, sizes.sum()))
    if correlation:
        loadings = rng.standard_normal((n_genes, 5))
        loadings *= np.sqrt(correlation) / np.linalg.norm(loadings, axis=1, keepdims=True)
        noise += loadings @ rng.standard_normal((5, sizes.sum()))
    group = np.repeat(["control", "case"], sizes)
    values = baseline[:, None] + np.outer(truth, group == "case") + sds[:, None] * noise

    genes = pd.Index([f"gene{number + 1}" for number in range(n_genes)], name="gene")
    samples = pd.Index([f"sample{number + 1}" for number in range(len(group))], name="sample")
    return Simulation(
        pd.DataFrame(values, genes, samples),
        pd.Series(group, samples, name="group"),
        pd.Series(truth, genes, name="truth"),
        pd.Series(component, genes, name="component"),
    )
