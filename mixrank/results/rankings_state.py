"""Several rankings as arrays and plain values: the form that an AnnData and R both store."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats
from mixrank.core.errors import InputError
from mixrank.results.ranking import Ranking

FORMAT_VERSION = 1
PRECISE_UP_TO = 1_000_000
"""Genes x comparisons. Past it, all but the estimates and their errors are kept in 16 bits, not 32."""
_EXACT = ("input_estimate", "input_se", "input_set_aside")
_NO_VALUE = 2**16 - 1


def split(rankings: Mapping[str, Ranking]) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Each column of the rankings' states becomes one array, with a column for each distinct value of it."""
    distinct: dict[str, dict[bytes, int]] = {}
    dtypes, entries = {}, []
    for ranking in rankings.values():
        frame, info = ranking.to_state(scores=False)
        coarse, se = len(frame) * len(rankings) > PRECISE_UP_TO, frame["input_se"].to_numpy()
        entry: dict[str, Any] = {"ranking": info, "places": {}, "constants": {}, "ranges": {}}
        for name, column in frame.items():
            name, values = str(name), column.to_numpy()
            known = values[ranking.fit.data.usable]
            if name.endswith(("_df", "_coverage")) and (known == known[0]).all():
                entry["constants"][name] = repr(float(known[0]))  # JSON has no infinity.
                continue
            values = _scale(name, se)[0](values)
            if coarse and name not in _EXACT:
                values, entry["ranges"][name] = _in_16_bits(values)
            else:
                values = values.astype(np.uint8 if name == "input_set_aside" else np.float32)
            dtypes[name], seen = values.dtype, distinct.setdefault(name, {})
            entry["places"][name] = seen.setdefault(values.tobytes(), len(seen))
        entries.append(entry)
    arrays = {
        name: np.array([np.frombuffer(values, dtype) for values in distinct.pop(name)]).T
        for name, dtype in dtypes.items()
    }
    return arrays, {"format_version": FORMAT_VERSION, "names": list(rankings), "comparisons": entries}


def _scale(name: str, se: Floats) -> tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]:
    """To and from the scale on which a column needs the same precision throughout."""
    if name.startswith(("posterior_null", "posterior_weights")):
        return lambda p: np.arcsinh(np.log(np.maximum(p, 1e-300))), lambda x: np.exp(np.sinh(x))
    if name.startswith(("posterior_means", "adjusted_estimate")):
        return lambda effect: np.arcsinh(effect / se), lambda x: np.sinh(x) * se
    if name.startswith(("posterior_sds", "adjusted_se")):
        return lambda sd: np.log(sd / se), lambda x: np.exp(x) * se
    if name.endswith("_df"):
        return lambda df: np.log(np.minimum(df, 1e9)), np.exp
    return np.asarray, np.asarray


def _in_16_bits(values: Floats) -> tuple[np.ndarray, list[float]]:
    """Even steps from the lowest value to the highest, and the start and the size of the steps."""
    known = np.isfinite(values)
    low, high = (values[known].min(), values[known].max()) if known.any() else (0, 0)
    step = (high - low) / (_NO_VALUE - 1) or 1
    return np.where(known, np.rint((values - low) / step), _NO_VALUE).astype(np.uint16), [
        float(low),
        float(step),
    ]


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
            self._built[name] = Ranking.from_state(self._frame(entry), entry["ranking"], self._annotations)
        return self._built[name]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def _frame(self, entry: dict[str, Any]) -> pd.DataFrame:
        columns = {name: np.asarray(self._arrays[name][:, j], float) for name, j in entry["places"].items()}
        for name, (low, step) in entry["ranges"].items():
            columns[name] = np.where(columns[name] == _NO_VALUE, np.nan, low + step * columns[name])
        columns = {name: _scale(name, columns["input_se"])[1](columns[name]) for name in sorted(columns)}
        shares = [name for name in columns if name.startswith(("posterior_null", "posterior_weights"))]
        total = sum(columns[name] for name in shares)
        columns |= {name: columns[name] / total for name in shares}
        columns |= {name: np.full(len(self._genes), float(text)) for name, text in entry["constants"].items()}
        return pd.DataFrame(columns, self._genes)
