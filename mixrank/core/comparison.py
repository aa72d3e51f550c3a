"""`Comparison`: what a set of effects compares."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

from mixrank.core.steps import Step


@dataclass(frozen=True)
class Comparison:
    """What was compared, and how. Effects are always `case` minus `reference`."""

    label: str = ""
    """The comparison in a few words, such as "treated vs control" or "slope of age"."""
    source: str = "estimates and standard errors"
    """The kind of input, such as "counts" or "a DESeq2 table"."""
    units: str = ""
    """The units of an effect, such as "log2 fold change"; empty if unknown."""
    case: str | None = None
    reference: str | None = None
    variable: str | None = None
    """For a slope, the variable for one unit of which the effects are given."""
    stratum: str | None = None
    """The level of `within` in which the comparison was made."""
    against_rest: bool = False
    """Whether the reference is all other groups, so that raised genes are markers."""
    n_case: int | None = None
    n_reference: int | None = None
    n_replicates: int | None = None
    replicates: Literal["samples", "cells"] | None = None
    design: str | None = None
    moderated: bool = False
    """Whether the standard errors are known to be moderated already."""
    steps: tuple[Step, ...] = ()
    """What was done to the input, in order."""

    def after(self, *steps: Step) -> Comparison:
        """The same comparison, with these steps ahead of its own."""
        return replace(self, steps=(*steps, *self.steps))

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "steps": [step.to_dict() for step in self.steps]}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Comparison:
        steps = tuple(map(Step.from_dict, values["steps"]))
        return cls(**{**values, "steps": steps})
