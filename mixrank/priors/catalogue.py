"""The models, by name."""

from __future__ import annotations

from typing import TypeAlias

from mixrank.core.errors import InputError
from mixrank.core.steps import Step
from mixrank.priors.adaptive import Adaptive
from mixrank.priors.mixture import MixturePrior
from mixrank.priors.model import Model, Prepared
from mixrank.priors.noma import Noma, Normal, Proportions

MODELS: dict[str, Model] = {model.name: model for model in (Adaptive(), Noma(), Normal())}

PriorChoice: TypeAlias = str | Model | MixturePrior


class Custom(Model):
    """The model of a prior that was written by hand."""

    name = "custom"

    def fit_prior(self, data: Prepared) -> tuple[MixturePrior, tuple[Step, ...]]:
        raise InputError(f"A custom prior is not fitted. Choose one of {', '.join(MODELS)}.")

    def summary(self, prior: MixturePrior) -> str:
        return f"Prior: as given, with {len(prior.weights)} components."

    def methods(self, prior: MixturePrior) -> str:
        return f"The prior of the true effects was a normal mixture of {len(prior.weights)} components."


def model_of(prior: PriorChoice, proportions: Proportions | None = None) -> Model:
    """The model that the arguments `prior` and `proportions` ask for."""
    if isinstance(prior, MixturePrior):
        model = Custom() if prior.model == Custom.name else MODELS.get(prior.model)
        if model is None:
            raise InputError(
                f"A prior's `model` must be one of {tuple(MODELS)}, or left out; got {prior.model!r}."
            )
    elif isinstance(prior, Model):
        model = prior
    elif not isinstance(prior, str) or (model := MODELS.get(prior)) is None:
        raise InputError(
            f"`prior` must be {', '.join(map(repr, MODELS))} or a MixturePrior, such as "
            f"MixturePrior.load(path) gives; got {prior!r}."
        )
    if proportions is None:
        return model
    if prior != Noma.name:
        raise InputError('`proportions` applies only to `prior="noma"`. Leave it out, or choose that prior.')
    return Noma(proportions)
