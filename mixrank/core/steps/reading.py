"""Steps of reading files and result tables."""

from __future__ import annotations

from dataclasses import dataclass

from mixrank.core.steps.base import Step, Work

TOOLS = {
    "DESeq2": Work(
        "Love et al. 2014",
        "Love MI, Huber W, Anders S (2014). Moderated estimation of fold change and dispersion for RNA-seq "
        "data with DESeq2. Genome Biology 15, 550. doi:10.1186/s13059-014-0550-8",
    ),
    "PyDESeq2": Work(
        "Muzellec et al. 2023",
        "Muzellec B, Teleńczuk M, Cabeli V, Andreux M (2023). PyDESeq2: a python package for bulk RNA-seq "
        "differential expression analysis. Bioinformatics. doi:10.1093/bioinformatics/btad547",
    ),
    "edgeR": Work(
        "Robinson et al. 2010",
        "Robinson MD, McCarthy DJ, Smyth GK (2010). edgeR: a Bioconductor package for differential "
        "expression analysis of digital gene expression data. Bioinformatics 26, 139-140. "
        "doi:10.1093/bioinformatics/btp616",
    ),
    "glmGamPoi": Work(
        "Ahlmann-Eltze and Huber 2020",
        "Ahlmann-Eltze C, Huber W (2020). glmGamPoi: fitting Gamma-Poisson generalized linear models on "
        "single cell count data. Bioinformatics 36, 5701-5702. doi:10.1093/bioinformatics/btaa1009",
    ),
    "limma": Work(
        "Ritchie et al. 2015",
        "Ritchie ME, Phipson B, Wu D, Hu Y, Law CW, Shi W, Smyth GK (2015). limma powers differential "
        "expression analyses for RNA-sequencing and microarray studies. Nucleic Acids Research 43, e47. "
        "doi:10.1093/nar/gkv007",
    ),
    "MSstats": Work(
        "Choi et al. 2014",
        "Choi M, Chang CY, Clough T, Broudy D, Killeen T, MacLean B, Vitek O (2014). MSstats: an R package "
        "for statistical analysis of quantitative mass spectrometry-based proteomic experiments. "
        "Bioinformatics 30, 2524-2526. doi:10.1093/bioinformatics/btu305",
    ),
}


@dataclass(frozen=True)
class EstimatedBy(Step):
    tool: str
    """A key of `TOOLS`."""

    def methods(self) -> str:
        return f"They were estimated with {self.tool} ({TOOLS[self.tool]})."

    def cites(self) -> tuple[Work, ...]:
        return (TOOLS[self.tool],)


@dataclass(frozen=True)
class ReadAsT(Step):
    tool: str
    df: float
    n_samples: int | None = None
    """None where the table's standard errors had to tell the size of the study."""

    def summary(self) -> str:
        return (
            f"{self.tool}'s statistics were read as t on {self.df:.0f} degrees of freedom, not as normal, so "
            f"the p-values here are larger than {self.tool}'s."
        ) + " That number is judged from the table; to set it, pass the samples plus one as `df=`." * (
            self.n_samples is None
        )

    def methods(self) -> str:
        size = self.n_samples or "as judged from the smallest standard errors relative to Poisson noise"
        return (
            f"Each effect over its error was referred to t on {self.df:.0f} degrees of freedom, one "
            f"more than the number of samples ({size}), and p-values were computed from it."
        )


@dataclass(frozen=True)
class ErrorsFromStatistic(Step):
    effect: str
    statistic: str
    squared: bool
    """Whether it is an F or a likelihood ratio, whose root is only close to effect / se."""
    n_typical: int = 0
    n_unbounded: int = 0

    def summary(self) -> str:
        sentences = [
            f"The standard errors are approximate, |{self.effect}| / sqrt({self.statistic})." * self.squared,
            f"Where {self.effect} or {self.statistic} is about zero ({self.n_typical:,} of the genes), a "
            "typical standard error stands in." * bool(self.n_typical),
            f"Where one group has only zeros ({self.n_unbounded:,} of the genes), the fold change is the one "
            "that the statistic implies with half a count in that group." * bool(self.n_unbounded),
        ]
        return " ".join(filter(None, sentences))


@dataclass(frozen=True)
class ErrorsTakenAsKnown(Step):
    def summary(self) -> str:
        return f"{self.methods()} If the study is small, pass their degrees of freedom as `df=`."

    def methods(self) -> str:
        return "The standard errors were taken as known."
