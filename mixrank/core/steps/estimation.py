"""Steps of the linear fit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from mixrank.core.steps.base import Step, Work

LI = Work(
    "Li and Smyth 2023",
    "Li M, Smyth GK (2023). Neither random nor censored: estimating intensity-dependent probabilities for "
    "missing values in label-free proteomics. Bioinformatics 39, btad200.",
)
LUND = Work(
    "Lund et al. 2012",
    "Lund SP, Nettleton D, McCarthy DJ, Smyth GK (2012). Detecting differential expression in RNA-sequence "
    "data using quasi-likelihood with shrunken dispersion estimates. Statistical Applications in Genetics "
    "and Molecular Biology 11(5), Article 8.",
)
RITCHIE = Work(
    "Ritchie et al. 2006",
    "Ritchie ME, Diyagama D, Neilson J, van Laar R, Dobrovic A, Holloway A, Smyth GK (2006). Empirical "
    "array quality weights in the analysis of microarray data. BMC Bioinformatics 7, 261.",
)
SMYTH_CORRELATION = Work(
    "Smyth et al. 2005",
    "Smyth GK, Michaud J, Scott HS (2005). Use of within-array replicate spots for assessing differential "
    "expression in microarray experiments. Bioinformatics 21, 2067-2075.",
)

SizeKind = Literal["normalised", "totals", "given", "offsets"]

_BY_MODE = "so that the commonest change among genes is none"


@dataclass(frozen=True)
class LogsFitted(Step):
    normalised: bool
    spread: float = 0.0
    """The largest difference between two samples' offsets."""
    given_weights: bool = False

    def summary(self) -> str:
        return f"Samples were normalised; their offsets differ by up to {self.spread:.2g}." * self.normalised

    def methods(self) -> str:
        shifted = f"Each sample's logs were shifted by a constant, {_BY_MODE}. " * self.normalised
        weights = ", with the given precision weights" * self.given_weights
        return f"{shifted}A linear model was fitted to each gene by least squares{weights}."


@dataclass(frozen=True)
class CountsFitted(Step):
    sizes: SizeKind
    least_reads: int
    lengths: bool = False
    given_weights: bool = False

    def summary(self) -> str:
        relative_to = {
            "normalised": "normalised library sizes",
            "totals": "the libraries' totals",
            "given": "the given library sizes",
            "offsets": "the given offsets",
        }[self.sizes]
        lengths = " and the given lengths" * self.lengths
        weights = ", with the given weights" * self.given_weights
        return f"Counts were taken relative to {relative_to}{lengths}{weights}."

    def methods(self) -> str:
        sizes = f" Library sizes were scaled {_BY_MODE}." * (self.sizes == "normalised")
        return (
            f"{self.summary()}{sizes} Each gene with at least {self.least_reads} reads was fitted by a "
            f"log-linear quasi-likelihood model with a negative binomial variance (after {LUND}), in which "
            "high counts enter by their logarithm."
        )

    def cites(self) -> tuple[Work, ...]:
        return (LUND,)


@dataclass(frozen=True)
class SamplesWeighted(Step):
    least: float
    """The smallest weight, where a typical sample has one."""
    most: float

    def summary(self) -> str:
        weights = f"Samples were weighted by their noise, from {self.least:.2g} to {self.most:.2g}."
        return weights * (self.most > 1.1 * self.least)

    def methods(self) -> str:
        return (
            "Each group was given a variance of its own, and samples noisier than their group a lower "
            f"weight, both estimated from all genes (after {RITCHIE})."
        )

    def cites(self) -> tuple[Work, ...]:
        return (RITCHIE,)


@dataclass(frozen=True)
class SamplesFlagged(Step):
    alarming = True
    names_samples = True
    flags: tuple[tuple[str, str], ...]
    """The first few samples, each with its flag."""
    n_flagged: int
    weighted: bool

    def summary(self) -> str:
        named = ", ".join(f"{name} ({flag})" for name, flag in self.flags)
        more = f" and {self.n_flagged - len(self.flags):,} more" * (self.n_flagged > len(self.flags))
        kept = "Samples were weighted, but none" if self.weighted else "No sample"
        these = "this sample" if self.n_flagged == 1 else "these samples"
        return f"Check {these}: {named}{more}. {kept} was dropped or relabelled."

    def methods(self) -> str:
        return ""


@dataclass(frozen=True)
class SubjectsModelled(Step):
    n_subjects: int
    correlation: float | None
    """Between two samples of one subject, in a typical gene. None if subjects were fixed effects."""

    def summary(self) -> str:
        if self.correlation is None:
            return f"Samples were compared within each of {self.n_subjects:,} subjects."
        return (
            f"The samples are from {self.n_subjects:,} subjects, and those of one subject correlate by "
            f"{self.correlation:.2f}."
        )

    def methods(self) -> str:
        if self.correlation is None:
            return "Subject was a fixed effect."
        return (
            f"Subject was a random effect, with a correlation of {self.correlation:.2f} shared by all genes "
            f"(after {SMYTH_CORRELATION}). Each gene's standard error drew on its own variances within and "
            "between subjects, with Satterthwaite's degrees of freedom."
        )

    def cites(self) -> tuple[Work, ...]:
        return () if self.correlation is None else (SMYTH_CORRELATION,)


@dataclass(frozen=True)
class ValuesMissing(Step):
    n_missing: int
    share: float
    low: bool
    """Whether low values were found to go missing, and that was used."""
    infinite: bool = False

    def summary(self) -> str:
        use = (
            "low values go missing most, and the effects allow for that"
            if self.low
            else "each gene uses the samples that it has"
        )
        infinite = (
            " Infinite values, as from log(0), were read as missing. To read zeros as low values, pass the "
            'unlogged values with `scale="linear"`.'
        )
        verb = "is" if self.n_missing == 1 else "are"
        count = f"{self.n_missing:,} of the values ({self.share:.1%})"
        return f"{count} {verb} missing; {use}.{infinite * self.infinite}"

    def methods(self) -> str:
        if not self.low:
            return f"Missing values ({self.share:.1%}) were left out."
        return (
            f"Missing values ({self.share:.1%}) entered the likelihood through a detection curve estimated "
            f"for each sample (after {LI}); none was imputed."
        )

    def cites(self) -> tuple[Work, ...]:
        return (LI,) * self.low
