import numpy as np
import pandas as pd
import pytest

from mixrank.core.steps.estimation import SamplesFlagged


def flags(effects):
    return {name: flag for name, flag in effects.samples["flag"].items() if flag}


@pytest.mark.parametrize("n", [2, 3, 6])
def test_a_clean_study_has_no_flags_and_nearly_equal_weights(rng, logs, fit, n):
    for _ in range(5):
        truth = rng.normal(0, 1, 1000) * (rng.random(1000) < 0.1)
        effects = fit(logs(2 * n, 1000) + np.outer(truth, np.arange(2 * n) >= n), "a" * n + "b" * n)
        assert not flags(effects)
        assert effects.samples["weight"].between(0.75, 1.3).all()
        assert np.median(effects.df) > 0.98 * (2 * n - 2)


@pytest.mark.parametrize("n", [3, 5])
def test_a_noisy_sample_is_weighted_down_and_named(logs, fit, share_significant, n):
    values = pd.DataFrame(logs(2 * n, noise=[1, 3] + [1] * (2 * n - 2))).add_prefix("s")
    labels = "a" * n + "b" * n
    effects = fit(values, labels)
    assert flags(effects) == {"s1": "noisy"}
    assert effects.samples["weight"]["s1"] == pytest.approx(1 / 9, rel=0.3)
    assert effects.estimate.std() < 0.85 * fit(values, labels, sample_weights=False).estimate.std()
    assert 0.035 < share_significant(effects) < 0.065
    (step,) = (step for step in effects.comparison.steps if isinstance(step, SamplesFlagged))
    assert step.alarming
    assert "s1 (noisy)" in step.summary()


@pytest.mark.parametrize(
    ("really", "expected"),
    [("aaaabbba", {8: "looks like a"}), ("baaabbba", {1: "looks like b", 8: "looks like a"})],
)
def test_a_wrong_label_is_flagged_but_kept(rng, logs, fit, share_significant, really, expected):
    truth = rng.normal(0, 1, 3000) * (rng.random(3000) < 0.1)
    effects = fit(logs(8) + np.outer(truth, np.array(list(really)) == "b"), "aaaabbbb")
    assert flags(effects) == expected
    assert "".join(effects.samples["group"]) == "aaaabbbb"
    assert 0 < effects.samples["weight"].iloc[7] < 0.1
    assert np.polyfit(truth, effects.estimate, 1)[0] > 0.93
    assert 0.035 < share_significant(effects, genes=truth == 0) < 0.07


def test_a_failed_library_is_flagged_as_shallow(rng, logs, fit):
    assert flags(fit(rng.poisson(2 ** (logs(6) - 3) * [1, 1, 0.02, 1, 1, 1]), "aaabbb")) == {3: "shallow"}


def test_samples_that_only_differ_along_a_shared_factor_keep_their_weight(rng, logs, fit):
    factor = np.outer(rng.normal(0, 0.4, 3000), [0, 0.3, -0.4, 1.8, 1, -1, 0.5, -0.6])
    assert np.ptp(fit(logs(8) + factor, "aaaabbbb").samples["weight"].to_numpy()[:4]) < 1e-12


@pytest.mark.parametrize("spread", [0, 0.5])
def test_a_small_noisy_group_against_a_large_quiet_one(rng, logs, fit, share_significant, spread):
    labels = "b" * 3 + "a" * 20
    noise = np.where(np.arange(23) < 3, 2 * rng.lognormal(0, spread, (3000, 1)), 1)
    values = logs(23, noise=noise)
    effects = fit(values, labels)
    assert share_significant(fit(values, labels, sample_weights=False)) > 0.2
    assert 0.02 < share_significant(effects) < 0.08
    # Where the groups' ratio is the same for all genes, the large group tells of the small one's variance.
    assert np.median(effects.df) < 6 if spread else np.median(effects.df) > 15
    assert not flags(effects)


def test_a_quiet_third_group_does_not_shrink_the_errors(logs, fit, share_significant):
    effects = fit(logs(18, noise=[1] * 6 + [0.4] * 12), "aaabbb" + "c" * 12)
    assert 0.035 < share_significant(effects) < 0.065
