"""Steps between the estimates and the posterior."""

from __future__ import annotations

from dataclasses import dataclass

from mixrank.core.steps.base import Step, Work

NOMA = Work(
    "Noma et al. 2010",
    "Noma H, Matsui S, Omori T, Sato T (2010). Bayesian ranking and selection methods using hierarchical "
    "mixture models in microarray studies. Biostatistics 11, 281-289.",
)
SMYTH = Work(
    "Smyth 2004",
    "Smyth GK (2004). Linear models and empirical Bayes methods for assessing differential expression in "
    "microarray experiments. Statistical Applications in Genetics and Molecular Biology 3, Article 3. "
    "doi:10.2202/1544-6115.1027",
)
STEPHENS = Work(
    "Stephens 2017",
    "Stephens M (2017). False discovery rates: a new deal. Biostatistics 18, 275-294. "
    "doi:10.1093/biostatistics/kxw041",
)
STOREY = Work(
    "Storey 2002",
    "Storey JD (2002). A direct approach to false discovery rates. Journal of the Royal Statistical "
    "Society, Series B 64, 479-498.",
)


@dataclass(frozen=True)
class Moderated(Step):
    tag = "moderated"
    trend: bool
    by_likelihood: bool = False
    """The input did not say that its standard errors were plain; they only behaved so."""

    def summary(self) -> str:
        found = "The standard errors behave like those of plain t-tests, so the model moderated them."
        return found * self.by_likelihood

    def methods(self) -> str:
        towards = "a trend on mean expression" if self.trend else "a common value"
        reason = ", since that fitted the estimates better than the standard errors as given"
        return f"Gene variances were moderated towards {towards} ({SMYTH}){reason * self.by_likelihood}."

    def cites(self) -> tuple[Work, ...]:
        return (SMYTH,)


@dataclass(frozen=True)
class SharedNoiseModelled(Step):
    tag = "residuals"

    def methods(self) -> str:
        return (
            "The residuals were used to estimate the noise that genes share, and to decide how much of it, "
            "if any, to remove before computing the posterior. The plain estimates are reported without that "
            "correction."
        )


@dataclass(frozen=True)
class NullCentred(Step):
    shift: float

    def summary(self) -> str:
        return f"All genes are shifted by about {self.shift:+.2g}; the posterior measures effects from there."

    def methods(self) -> str:
        return f"A shift of {self.shift:+.2g}, common to all genes, was not counted as an effect."


@dataclass(frozen=True)
class AllGenesMoved(Step):
    alarming = True
    shift: float

    def summary(self) -> str:
        return (
            f"Nearly all genes change by about {self.shift:+.2g}. That is too much to pass for noise, so it "
            "counts as an effect. If it is not one, normalise the samples."
        )

    def methods(self) -> str:
        return ""


@dataclass(frozen=True)
class PriorFitted(Step):
    tag = "fitted"

    def methods(self) -> str:
        return "It was fitted to these genes."


@dataclass(frozen=True)
class PriorSupplied(Step):
    def methods(self) -> str:
        return "It was supplied, not fitted in this analysis."


@dataclass(frozen=True)
class ProportionsSet(Step):
    rule: str
    """"storey", "fixed", "free" or "dirichlet"."""

    def methods(self) -> str:
        return {
            "storey": f"The share of null genes was estimated from the p-values ({STOREY}) and held fixed.",
            "fixed": "The share of null genes was fixed in advance.",
            "free": "The three shares were fitted freely.",
            "dirichlet": "The three shares were fitted under a Dirichlet prior.",
        }[self.rule]

    def cites(self) -> tuple[Work, ...]:
        return (STOREY,) * (self.rule == "storey")
