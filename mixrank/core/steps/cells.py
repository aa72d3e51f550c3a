"""Steps of reading an AnnData."""

from __future__ import annotations

import math
from dataclasses import dataclass

from mixrank.core.steps.base import Step, Work

WEDDERBURN = Work(
    "Wedderburn 1974",
    "Wedderburn RWM (1974). Quasi-likelihood functions, generalized linear models, and the Gauss-Newton "
    "method. Biometrika 61, 439-447.",
)
MANTEL = Work(
    "Mantel and Haenszel 1959",
    "Mantel N, Haenszel W (1959). Statistical aspects of the analysis of data from retrospective studies of "
    "disease. Journal of the National Cancer Institute 22, 719-748.",
)
BERGER = Work(
    "Berger 1982",
    "Berger RL (1982). Multiparameter hypothesis testing and acceptance sampling. Technometrics 24, 295-300.",
)


@dataclass(frozen=True)
class CellsAsReplicates(Step):
    def summary(self) -> str:
        return (
            "Cells are the replicates, so the uncertainty ignores variation between donors. To compare "
            "conditions, pass `sample=`."
        )

    def methods(self) -> str:
        return "Cells were the replicates, so variation between donors is not part of the uncertainty."


@dataclass(frozen=True)
class RowsAsSamples(Step):
    def summary(self) -> str:
        return 'The rows of the AnnData are taken as samples; if they are cells, pass `replicates="cells"`.'

    def methods(self) -> str:
        return ""


@dataclass(frozen=True)
class MeanExpressionCompared(Step):
    shift: float | None
    """The typical gene's log2 ratio, which was taken from all. None if they were not centred."""

    def summary(self) -> str:
        if self.shift is None or abs(self.shift) < 0.1:
            return ""
        return (
            f"Effects are relative to the typical gene, whose share of a cell's counts changes by "
            f"{self.shift:+.2f} log2; `normalize=False` keeps that in."
        )

    def methods(self) -> str:
        centred = ", less the weighted median of that ratio over the well-measured genes"
        return (
            "Each gene's effect was the log2 ratio of its mean expression in the two sets of cells, with "
            f"cells weighted by their depth{centred * (self.shift is not None)}. Its standard error came "
            f"from a quasi-Poisson likelihood ratio ({WEDDERBURN}), in which each side had the larger of its "
            "own and the common dispersion."
        )

    def cites(self) -> tuple[Work, ...]:
        return (WEDDERBURN,)


@dataclass(frozen=True)
class MeansSubtracted(Step):
    scaled: bool

    def summary(self) -> str:
        what = "Genes were scaled to unit variance" if self.scaled else "The values are no plain logs"
        return (
            f"{what}, so effects are differences of means. For fold changes, pass the counts or their logs."
        )

    def methods(self) -> str:
        return (
            "Each gene's effect was the difference of the two sides' means. Its standard error was the "
            "largest of Welch's, the pooled one, and the change that one cell on each side could make."
        )


@dataclass(frozen=True)
class LogsRead(Step):
    base: float
    evidence: str
    """"record", "values" or "none"."""

    def summary(self) -> str:
        return {
            "record": f'The values are {self._logs}, says uns["log1p"]; effects are in log2.',
            "values": f"The values are {self._logs} of normalised counts; effects are in log2.",
            "none": f"No base is recorded, so {self._logs} were assumed; effects are in log2.",
        }[self.evidence]

    def methods(self) -> str:
        return f"The values were read as {self._logs}."

    @property
    def _logs(self) -> str:
        return "natural logs" if self.base == math.e else f"logs to base {self.base:g}"


@dataclass(frozen=True)
class ComparedWithinBatches(Step):
    batch: str
    n_shared: int
    n_batches: int

    def summary(self) -> str:
        return (
            f"Cells were compared within each {self.batch}; {self.n_shared} of {self.n_batches} have cells "
            "on both sides."
        )

    def methods(self) -> str:
        return f"Cells were compared within each {self.batch}, and the comparisons pooled ({MANTEL})."

    def cites(self) -> tuple[Work, ...]:
        return (MANTEL,)


@dataclass(frozen=True)
class AgainstEachGroup(Step):
    n_groups: int
    left_out: str
    """The groups that were too small to be compared with, as a list for people."""

    def summary(self) -> str:
        return (
            f"The effect is the margin over the closest of {self.n_groups} other groups, or zero for a gene "
            "that lies between them." + f" Too small to compare with: {self.left_out}." * bool(self.left_out)
        )

    def methods(self) -> str:
        return (
            f"The group was compared with each of {self.n_groups} others. Where all estimates had one sign, "
            "the effect was the smallest, with the weakest of the test statistics (an intersection-union "
            f"test; {BERGER}); otherwise it was zero."
        )

    def cites(self) -> tuple[Work, ...]:
        return (BERGER,)


@dataclass(frozen=True)
class CellsSummed(Step):
    by: str
    min_cells: int
    rare_min_cells: int
    """What stood in for `min_cells` in groups with few sums of that size."""
    floored: bool

    def summary(self) -> str:
        return f"Samples are the replicates: the cells' counts were summed by {self.by}.{self._rare}"

    def methods(self) -> str:
        least = f", and sums of fewer than {self.min_cells} cells were left out" * (self.min_cells > 1)
        floor = " A gene's variance was moderated towards no less than the scatter among its cells implies."
        return f"The cells' counts were summed by {self.by}{least}.{self._rare}{floor * self.floored}"

    @property
    def _rare(self) -> str:
        sentence = (
            f" Groups with few sums of {self.min_cells} cells kept those of {self.rare_min_cells} or more."
        )
        return sentence * (self.rare_min_cells < self.min_cells)


@dataclass(frozen=True)
class SmallSumsLeftOut(Step):
    names_samples = True
    names: str
    min_cells: int

    def summary(self) -> str:
        return f"Left out for want of {self.min_cells} cells with counts (`min_cells`): {self.names}."

    def methods(self) -> str:
        return ""


@dataclass(frozen=True)
class UnlabelledCells(Step):
    count: int
    total: int

    def summary(self) -> str:
        return f"Left out {self.count:,} of {self.total:,} cells that have no label."


@dataclass(frozen=True)
class GenesSubset(Step):
    count: int
    total: int

    def summary(self) -> str:
        return (
            f"The AnnData now holds {self.count:,} of the {self.total:,} genes that were ranked; the ranks "
            "and probabilities refer to all of them."
        )

    def methods(self) -> str:
        return ""
