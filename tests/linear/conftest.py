import numpy as np
import pytest
from scipy import stats

from mixrank import estimate_effects


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def fit():
    """Effects of b against a, for a string with one letter for each sample."""

    def fitted(values, labels, **options):
        return estimate_effects(values, list(labels), reference="a", case="b", **options)

    return fitted


@pytest.fixture
def logs(rng):
    """Draws genes x samples logs whose genes differ in level and in variance."""

    def draw(n_samples, n_genes=3000, noise=1.0):
        sd = 0.3 * np.sqrt(10 / rng.chisquare(10, (n_genes, 1)))
        return rng.normal(10, 2, (n_genes, 1)) + sd * np.multiply(
            noise, rng.normal(size=(n_genes, n_samples))
        )

    return draw


@pytest.fixture
def share_significant():
    """The share of plain t-tests, on the effects' own degrees of freedom, that reach 5%."""

    def share(effects, truth=0.0, genes=slice(None)):
        pvalues = (2 * stats.t.sf(np.abs(effects.estimate - truth) / effects.se, effects.df))[genes]
        return np.mean(pvalues[np.isfinite(pvalues)] < 0.05)

    return share
