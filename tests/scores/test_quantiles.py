import numpy as np
import pytest

from mixrank.core.quantiles import lower_median, median, quantile, quantiles


@pytest.mark.parametrize("size", [1, 2, 3, 10, 1001])
def test_quantiles_are_numpys(size):
    values, levels = np.random.default_rng(size).normal(size=size).round(1), [0, 0.1, 1 / 3, 0.95, 1]
    assert median(values) == pytest.approx(np.median(values))
    assert lower_median(values) == np.quantile(values, 0.5, method="lower")
    assert [quantile(values, level) for level in levels] == pytest.approx(np.quantile(values, levels))
    assert quantiles(values, levels) == pytest.approx(np.quantile(values, levels))
