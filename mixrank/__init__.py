"""Empirical Bayes gene ranking: which genes to follow up, and how sure that choice is."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mixrank import datasets, get, pl, r, tl
    from mixrank.api import estimate_effects, fit_prior, rank
    from mixrank.core.effects import Effects
    from mixrank.core.errors import InputError, MixrankWarning, SetAsideWarning
    from mixrank.core.study import Study
    from mixrank.many import rank_many
    from mixrank.priors.mixture import MixturePrior
    from mixrank.results.ranking import Ranking
    from mixrank.results.rankings import Rankings
    from mixrank.simulation import simulate

__version__ = "0.2.0"

__all__ = [
    "Effects",
    "InputError",
    "MixrankWarning",
    "MixturePrior",
    "Ranking",
    "Rankings",
    "SetAsideWarning",
    "Study",
    "datasets",
    "estimate_effects",
    "fit_prior",
    "get",
    "pl",
    "r",
    "rank",
    "rank_many",
    "simulate",
    "tl",
]

# Names load on first use, so that `mixrank --help` and `import mixrank` start at once.
_HOMES = {
    "Effects": "core.effects",
    "InputError": "core.errors",
    "MixrankWarning": "core.errors",
    "MixturePrior": "priors.mixture",
    "Ranking": "results.ranking",
    "Rankings": "results.rankings",
    "SetAsideWarning": "core.errors",
    "Study": "core.study",
    "estimate_effects": "api",
    "fit_prior": "api",
    "rank": "api",
    "rank_many": "many",
    "simulate": "simulation",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"mixrank.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"mixrank.{name}")
    raise AttributeError(f"module 'mixrank' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
