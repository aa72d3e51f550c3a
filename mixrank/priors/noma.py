"""The paper's priors, fitted by maximum likelihood with the variances taken as known."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Literal, TypeAlias

import numpy as np

from mixrank.core.arrays import Floats
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.steps import Step, Work
from mixrank.core.steps.modelling import NOMA, ProportionsSet
from mixrank.priors.lattice import Lattice
from mixrank.priors.mixture import MixturePrior
from mixrank.priors.model import Model, Prepared, with_known_variances
from mixrank.priors.observed import Observed

Proportions: TypeAlias = Literal["storey", "free"] | float | Sequence[float]

STOREY_LAMBDA = 0.5
# An empty side keeps this share and this mean, so that its genes still have an order and a direction.
_LEAST = 1e-8


class Normal(Model):
    """The paper's comparator: one normal."""

    name = "normal"
    takes_values_as_given = True

    def readings(self, effects: Effects) -> list[Prepared]:
        return [with_known_variances(effects)]

    def fit_prior(self, data: Prepared) -> tuple[MixturePrior, tuple[Step, ...]]:
        return fit_normal(data.genes), ()

    def summary(self, prior: MixturePrior) -> str:
        return f"Prior: normal; {_normal(prior, 0)}."

    def methods(self, prior: MixturePrior) -> str:
        return (
            "Standard errors were taken as known. The prior of the true effects was one normal distribution, "
            "with no point mass at zero."
        )


@dataclass(frozen=True)
class Noma(Model):
    """The paper's model."""

    name = "noma"
    ranks_by_component = True
    takes_values_as_given = True
    proportions: Proportions = "storey"

    def readings(self, effects: Effects) -> list[Prepared]:
        return [with_known_variances(effects)]

    def fit_prior(self, data: Prepared) -> tuple[MixturePrior, tuple[Step, ...]]:
        rule = self.proportions
        prior = fit_noma(data.genes, data.plain.pvalues(), rule)
        if not isinstance(rule, str):
            return prior, (ProportionsSet("fixed" if isinstance(rule, float | int) else "dirichlet"),)
        return prior, (ProportionsSet(rule),)

    def summary(self, prior: MixturePrior) -> str:
        null, up, down = prior.weights
        sides = f"{up:.1%} up {_normal(prior, 1)}, {down:.1%} down {_normal(prior, 2)}"
        return f"Prior: noma; {null:.1%} null, {sides}."

    def methods(self, prior: MixturePrior) -> str:
        return (
            "Standard errors were taken as known. The prior of the true effects was a mixture of a point "
            f"mass at zero, a normal distribution of raised genes and one of lowered genes ({NOMA})."
        )

    def cites(self) -> tuple[Work, ...]:
        return (NOMA,)


def _normal(prior: MixturePrior, component: int) -> str:
    return f"N({prior.means[component]:.3g}, {prior.sds[component]:.3g}^2)"


def storey_pi0(pvalues: Floats) -> float:
    """Storey's (2002) share of null genes, leaving at least one gene's worth differential."""
    return min(float(np.mean(pvalues >= STOREY_LAMBDA)) / (1 - STOREY_LAMBDA), 1 - 1 / len(pvalues))


def fit_noma(genes: Observed, pvalues: Floats, proportions: Proportions) -> MixturePrior:
    """Fit (2.1): a point mass at zero, an over-expressed normal and an under-expressed one."""
    pi0, pi0_bounds, pseudo_counts = _mixing_rule(proportions, pvalues)
    unit = float(np.median(genes.se))

    def unpack(x: Floats) -> tuple[Floats, Floats, Floats]:
        null, up = x[:2]
        weights = np.array([null, (1 - null) * up, (1 - null) * (1 - up)])
        return weights, np.array([0, x[2], -x[3]]), np.array([0, x[4], x[5]])

    def objective(sample: _Sample, x: Floats) -> tuple[float, Floats]:
        weights, means, variances = unpack(x)
        value, members, d_mean, d_variance = sample.log_likelihood(weights, means, variances)
        d0, d1, d2 = (members + pseudo_counts) / weights
        d_mixing = [d0 - x[1] * d1 - (1 - x[1]) * d2, (1 - x[0]) * (d1 - d2)]
        gradient = np.array([*d_mixing, d_mean[1], -d_mean[2], *d_variance[1:]])
        return value + float(pseudo_counts @ np.log(weights)), gradient

    # The likelihood has local peaks: a side may be narrow and far out, wide and near zero, or a spike.
    size = np.sqrt(max(np.mean(genes.estimate**2 - genes.se**2) / unit**2 / (1 - pi0), 1.0))
    shapes = [(size, size**2 / 16), (size / 4, size**2), (size / 2, 0)]
    starts = [np.array([pi0, 0.5, up[0], down[0], up[1], down[1]]) for up, down in product(shapes, shapes)]
    # With pi0 free, a spike next to zero could take the null's place, and make every gene differential.
    least_mean = _LEAST if pi0_bounds[0] == pi0_bounds[1] else _least_detectable(genes.se / unit)
    bounds = [pi0_bounds, (_LEAST, 1 - _LEAST), *[(least_mean, np.inf)] * 2, *[(0, np.inf)] * 2]
    weights, means, variances = unpack(_maximise(objective, genes, unit, starts, bounds))
    return MixturePrior(weights, means * unit, np.sqrt(variances) * unit, model="noma")


