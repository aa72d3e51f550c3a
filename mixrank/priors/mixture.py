"""`MixturePrior`, the distribution of true effects."""

from __future__ import annotations

import json
import os
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mixrank.core.arrays import Flags, Floats, Ints
from mixrank.core.atomic import replacing
from mixrank.core.errors import InputError
from mixrank.priors.observed import Observed

FORMAT_VERSION = 2
MAX_COMPONENTS = 1000


class Normals(NamedTuple):
    """A prior spelt out for some genes, as normals x genes. A single column serves all genes."""

    weights: Floats
    means: Floats
    sds: Floats
    noise_factors: Floats


@dataclass(frozen=True, eq=False)
class MixturePrior:
    """A mixture of normal distributions for the true effects.

    Parameters
    ----------
    weights, means, sds
        One number for each component. The weights sum to one. A mean and an sd of zero make the null
        component: no effect.
    alphas
        A component's standard deviation for a gene is ``sd * se**alpha``.
    peaks
        A component with a peak is an even pair of normals, ``peak * se**alpha`` above and below its mean.
    noise_factors
        Under a component, the variance of a gene's estimate is ``noise_factor * se**2``.
    end_weights, end_means
        Two more rows of weights, for genes at or beyond a low and a high mean expression. Genes between
        get a blend. `weights` then serves only inputs with no mean expression.
    model
        The fit that made the prior: "adaptive", "noma" or "normal". It sets how the standard errors are
        treated, so that a prior passed back gives the same table.

    Examples
    --------
    >>> prior = mixrank.MixturePrior(weights=[0.8, 0.1, 0.1], means=[0, 0.5, -0.4], sds=[0, 0.2, 0.2])
    """

    weights: Floats
    means: Floats
    sds: Floats
    _: KW_ONLY
    alphas: Any = 0.0
    peaks: Any = 0.0
    noise_factors: Any = 1.0
    end_weights: Any = None
    end_means: Any = None
    model: str = "custom"

    def __post_init__(self) -> None:
        size = np.size(self.weights)
        if not 0 < size <= MAX_COMPONENTS:
            raise InputError(f"A prior needs from 1 to {MAX_COMPONENTS:,} components; got {size:,}.")
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(_PER_COMPONENT, (size,))
        if self.end_weights is not None or self.end_means is not None:
            shapes |= {"end_weights": (2, size), "end_means": (2,)}
        for name, shape in shapes.items():
            object.__setattr__(self, name, _frozen(name, getattr(self, name), shape))
        if min(self.sds.min(), self.peaks.min()) < 0 or self.noise_factors.min() <= 0:
            raise InputError(
                "A prior's `sds` and `peaks` must be zero or more, and its `noise_factors` above zero."
            )
        if self.end_means is not None and self.end_means[0] >= self.end_means[1]:
            raise InputError(f"A prior's `end_means` must rise; got {self.end_means.tolist()}.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MixturePrior) and self.to_dict() == other.to_dict()

    @property
    def null(self) -> Flags:
        """Which components mean no effect."""
        return (self.means == 0) & (self.sds == 0) & (self.peaks == 0)

    def weights_at(self, mean: Floats) -> Floats:
        """The weights, components x genes, for genes of this mean expression."""
        if self.end_means is None or np.isnan(mean).any():
            return self.weights[:, None]
        height = heights(mean, self.end_means)
        return self.end_weights.T @ [1 - height, height]

    def sds_at(self, se: Floats) -> Floats:
        """The standard deviations, components x genes, for genes of this standard error."""
        alphas, family = np.unique(self.alphas, return_inverse=True)
        return self.sds[:, None] * (se ** alphas[:, None])[family]

    @cached_property
    def members(self) -> Ints:
        """The component of each normal: all in order, and then the lower halves of the pairs."""
        return np.r_[: len(self.weights), np.flatnonzero(self.peaks)]

    @cached_property
    def _layout(self) -> tuple[Floats, Ints, Floats]:
        """The distinct alphas; and each normal's place among them, and its signed peak."""
        alphas, family = np.unique(self.alphas[self.members], return_inverse=True)
        return alphas[:, None], family, np.r_[self.peaks, -self.peaks[self.peaks > 0]][:, None]

    def normals_at(self, genes: Observed) -> Normals:
        """Every normal of the prior, for these genes."""
        members, (alphas, family, peaks) = self.members, self._layout
        scale, weights = (genes.variability**alphas)[family], self.weights_at(genes.mean)[members]
        weights[peaks[:, 0] != 0] /= 2
        return Normals(
            weights,
            self.means[members, None] + (peaks * scale if peaks.any() else 0),
            np.multiply(scale, self.sds[members, None], out=scale),
            self.noise_factors[members, None],
        )

    def draw(self, genes: Observed, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """A true effect for each gene, and the component that it came from."""
        if self.end_means is None or np.isnan(genes.mean).any():
            component = rng.choice(len(self.weights), len(genes), p=self.weights / self.weights.sum())
        else:
            below = self.weights_at(genes.mean).cumsum(axis=0)[:-1] < rng.random(len(genes))
            component = below.sum(axis=0)
        scale = genes.variability ** self.alphas[component]
        effects = rng.normal(self.means[component], self.sds[component] * scale)
        if self.peaks.any():
            effects += rng.choice([-1, 1], len(genes)) * self.peaks[component] * scale
        return effects, component

    def to_dict(self) -> dict[str, Any]:
        """Return the prior as plain values, fit for JSON."""
        values = {field.name: np.asarray(getattr(self, field.name)).tolist() for field in fields(self)}
        return {"format_version": FORMAT_VERSION, **values}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> MixturePrior:
        """Rebuild a prior from `to_dict`."""
        values = {**values}
        # Format 1 lacks `peaks`, whose default keeps its meaning.
        if (version := values.pop("format_version", FORMAT_VERSION)) not in (1, FORMAT_VERSION):
            raise InputError(f"This prior has format {version!r}, from a later mixrank. Upgrade mixrank.")
        return cls(**values)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the prior as JSON."""
        with replacing(path) as draft:
            draft.write_text(json.dumps(self.to_dict(), indent=1) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> MixturePrior:
        """Read a prior that `save` wrote."""
        try:
            return cls.from_dict(json.loads(Path(path).expanduser().read_bytes()))
        except (json.JSONDecodeError, UnicodeDecodeError, TypeError) as error:
            raise InputError(f"{path} is not a saved prior ({error}). Pass a file from its `save`.") from None


def heights(mean: Floats, end_means: Floats) -> Floats:
    """The share of the way from low to high expression."""
    return ((mean - end_means[0]) / (end_means[1] - end_means[0])).clip(0, 1)


_OPTIONAL = ("alphas", "peaks", "noise_factors")
_PER_COMPONENT = ("weights", "means", "sds", *_OPTIONAL)


def _frozen(name: str, given: Any, shape: tuple[int, ...]) -> Floats:
    try:
        values = np.array(given, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        raise InputError(f"A prior's `{name}` must be numbers; got {given!r}.") from None
    if name in _OPTIONAL and values.size == 1:
        values = np.full(shape, values.item())
    if values.shape != shape or not np.isfinite(values).all():
        raise InputError(f"A prior's `{name}` must be finite numbers of shape {shape}; got {given!r}.")
    if name.endswith("weights") and ((values < 0).any() or np.abs(values.sum(axis=-1) - 1).max() > 1e-6):
        raise InputError(f"A prior's `{name}` must be zero or more and sum to 1; got {values.tolist()}.")
    values.flags.writeable = False
    return values
