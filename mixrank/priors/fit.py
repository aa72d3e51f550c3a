"""`Fit`: what a model saw, what it learnt, and the posterior."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.steps import Step
from mixrank.core.steps.modelling import PriorFitted, PriorSupplied
from mixrank.priors.catalogue import PriorChoice, model_of
from mixrank.priors.mixture import MixturePrior
from mixrank.priors.model import Model, Prepared
from mixrank.priors.noma import Proportions
from mixrank.priors.observed import Observed
from mixrank.priors.posterior import Posterior, log_likelihood, posterior_of

MIN_GENES = 20


@dataclass(frozen=True, eq=False)
class Fit:
    """A model's account of one comparison. Every score follows from it."""

    model: Model
    data: Prepared
    prior: MixturePrior
    steps: tuple[Step, ...] = ()
    """What was done from the prior on. `data.steps` came before."""
    borrowed: Posterior | None = None
    """Each usable gene's posterior, where other comparisons went into it. It replaces that of `prior`."""

    @cached_property
    def posterior(self) -> Posterior:
        """Each usable gene's posterior, without the lattice."""
        return self.borrowed or self.posterior_at(self.data.genes)

    def posterior_at(self, genes: Observed) -> Posterior:
        """The posterior that `prior` gives any genes."""
        return posterior_of(self.prior, genes, self.model.ranks_by_component)


def fit_model(effects: Effects, prior: PriorChoice, proportions: Proportions | None = None) -> Fit:
    """Prepare the effects for a model, and fit its prior unless one is given."""
    model = model_of(prior, proportions)
    readings = model.readings(effects)
    if not readings[0].usable.any():
        causes = "; ".join(f"{cause}: {count:,}" for cause, count in effects.count_set_aside().items())
        raise InputError(f"No gene can be ranked ({causes or 'the input is empty'}).")
    fits = [
        Fit(model, data, prior, (PriorSupplied(),)) if isinstance(prior, MixturePrior) else learn(model, data)
        for data in readings
    ]
    if len(fits) == 1:
        return fits[0]
    return fits[np.argmax([log_likelihood(fit.prior, fit.data.genes) for fit in fits])]


def learn(model: Model, data: Prepared) -> Fit:
    """Fit a model's prior to prepared effects."""
    if len(data.genes) < MIN_GENES:
        raise InputError(
            f"Too few genes to learn a prior from: {len(data.genes)} are usable, and {MIN_GENES} are needed. "
            "Pass all genes of the study, or a fitted prior as `prior=`."
        )
    prior, steps = model.fit_prior(data)
    return Fit(model, data, prior, (PriorFitted(), *steps))
