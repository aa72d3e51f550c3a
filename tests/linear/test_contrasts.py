import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixrank import estimate_effects
from mixrank.estimate.matrix import matrix_effect_set


def screen(n_groups, size=3):
    return np.repeat([f"g{number:03}" for number in range(n_groups)], size)


@pytest.mark.parametrize("n_groups", [3, 40])
def test_one_fit_gives_each_contrast_and_their_correlation(rng, logs, n_groups):
    groups = screen(n_groups)
    values = logs(len(groups), 500) + rng.normal(0, 0.3, len(groups))
    values[rng.random(values.shape) < 0.05] = np.nan
    found = matrix_effect_set(values, group=groups, reference="g000")
    alone = estimate_effects(values, groups, reference="g000", case="g002")
    assert_allclose(found["g002"].estimate, alone.estimate, atol=1e-6)
    assert_allclose(found["g002"].se, alone.se, rtol=0.02)
    assert found["g001"].residuals is found["g002"].residuals
    assert not found["g001"].residuals.flags.writeable
    assert found.correlation.shape == (n_groups - 1,) * 2
    assert found.correlation[0, 1] == pytest.approx(0.5, abs=0.08)


def test_the_correlation_is_that_of_the_errors(logs):
    groups = np.repeat(list("abc"), 4)
    found = matrix_effect_set(logs(12, noise=np.where(groups == "a", 2, 1)), group=groups, reference="a")
    seen = np.corrcoef(found["b"].estimate, found["c"].estimate)[0, 1]
    assert found.correlation[0, 1] == pytest.approx(seen, abs=0.04)


@pytest.mark.parametrize("counted", [False, True])
def test_a_noisy_treatment_does_not_widen_the_errors_of_the_others(rng, logs, share_significant, counted):
    groups = screen(40)
    values = logs(120, 1500, np.where(groups == "g001", 3, 1))
    found = matrix_effect_set(rng.poisson(2**values) if counted else values, group=groups, reference="g000")
    for name in ("g001", "g002"):
        assert 0.025 < share_significant(found[name]) < 0.075


def test_a_screen_of_hundreds_of_groups_in_a_few_donors(rng, logs, share_significant):
    sheet = pd.DataFrame({"group": screen(220), "donor": list("pqr") * 220})
    values = logs(660, 300) + np.tile(rng.normal(size=(300, 3)), 220)
    found = matrix_effect_set(
        rng.poisson(2**values), group="group", samples=sheet, reference="g000", block="donor"
    )
    assert 0.03 < np.mean([share_significant(effects) for effects in found.values()]) < 0.07
