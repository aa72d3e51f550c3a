import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixrank

LABELS = "aaaabbbb"
CASES = np.arange(8) > 3


def difference(values):
    return values[:, CASES].mean(axis=1) - values[:, ~CASES].mean(axis=1)


def test_loading_offsets_are_undone(rng, logs, fit):
    values = logs(8, 6000)
    loaded = fit(values + rng.normal(0, 0.5, 8) + CASES, LABELS)
    assert_allclose(loaded.estimate, fit(values, LABELS).estimate, atol=0.03)
    assert np.ptp((loaded.values - values).mean(axis=0)) < 0.05


@pytest.mark.parametrize("counted", [False, True])
def test_the_unchanged_genes_set_the_centre_when_many_go_one_way(rng, logs, fit, counted):
    truth = rng.uniform(0.7, 3, 3000) * (np.arange(3000) < 1300)
    values = logs(8) + np.outer(truth, CASES) + rng.normal(0, 0.3, 8)
    effects = fit(rng.poisson(2 ** (values - 3)) if counted else values, LABELS)
    assert abs(np.nanmedian(effects.estimate[1300:])) < 0.04


def test_where_every_gene_changes_the_centre_is_not_left_to_chance(rng, logs, fit):
    truths = rng.normal(0, 1, (10, 2000))
    shifts = [np.mean(fit(logs(8, 2000) + np.outer(t, CASES) + CASES, LABELS).estimate - t) for t in truths]
    assert np.abs(shifts).mean() < 0.05


def test_logs_that_were_normalised_before_are_left_alone_unless_asked(logs, fit):
    values = logs(8) + 0.05 * CASES
    assert_allclose(fit(values, LABELS).estimate, difference(values), atol=1e-12)
    assert abs(np.median(fit(values, LABELS, normalize=True).estimate)) < 0.02


def test_a_handful_of_genes_is_left_alone(logs, fit):
    values = logs(8, 30) + CASES
    assert_allclose(fit(values, LABELS).estimate, difference(values))


def test_genes_scaled_to_unit_variance_are_left_alone(logs, fit):
    values = logs(8) + 0.3 * CASES
    values = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
    assert_allclose(fit(values, LABELS).estimate, difference(values), atol=1e-12)


def test_the_level_of_log_ratios_is_kept(rng):
    ratios, design = rng.normal(0.4, 0.5, (500, 4)), pd.DataFrame({"level": np.ones(4)})
    effects = mixrank.estimate_effects(ratios, design=design, coef="level")
    assert effects.estimate.mean() == pytest.approx(0.4, abs=0.05)
    with pytest.raises(mixrank.InputError, match="remove the level"):
        mixrank.estimate_effects(ratios, design=design, coef="level", normalize=True)


def test_genes_at_the_floor_of_log1p_get_no_effect_from_an_offset(rng, logs, fit):
    abundance = 2 ** (logs(8) - 4)
    abundance[:1000] = rng.exponential(0.01, (1000, 8)) * (rng.random((1000, 8)) < 0.3)
    effects = fit(np.log2(abundance * (1 + CASES) + 1), LABELS)
    assert np.abs(effects.estimate[:1000]).max() < 0.05
    assert abs(np.median(effects.estimate[1000:])) < 0.05


def test_the_order_of_rows_and_columns_changes_nothing(rng, logs, fit):
    values, order = (logs(8, 6000, [3] + [1] * 7) + rng.normal(0, 0.5, 8)).round(2), rng.permutation(6000)
    expected, found = fit(values, LABELS), fit(values[order, ::-1], LABELS[::-1])
    assert_allclose(found.estimate, expected.estimate[order], atol=1e-9)
    assert_allclose(found.se, expected.se[order], atol=1e-9)


def test_the_fit_as_given_survives_pickling_and_changes_to_the_matrix(rng, logs, fit):
    values = logs(8, 500) + rng.normal(0, 0.5, 8)
    expected, effects = difference(values), fit(values, LABELS)
    values[:] = 0
    given = pickle.loads(pickle.dumps(effects)).suited(as_given=True)
    assert_allclose(given.estimate, expected)
    assert_allclose(effects.suited(as_given=True).estimate, expected)
    assert_allclose(given.suited(as_given=False).estimate, effects.estimate)


def test_an_explicit_option_holds_for_the_paper_s_models_too(logs, fit):
    given = fit(logs(8, 500) + CASES, LABELS, normalize=True).suited(as_given=True)
    assert abs(np.median(given.estimate)) < 0.05
    assert (given.samples["weight"] == 1).all()
