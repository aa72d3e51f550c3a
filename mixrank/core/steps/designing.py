"""Steps between a matrix with its sample sheet and the linear model."""

from __future__ import annotations

from dataclasses import dataclass

from mixrank.core.steps.base import Step


@dataclass(frozen=True)
class SamplesLeftOut(Step):
    names_samples = True
    n: int
    why: str
    names: str
    """The first few, quoted."""

    def summary(self) -> str:
        return f"Left out {self.n:,} sample{'s' * (self.n > 1)} {self.why}: {self.names}."

    def methods(self) -> str:
        return f"{self.n:,} sample{'s' * (self.n > 1)} {self.why} {'were' if self.n > 1 else 'was'} left out."


@dataclass(frozen=True)
class Transposed(Step):
    def summary(self) -> str:
        return "The matrix had its samples in rows, and was transposed."

    def methods(self) -> str:
        return ""


@dataclass(frozen=True)
class NumbersRead(Step):
    """A column of numbers that the caller did not declare to be labels or a measurement."""

    column: str
    n_categories: int
    """Zero for a slope."""

    def summary(self) -> str:
        return f"The numbers in {self.column!r} were {self._how}."

    def methods(self) -> str:
        return f"The covariate {self.column!r} was {self._how}."

    @property
    def _how(self) -> str:
        return f"read as {self.n_categories} categories" if self.n_categories else "fitted as a slope"


@dataclass(frozen=True)
class SpellingsMerged(Step):
    column: str

    def summary(self) -> str:
        return f"Labels in {self.column!r} that differ only in letter case or typing were merged."

    def methods(self) -> str:
        return ""


@dataclass(frozen=True)
class AveragedOverInteractions(Step):
    column: str

    def summary(self) -> str:
        return f"The effect of {self.column!r} has interactions, and is averaged over the samples."


@dataclass(frozen=True)
class OtherGroupsFitted(Step):
    groups: str
    """The first few, quoted."""

    def summary(self) -> str:
        return f"The other groups help to estimate the variances: {self.groups}."

    def methods(self) -> str:
        return "The other groups were fitted too, and helped to estimate the variances."


@dataclass(frozen=True)
class Baselines(Step):
    levels: tuple[tuple[str, str], ...]
    """Each factor with its baseline."""

    def summary(self) -> str:
        return f"Coefficients are measured from {', '.join(map(' = '.join, self.levels))}."


@dataclass(frozen=True)
class ZerosMissing(Step):
    n: int

    def summary(self) -> str:
        return f'{self.n:,} zeros lie far below all other values, and were read as "not measured".'

    def methods(self) -> str:
        return "Zeros were treated as missing values."


@dataclass(frozen=True)
class ColumnsChosen(Step):
    family: str

    def summary(self) -> str:
        return f"Each sample has several columns; those named {self.family!r} were used."

    def methods(self) -> str:
        return f"The values were those of the columns {self.family!r}."


@dataclass(frozen=True)
class LinearLogged(Step):
    offset: float = 0
    n_low: int = 0

    def summary(self) -> str:
        if not self.n_low:
            return "Linear values were taken to log2."
        return (
            f"Linear values were taken to log2(value + {self.offset:.3g}); {self.n_low:,} values of zero or "
            "less were read as too low to detect."
        )


@dataclass(frozen=True)
class UnitVariance(Step):
    def summary(self) -> str:
        return "Each gene was scaled to unit variance, so effects are in SD units, not log fold changes."
