"""A `Ranking` as the parts of an R DataFrame (see `ranking.R`), and back."""

from __future__ import annotations

import json
from typing import Any

from mixrank.core.column_names import COLUMNS, SCORES
from mixrank.core.errors import InputError
from mixrank.readers.r.wire import scalar
from mixrank.results.ranking import Ranking

FORMAT_VERSION = 2


def ranking_parts(ranking: Ranking) -> dict[str, Any]:
    """The table, its columns' descriptions, and the metadata."""
    frame, info = ranking.to_state()
    return {
        "table": ranking.table,
        "descriptions": [COLUMNS.get(name, "annotation from the input") for name in ranking.table],
        "metadata": {
            **{name: info[name] for name in ("prior", "comparison", "direction", "by", "k")},
            "summary": str(ranking),
            "state": {
                "format_version": FORMAT_VERSION,
                "inputs": frame.drop(columns=list(SCORES)).reset_index(drop=True),
                "info": json.dumps(info),
            },
        },
    }


def ranking_from_state(state: dict[str, Any]) -> Ranking:
    """Rebuild a ranking from the `state` in its metadata, to which R has added the table."""
    if scalar(state["format_version"]) > FORMAT_VERSION:
        raise InputError("A later version of mixrank made this ranking. Update mixrank.")
    table = state["table"]
    frame = table[list(SCORES)].assign(
        **{name: values.to_numpy() for name, values in state["inputs"].items()}
    )
    annotations = table.drop(columns=list(COLUMNS), errors="ignore")
    return Ranking.from_state(frame, json.loads(scalar(state["info"])), annotations)
