"""What a column of text cells means: numbers, labels or nothing."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

NO_LABEL = ["", "NA", "N/A", "#N/A", "NaN", "<NA>"]
NO_NUMBER = [*NO_LABEL, "na", "n/a", "nan", "-", ".", "#NUM!", "#DIV/0!"]
# In a sample sheet these can mean something: "null" is a genotype, and "None" a dose.
NO_MEASUREMENT = [*NO_NUMBER, "null", "NULL", "None", "Filtered"]


def _number(decimal: str, thousands: str) -> str:
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{thousands} '][0-9]{{3}})+)"
    return f"[-+]?(({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?|[iI]nf)"


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
"""The pattern of a number, by its decimal mark."""


def interpret(column: pa.ChunkedArray, decimal: str, no_number: list[str] = NO_NUMBER) -> pa.ChunkedArray:
    """Numbers if every cell is one or is missing, and otherwise the text with its gaps marked."""
    text = pc.utf8_trim_whitespace(column)
    numbers = _as_numbers(_without(text, no_number), decimal)
    if numbers is not None:
        return numbers
    if decimal == ",":
        # So that an error about text among numbers quotes the stray cell, and not one with a decimal comma.
        pointed = pc.replace_substring_regex(text, r"^([-+]?[0-9]+),([0-9]+([eE][-+]?[0-9]+)?)$", r"\1.\2")
        if pc.mean(pc.not_equal(pointed, text)).as_py() > 0.5:
            text = pointed
    return _without(text, NO_LABEL)


def _as_numbers(text: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray | None:
    # NFKC turns no-break spaces and full-width digits into plain ones.
    text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\N{MINUS SIGN}", "-")
    all_numbers = pc.all(pc.match_substring_regex(text, f"^{NUMBER[decimal]}$"), min_count=0).as_py()
    if not all_numbers or pc.any(pc.match_substring_regex(text, "^0[0-9]+$")).as_py():  # 001 is a name
        return None
    text = pc.replace_substring(pc.replace_substring_regex(text, f"[^-+0-9eEiInf{decimal}]", ""), ",", ".")
    whole = pc.all(pc.match_substring_regex(text, "^-?[0-9]{1,18}$")).as_py()
    return text.cast(pa.int64() if whole else pa.float64())


def _without(text: pa.ChunkedArray, missing: list[str]) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(text, pa.array(missing)), None, text)
