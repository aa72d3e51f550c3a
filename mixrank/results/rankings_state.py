"""Several rankings as arrays and plain values: the form that an AnnData and R both store."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError
from mixrank.results.ranking import Ranking

FORMAT_VERSION = 1


def split(rankings: Mapping[str, Ranking]) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Each column of the rankings' states becomes one array, with a column for each distinct value of it."""
    distinct: dict[str, dict[bytes, int]] = {}
    entries = []
    for ranking in rankings.values():
        frame, info = ranking.to_state(scores=False)
        places, constants = {}, {}
        for name in frame:
            values = frame[name].to_numpy(np.float32)
            known = values if name == "input_set_aside" else values[ranking.fit.data.usable]
            if name.endswith(("_df", "_coverage")) and (known == known[0]).all():
                constants[name] = repr(float(known[0]))  # JSON has no infinity.
            else:
                seen = distinct.setdefault(name, {})
                places[name] = seen.setdefault(values.tobytes(), len(seen))
        entries.append({"ranking": info, "places": places, "constants": constants})
    arrays = {
        name: np.column_stack([np.frombuffer(values, np.float32) for values in seen])
        for name, seen in distinct.items()
    }
    return arrays, {"format_version": FORMAT_VERSION, "names": list(rankings), "comparisons": entries}


class StoredRankings(Mapping[str, Ranking]):
    """The reverse of `split`. A comparison is rebuilt when it is first asked for."""

    def __init__(
        self,
        arrays: Mapping[str, Any],
        info: dict[str, Any],
        genes: pd.Index,
        annotations: pd.DataFrame | None,
    ) -> None:
        if (version := info["format_version"]) > FORMAT_VERSION:
            raise InputError(f"These rankings have format {version}, from a later mixrank. Upgrade mixrank.")
        self._arrays, self._genes, self._annotations = arrays, genes, annotations
        self._entries = dict(zip(info["names"], info["comparisons"], strict=True))
        self._built: dict[str, Ranking] = {}

    def __getitem__(self, name: str) -> Ranking:
        if name not in self._built:
            entry = self._entries[name]
            columns = {key: np.asarray(self._arrays[key][:, j]) for key, j in entry["places"].items()}
            columns |= {
                key: np.full(len(self._genes), float(text)) for key, text in entry["constants"].items()
            }
            frame = pd.DataFrame(columns, self._genes)
            self._built[name] = Ranking.from_state(frame, entry["ranking"], self._annotations)
        return self._built[name]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
