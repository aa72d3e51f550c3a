import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mixrank


@pytest.fixture
def repeated(rng, logs, fit):
    """Draws subjects whose share of the variance differs widely among genes, and fits them."""

    def study(labels, subjects, counted=False, **options):
        codes = pd.factorize(np.array(list(subjects)))[0]
        values = (
            logs(len(codes)) + (rng.lognormal(-1, 0.6, (3000, 1)) * rng.normal(size=(3000, 40)))[:, codes]
        )
        sheet = pd.DataFrame({"subject": list(subjects)})
        given = rng.poisson(2 ** (values - 4)) if counted else values
        return values, fit(given, labels, samples=sheet, block="subject", **options)

    return study


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize(
    ("labels", "subjects"),
    [
        ("aaaaaaaaabbbbbbbbb", "pppqqqrrrssstttuuu"),
        ("aaaaaaabbbbbb", "ppppqqrsstttu"),
        ("abababab", "ppqqrrss"),
        ("abababaabb", "ppqqrrstuv"),
    ],
    ids=["between", "unbalanced", "paired", "partly paired"],
)
def test_errors_are_honest(repeated, share_significant, labels, subjects, counted):
    assert 0.03 < share_significant(repeated(labels, subjects, counted)[1]) < 0.07


def test_a_paired_design_gives_the_paired_t_test(repeated):
    values, effects = repeated("abababab", "ppqqrrss", normalize=False, sample_weights=False)
    test = stats.ttest_rel(values[:, 1::2], values[:, ::2], axis=1)
    assert_allclose(effects.estimate, (values[:, 1::2] - values[:, ::2]).mean(axis=1), atol=1e-10)
    assert_allclose(effects.estimate / effects.se, test.statistic, rtol=1e-6)
    assert_allclose(effects.df, 3)


def test_subjects_and_not_samples_give_the_degrees_of_freedom(repeated):
    assert 4 <= np.median(repeated("a" * 12 + "b" * 12, np.repeat(list("pqrstu"), 4))[1].df) < 7


def test_the_residuals_are_whitened(rng, fit):
    subjects = np.repeat(np.arange(20), 2)
    values = rng.normal(size=(2000, 40)) + 2 * rng.normal(size=(2000, 20))[:, subjects]
    effects = fit(values, "a" * 20 + "b" * 20, samples=pd.DataFrame({"s": subjects}).astype(str), block="s")
    assert np.corrcoef(effects.residuals[:, 0], effects.residuals[:, 1])[0, 1] == pytest.approx(
        -0.05, abs=0.07
    )
    assert "correlate by 0.80" in " ".join(step.summary() for step in effects.comparison.steps)


def test_one_subject_for_each_group_is_refused(repeated):
    with pytest.raises(mixrank.InputError, match="only one subject"):
        repeated("aaabbb", "pppqqq")
