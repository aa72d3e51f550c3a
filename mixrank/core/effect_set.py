"""`EffectSet`: several comparisons of the same genes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from mixrank.core.arrays import Floats
from mixrank.core.effects import Effects


@dataclass(frozen=True, eq=False)
class EffectSet(Mapping[str, Effects]):
    """`Effects` by name. All have the same rows; a gene that one comparison lacks is set aside there.

    Contrasts of one linear fit hold the very same `residuals` array, and the same residual variance.
    """

    effects: Mapping[str, Effects]
    correlation: Floats | None = None
    """Comparisons x comparisons: how the design correlates a typical gene's errors, as a common control or
    the same subjects do. None if they are independent."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """The comparisons that could not be made, and why."""

    def __getitem__(self, name: str) -> Effects:
        return self.effects[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.effects)

    def __len__(self) -> int:
        return len(self.effects)
