"""`Step`, and the works that steps cite."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple

from mixrank.core.errors import InputError


class Work(NamedTuple):
    """A publication. In a sentence it reads as its citation."""

    citation: str
    reference: str

    def __str__(self) -> str:
        return self.citation


@dataclass(frozen=True)
class Step:
    """One thing that was done. Its fields are numbers, text, or tuples of those."""

    tag: ClassVar[str] = ""
    """Its entry in `Ranking.steps`, if it has one."""
    alarming: ClassVar[bool] = False
    """Whether it casts doubt on the result, and so belongs next to the answer."""
    names_samples: ClassVar[bool] = False
    """Whether its words may hold the names of samples."""

    def summary(self) -> str:
        """What the user is told, with any advice; empty for nothing."""
        return ""

    def methods(self) -> str:
        """What a paper's reader is told; empty for nothing."""
        return self.summary()

    def cites(self) -> tuple[Work, ...]:
        """The works that `methods` names."""
        return ()

    def to_dict(self) -> dict[str, Any]:
        return {"step": type(self).__name__, **asdict(self)}

    @staticmethod
    def from_dict(values: dict[str, Any]) -> Step:
        fields = {name: _frozen(value) for name, value in values.items()}
        name = fields.pop("step")
        kinds = {kind.__name__: kind for kind in Step.__subclasses__()}
        if name not in kinds:
            raise InputError(f"This result has a step {name!r}, from a later mixrank. Upgrade mixrank.")
        return kinds[name](**fields)


@dataclass(frozen=True)
class Note(Step):
    """A remark that came as text: from `Study.notes`, or from a result of format 1."""

    names_samples = True
    text: str

    def summary(self) -> str:
        return self.text


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
