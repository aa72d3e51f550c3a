import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixrank

LABELS = "aaaabbbb"
pytestmark = pytest.mark.filterwarnings("ignore::mixrank.SetAsideWarning")


@pytest.fixture
def censor(rng):
    return lambda values, limit=8.5: np.where(
        values + rng.logistic(0, 0.25, values.shape) > limit, values, np.nan
    )


def test_a_protein_that_one_group_lacks_leads_with_a_wide_interval(logs, censor):
    values = censor(logs(8))
    values[0] = [np.nan] * 4 + [14, 14.2, 13.9, 14.1]
    table = mixrank.rank(values, list(LABELS), reference="a").table
    assert table["rank"].iloc[0] == 1
    assert table["effect"].iloc[0] > 14 - 8.5
    assert table["se"].iloc[0] > 2.5 * table["se"].median()


def test_missing_low_values_no_longer_shrink_effects(rng, logs, censor, fit, share_significant):
    truth = rng.choice([-2, 0, 0, 0, 0, 2], 3000)
    values = censor(logs(8) + np.outer(truth, np.arange(8) > 3))
    used, ignored = fit(values, LABELS), fit(values, LABELS, normalize=False, sample_weights=False)
    partly = (truth != 0) & np.isnan(values).any(axis=1) & ignored.usable
    kept = [np.mean(effects.estimate[partly] / truth[partly]) for effects in (used, ignored)]
    assert kept[1] + 0.05 < kept[0] < 1.05
    assert share_significant(used, genes=truth == 0) < 0.07
    assert used.usable.sum() > ignored.usable.sum() + 100


def test_values_missing_at_random_are_just_left_out(rng, logs, fit):
    values = np.where(rng.random((3000, 8)) < 0.3, np.nan, logs(8))
    effects = fit(values, LABELS, sample_weights=False)
    assert_allclose(effects.estimate, effects.suited(as_given=True).estimate)
    assert np.isnan(effects.estimate[np.isnan(values[:, :4]).all(axis=1)]).all()


def test_chance_gaps_beside_censoring_do_not_pass_for_low_values(rng, logs, censor):
    values = censor(np.where(rng.random((3000, 6)) < 0.2, np.nan, logs(6)))
    table = mixrank.rank(values, list("aaabbb"), reference="a").table
    assert (table["svalue"] < 0.05).sum() <= 1
    assert table["effect"][np.fmax.reduce(values, axis=1) > 12].abs().max() < 2.5


def test_a_less_sensitive_group_gives_no_effects(logs, censor):
    values = censor(logs(8), np.repeat([7.5, 9.5], 4))
    assert (mixrank.rank(values, list(LABELS), reference="a").table["svalue"] < 0.05).sum() <= 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("n_genes", [1, 5, 150])
@pytest.mark.parametrize("subjects", ["pqrspqrs", "ppqqrrss", "pqrspqtu"])
def test_an_empty_sample_and_broken_pairs_leave_a_usable_fit(rng, logs, fit, n_genes, subjects):
    values = logs(8, n_genes)
    values[:, 0] = np.nan
    values[1:][rng.random((n_genes - 1, 8)) < 0.4] = np.nan
    effects = fit(values, LABELS, samples=pd.DataFrame({"subject": list(subjects)}), block="subject")
    assert effects.usable[0]
    assert (effects.df[effects.usable] >= 1 - 1e-9).all()
    assert effects.samples["flag"].iloc[0] == "shallow"
