"""What was read from an R object."""

from __future__ import annotations

from dataclasses import dataclass

from mixrank.core.steps.base import Step, Work

DREAM = Work(
    "Hoffman and Roussos 2021",
    "Hoffman GE, Roussos P (2021). Dream: powerful differential expression analysis for repeated measures "
    "designs. Bioinformatics 37, 192-201. doi:10.1093/bioinformatics/btaa687",
)
TXIMPORT = Work(
    "Soneson et al. 2015",
    "Soneson C, Love MI, Robinson MD (2015). Differential analyses for RNA-seq: transcript-level estimates "
    "improve gene-level inferences. F1000Research 4, 1521. doi:10.12688/f1000research.7563.1",
)


@dataclass(frozen=True)
class AssayRead(Step):
    """One of several assays was chosen."""

    name: str

    def summary(self) -> str:
        return f"Read the assay {self.name!r}."

    def methods(self) -> str:
        return ""


@dataclass(frozen=True)
class StoredDesignUnused(Step):
    """The call replaced the design that the object holds."""

    def summary(self) -> str:
        return "The design stored in the object was not used."

    def methods(self) -> str:
        return ""


@dataclass(frozen=True)
class LengthsUsed(Step):
    """Counts were taken relative to each gene's average transcript length in each sample."""

    def summary(self) -> str:
        return "Allowed for each sample's transcript lengths."

    def methods(self) -> str:
        return f"Each gene's average transcript length in each sample was used as an offset ({TXIMPORT})."

    def cites(self) -> tuple[Work, ...]:
        return (TXIMPORT,)


@dataclass(frozen=True)
class MixedModelRead(Step):
    """The effects are coefficients of a fit by variancePartition's dream."""

    def methods(self) -> str:
        return f"They were estimated with a linear mixed model for each gene, by dream ({DREAM})."

    def cites(self) -> tuple[Work, ...]:
        return (DREAM,)