def fit_normal(genes: Observed) -> MixturePrior:
    """Fit the one normal, with no null component, behind the paper's PM_U."""
    unit = float(np.median(genes.se))

    def objective(sample: _Sample, x: Floats) -> tuple[float, Floats]:
        value, _, d_mean, d_variance = sample.log_likelihood(np.ones(1), x[:1], x[1:])
        return value, np.concatenate([d_mean, d_variance])

    y = genes.estimate / unit
    # At a variance of zero every gene would surely share the mean's sign, however small the mean.
    least = _least_detectable(genes.se / unit) ** 2
    starts = [np.array([np.median(y), least + spread]) for spread in (np.var(y), 0.1)]
    mean, spread = _maximise(objective, genes, unit, starts, [(-np.inf, np.inf), (least, np.inf)])
    return MixturePrior(np.ones(1), np.array([mean * unit]), np.sqrt([spread]) * unit, model="normal")


def _least_detectable(se: Floats) -> float:
    """The size of effects whose variance, over all genes, is one standard error from zero; at most one."""
    return min(float(2 / np.sum(se**-4.0)) ** 0.25, 1)


def _mixing_rule(proportions: Proportions, pvalues: Floats) -> tuple[float, tuple[float, float], Floats]:
    """Return the starting pi0, its bounds, and pseudo-counts for the three components."""
    pi0, free = max(storey_pi0(pvalues), _LEAST), (_LEAST, 1 - 1 / len(pvalues))
    match proportions:
        case "storey":
            return pi0, (pi0, pi0), np.zeros(3)
        case "free":
            return pi0, free, np.zeros(3)
        case float() | int() if 0 <= proportions < 1:
            pi0 = max(proportions, _LEAST)
            return pi0, (pi0, pi0), np.zeros(3)
    counts = np.asarray(proportions)
    if (
        counts.shape != (3,)
        or counts.dtype.kind not in "iuf"
        or not np.all((counts >= 0) & (counts < np.inf))
    ):
        raise InputError(
            '`proportions` must be "storey", "free", a fixed null share from 0 to below 1, or three '
            f"pseudo-counts for null, up and down; got {proportions!r}."
        )
    return pi0, free, counts.astype(float)


@dataclass(frozen=True)
class _Sample:
    """Estimates and their variances in the unit of the search, each standing for `counts` genes."""

    y: Floats
    variance: Floats
    counts: Floats

    @classmethod
    def of(cls, lattice: Lattice, unit: float) -> _Sample:
        return cls(lattice.points.estimate / unit, (lattice.points.se / unit) ** 2, lattice.counts())

    def log_likelihood(
        self, weights: Floats, means: Floats, variances: Floats
    ) -> tuple[float, Floats, Floats, Floats]:
        """Return its value, each component's expected members, and its gradients in means and variances."""
        precision = 1 / (variances[:, None] + self.variance)
        pull = (self.y - means[:, None]) * precision
        squared = pull * pull
        log_joint = np.log(weights)[:, None] + (np.log(precision) - squared / precision) / 2
        peak = log_joint.max(axis=0)
        member = np.exp(log_joint - peak)
        total = member.sum(axis=0)
        member *= self.counts / total
        value = float(np.sum(self.counts * (peak + np.log(total))))
        return value, member.sum(axis=1), np.vecdot(member, pull), np.vecdot(member, squared - precision) / 2


def _maximise(
    objective: Callable[[_Sample, Floats], tuple[float, Floats]],
    genes: Observed,
    unit: float,
    starts: list[Floats],
    bounds: list[tuple[float, float]],
) -> Floats:
    """Find the highest peak on a lattice, then climb it on the genes themselves."""
    from scipy.optimize import minimize  # It is slow to import.

    def loss(sample: _Sample, x: Floats) -> tuple[float, Floats]:
        value, gradient = objective(sample, x)
        return -value / len(genes), -gradient / len(genes)

    # Searching over variances with bounds reaches tau = 0 in a few steps, where EM crawls.
    def search(sample: _Sample, start: Floats, tolerance: float) -> Floats:
        options = {"ftol": tolerance, "gtol": 1e-10, "maxiter": 1000, "maxcor": 20}
        return minimize(
            partial(loss, sample), start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x

    rough = _Sample.of(Lattice.around(genes, None).mirrored(genes.estimate < 0), unit)
    exact = _Sample.of(Lattice.exact(genes), unit)
    peaks = [search(rough, start, 1e-11) for start in starts]
    best = search(exact, min(peaks, key=lambda peak: loss(exact, peak)[0]), 1e-15)

    # That search stops at half the digits. Newton's method on the gradient finds the rest, so that the
    # result does not depend on the order in which the genes were summed.
    lower, upper = np.array(bounds).T
    free = (best > lower + 1e-6) & (best < upper - 1e-6)
    if free.any():
        gradient, nudges = (
            loss(exact, best)[1][free],
            1e-7 * np.maximum(np.abs(best), 1) * np.eye(len(best))[free],
        )
        hessian = [(loss(exact, best + nudge)[1][free] - gradient) / nudge.sum() for nudge in nudges]
        step = np.linalg.lstsq(hessian, gradient, rcond=1e-10)[0]
        if np.all(np.abs(step) < 1e-3 * np.minimum(best - lower, upper - best)[free]):
            best[free] -= step
    return best
