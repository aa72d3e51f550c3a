"""The linear-time algebra, against conditioning a dense multivariate normal."""

import numpy as np
import pytest

from mixrank.joint.components import Patterned, Unpatterned
from mixrank.joint.factors import leading
from mixrank.joint.noise import Noise, learn_noise, modelled, unknown_correlation


def check(component, c, z, noise, signal):
    total, left_out = noise + signal, component.left_out()
    assert component.log_det[0, c] == pytest.approx(np.linalg.slogdet(total)[1])
    assert component.distance[0, c] == pytest.approx(z @ np.linalg.solve(total, z))
    for j in range(len(z)):
        rest = np.arange(len(z)) != j
        of_z, of_effect = (np.linalg.solve(total[rest][:, rest], part[j, rest]) for part in (total, signal))
        solved, precision, effect, variance, covariance = (part[0, c, j] for part in left_out)
        assert z[j] - solved / precision == pytest.approx(of_z @ z[rest])
        assert 1 / precision == pytest.approx(total[j, j] - of_z @ total[j, rest])
        assert effect == pytest.approx(of_effect @ z[rest])
        assert variance == pytest.approx(signal[j, j] - of_effect @ signal[j, rest])
        assert covariance == pytest.approx(signal[j, j] - of_effect @ total[j, rest])


@pytest.mark.parametrize("noise_factors", [0, 1, 3])
@pytest.mark.parametrize("effect_factors", [1, 2])
def test_leaving_a_comparison_out(noise_factors, effect_factors):
    rng = np.random.default_rng(0)
    z, own = rng.normal(0, 2, 5), rng.uniform(0.3, 1, 5)
    shared, pattern = rng.normal(size=(5, noise_factors)), rng.normal(size=(effect_factors, 5))
    noise, variances = np.diag(own) + shared @ shared.T, np.array([0.5, 9.0])
    check(Unpatterned(z[None], own[None], shared, 1.5), 0, z, noise, 1.5 * np.eye(5))
    patterned = Patterned(Unpatterned(z[None], own[None], shared), pattern[None], variances)
    for c, variance in enumerate(variances):
        check(patterned, c, z, noise, variance * pattern.T @ pattern)


def test_leading_eigenvalues_of_a_large_matrix():
    loadings = np.random.default_rng(0).normal(size=(300, 3))
    matrix = loadings @ loadings.T + np.eye(300)
    np.testing.assert_allclose(leading(matrix, 3)[0], np.linalg.eigvalsh(matrix)[:-4:-1])


def test_a_common_control_is_one_factor():
    shares = np.array([0.3, 0.5, 0.5, 0.7])
    correlation = np.sqrt(np.outer(shares, shares)) + np.diag(1 - shares)
    noise = Noise.like(correlation)
    assert noise.loadings.shape == (4, 1)
    np.testing.assert_allclose(noise.matrix(), correlation, atol=1e-3)
    np.testing.assert_allclose(noise.whiten(noise.whiten(noise.matrix()).T), np.eye(4), atol=1e-9)
    np.testing.assert_allclose(noise.colour(noise.whiten(correlation)), correlation)


@pytest.mark.parametrize("rho", [0.0, 0.5, 0.8])
def test_the_noise_is_learnt_past_sparse_shared_effects(rho):
    rng = np.random.default_rng(0)
    correlation = rho + (1 - rho) * np.eye(4)
    z = rng.multivariate_normal(np.zeros(4), correlation, 5000)
    z[:300] += rng.choice([-5, 5], (300, 1))
    np.testing.assert_allclose(unknown_correlation(z), correlation, atol=0.08)
    np.testing.assert_allclose(learn_noise(z, Noise.like(correlation), 0.2).matrix(), correlation, atol=0.15)


def test_a_difference_of_two_other_contrasts_takes_no_part():
    contrasts = np.array([[-1, 1, 0, 0], [-1, 0, 1, 0], [0, -1, 1, 0], [-1, 0, 0, 1]])
    assert modelled(contrasts @ contrasts.T / 2).tolist() == [True, True, False, True]
