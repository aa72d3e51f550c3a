"""The library's messages in the words of the R package."""

from __future__ import annotations

import re

_CALLS = {
    "rank": "mixRank()",
    "rank_many": "mixRankMany()",
    "rankings[name]": "rankings[[name]]",
    "rankings[name].save": "mixSave(rankings[[name]], file)",
}
_CONSTANTS = {"True": "TRUE", "False": "FALSE", "None": "NULL"}


def in_r_terms(message: str) -> str:
    """Rewrite the calls and arguments that a message marks, such as `normalize=False`."""

    def rewritten(marked: re.Match[str]) -> str:
        name, equals, value = marked[1].partition("=")
        return (
            f"`{name} = {_CONSTANTS.get(value, value)}`" if value else f"`{_CALLS.get(name, name)}{equals}`"
        )

    message = message.replace("must be True or False", "must be TRUE or FALSE")
    return re.sub(r"`([\w.\[\]]+(=[^`]*)?)`", rewritten, message)
