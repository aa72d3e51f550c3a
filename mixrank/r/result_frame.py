"""A `Ranking` or `Rankings` as the parts of an R object (see `ranking.R`), and back."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats, read_only
from mixrank.core.column_names import COLUMNS, SCORES
from mixrank.core.errors import InputError
from mixrank.r.r_terms import in_r_terms
from mixrank.readers.r.wire import scalar
from mixrank.results.ranking import Ranking
from mixrank.results.rankings import Rankings

FORMAT_VERSION = 2

# The samples' values serve only plots, for which single precision will do.
_STORED_VALUES = "<f4"


def ranking_parts(ranking: Ranking, *, with_values: bool = True) -> dict[str, Any]:
    """The table, its columns' descriptions, and the metadata."""
    if (index := _counted_from_one(ranking.effects.index)) is not None:
        ranking = replace(ranking, effects=replace(ranking.effects, names=index))
    frame, info = ranking.to_state()
    table, annotations = ranking.table, ranking.effects.annotations
    computed = list(table)[0 if annotations is None else annotations.shape[1] :]
    return {
        "table": table,
        "descriptions": [
            COLUMNS[name] if name in computed else "annotation from the input" for name in table
        ],
        "metadata": {
            **{name: info[name] for name in ("prior", "comparison", "direction", "by", "k")},
            "samples": ranking.samples,
            "summary": in_r_terms(str(ranking)),
            "state": {
                "format_version": FORMAT_VERSION,
                "computed": computed,
                "inputs": frame.drop(columns=list(SCORES)).reset_index(drop=True),
                "info": json.dumps(info),
                "values": _as_bytes(ranking.effects.values) if with_values else None,
            },
        },
    }


def rankings_parts(rankings: Rankings) -> dict[str, Any]:
    """The parts of each ranking, and the metadata of them all."""
    arrays, info = rankings.to_state()
    matrices = [ranking.effects.values for ranking in rankings.values()]
    distinct = {id(values): values for values in matrices if values is not None}
    places = {key: place for place, key in enumerate(distinct, 1)}
    annotations = next(iter(rankings.values())).effects.annotations
    return {
        "rankings": {name: ranking_parts(one, with_values=False) for name, one in rankings.items()},
        "metadata": {
            "joint": rankings.joint,
            "skipped": dict(rankings.skipped),
            "summary": in_r_terms(str(rankings)),
            "state": {
                "format_version": FORMAT_VERSION,
                "genes": pd.DataFrame(index=rankings.genes)
                if annotations is None
                else annotations.set_axis(rankings.genes),
                "arrays": {
                    name: {"dtype": one.dtype.str, "bytes": one.tobytes()} for name, one in arrays.items()
                },
                "info": json.dumps(info),
                "values": list(map(_as_bytes, distinct.values())),
                "places": [places.get(id(values), 0) for values in matrices],
            },
        },
    }


def from_state(state: dict[str, Any]) -> Ranking | Rankings:
    """Rebuild a result from the `state` in its metadata."""
    if scalar(state["format_version"]) > FORMAT_VERSION:
        raise InputError("A later version of mixrank made this ranking. Update mixrank.")
    return (_rankings if "arrays" in state else _ranking)(state, json.loads(scalar(state["info"])))


def _ranking(state: dict[str, Any], info: dict[str, Any]) -> Ranking:
    table = _numbered(state["table"])
    frame = table[list(SCORES)].assign(
        **{name: values.to_numpy() for name, values in state["inputs"].items()}
    )
    # The table of format 1 had only the scores, and its state no values.
    annotations = table.drop(columns=list(state.get("computed", SCORES)))
    return _with_values(Ranking.from_state(frame, info, annotations), state.get("values"))


def _rankings(state: dict[str, Any], info: dict[str, Any]) -> Rankings:
    genes = _numbered(state["genes"])
    arrays = {
        name: np.frombuffer(one["bytes"], scalar(one["dtype"])).reshape(len(genes), -1)
        for name, one in state["arrays"].items()
    }
    rankings = Rankings.from_state(arrays, info, genes.index, genes)
    if not state["places"].any():
        return rankings
    values = [None, *state["values"]]
    each = {
        name: _with_values(rankings[name], values[place])
        for name, place in zip(rankings, state["places"], strict=True)
    }
    return replace(rankings, _rankings=each)


def _as_bytes(values: Floats | None) -> bytes | None:
    return None if values is None else values.astype(_STORED_VALUES).tobytes()


def _with_values(ranking: Ranking, stored: Any) -> Ranking:
    if stored is None:
        return ranking
    values = read_only(np.frombuffer(stored, _STORED_VALUES).reshape(len(ranking.effects), -1))
    return replace(ranking, effects=replace(ranking.effects, values=values))


def _counted_from_one(index: pd.Index) -> pd.Index | None:
    """Genes without names go by their rows, which R counts from 1."""
    return pd.RangeIndex(1, len(index) + 1) if isinstance(index, pd.RangeIndex) else None


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    index = _counted_from_one(table.index)
    return table if index is None else table.set_axis(index)
