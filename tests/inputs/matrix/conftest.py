from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def stored():
    """Reads a table written by scripts/make_linear_reference.R."""
    return lambda name: pd.read_csv(Path(__file__).with_name("reference") / f"{name}.csv", index_col=0)


@pytest.fixture
def sheet(stored):
    """18 samples with a condition, pair, batch, genotype and age."""
    return stored("samples")


@pytest.fixture
def logs(stored):
    """The 20 genes that have no missing value."""
    return stored("logs").iloc[:20].copy()


@pytest.fixture
def counts(stored):
    return stored("counts")


@pytest.fixture
def difference(logs, sheet):
    """Treated minus control."""
    means = logs.T.groupby(sheet.condition).mean()
    return (means.loc["treated"] - means.loc["control"]).to_numpy()


@pytest.fixture
def assert_same():
    def check(effects, expected, sign=1, rtol=1e-9):
        np.testing.assert_allclose(effects.estimate, sign * expected.estimate, rtol=rtol, atol=1e-12)
        np.testing.assert_allclose(effects.se, expected.se, rtol=rtol)
        np.testing.assert_allclose(effects.df, expected.df, rtol=rtol)

    return check
