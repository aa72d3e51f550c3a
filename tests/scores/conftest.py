"""Slow, obvious versions of the posterior, written without the package's own."""

import numpy as np
import pytest
from scipy import stats

import mixrank


class Oracle:
    """The paper's section 3.1 for known variances; arrays are genes x components."""

    def __init__(self, effects, prior):
        y, se = effects.estimate[:, None], effects.se[:, None]
        self.prior = prior
        joint = prior.weights * stats.norm.pdf(y, prior.means, np.hypot(prior.sds, se))
        self.weights = joint / joint.sum(axis=1, keepdims=True)
        self.means = (prior.sds**2 * y + se**2 * prior.means) / (prior.sds**2 + se**2)
        self.sds = prior.sds * se / np.hypot(prior.sds, se)

    def draw_sizes(self, direction, n_draws, seed=0):
        """Draws x genes; minus infinity where a gene is not differential in the direction."""
        rng = np.random.default_rng(seed)
        genes = np.arange(len(self.weights))
        component = (rng.random((n_draws, len(genes), 1)) > self.weights.cumsum(axis=1)[:, :-1]).sum(axis=2)
        effect = rng.normal(self.means[genes, component], self.sds[genes, component])
        if direction == "both":
            return np.where(effect != 0, np.abs(effect), -np.inf)
        sign = 1 if direction == "up" else -1
        centre = self.prior.means[component] * (self.prior.model == "noma")
        return np.where(sign * np.where(centre != 0, centre, effect) > 0, sign * effect, -np.inf)

    def draw_positions(self, direction, n_draws):
        """Draws x genes, 1 first, with ties in random order; infinity where a gene is not differential."""
        sizes = self.draw_sizes(direction, n_draws)
        jitter = 1e-12 * np.random.default_rng(1).random(sizes.shape)
        return np.where(
            np.isfinite(sizes), np.argsort(np.argsort(-sizes - jitter, axis=1), axis=1) + 1, np.inf
        )


@pytest.fixture
def oracle():
    return Oracle


@pytest.fixture
def draw_effects():
    def draw(prior, n_genes, noise=0.15, seed=0, **fields):
        rng = np.random.default_rng(seed)
        se = noise * np.exp(rng.normal(0, 0.5, n_genes))
        component = rng.choice(len(prior.weights), n_genes, p=prior.weights)
        truth = rng.normal(prior.means[component], prior.sds[component])
        return mixrank.Effects(truth + se * rng.standard_normal(n_genes), se, **fields)

    return draw
