"""Values cross between R and Python as nested lists of bytes. `wire.R` is the other half, and says why.

An R vector always arrives as an array, whatever its length; `scalar` unwraps one where one is meant.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError, MixrankWarning

Node: TypeAlias = list[Any]

R_FOLDER = Path(__file__).parent
"""Where the R half is kept, so that the two halves are always of one version."""

NA_INTEGER = -(2**31)
"""R's integer and logical NA."""


def unpack(node: Node) -> Any:
    """Rebuild what R's `pack` took apart."""
    kind, parts = bytes(node[0]).decode(), node[1:]
    match kind:
        case "null":
            return None
        case "python" | "raw":
            return parts[0]
        case "function":
            return lambda *arguments: outcome(parts[0](_pack_list(None, arguments)))
        case "double":
            numbers = np.frombuffer(parts[0], np.float64)
            numbers[np.isnan(numbers)] = np.nan  # R's NA is a signalling NaN, at which numpy warns
            return numbers
        case "integer" | "logical":
            codes = np.frombuffer(parts[0], np.int32)
            values, missing = codes if kind == "integer" else codes != 0, codes == NA_INTEGER
            masked = pd.arrays.IntegerArray if kind == "integer" else pd.arrays.BooleanArray
            return masked(values, missing) if missing.any() else values
        case "character":
            text = np.array(bytes(parts[0]).decode(errors="backslashreplace").split("\0")[:-1], dtype=object)
            text[np.frombuffer(parts[1], np.int32) != 0] = None
            return text
    return _assemble(kind, [unpack(part) for part in parts])


def _assemble(kind: str, parts: list[Any]) -> Any:
    if kind == "named":
        return pd.Series(parts[1], index=parts[0])
    if kind == "list":
        return parts[1:] if parts[0] is None else dict(zip(parts[0], parts[1:], strict=True))
    if kind == "factor":
        codes, levels, ordered = parts
        known = pd.notna(levels)  # addNA() makes NA a level
        recoded = np.r_[-1, np.where(known, known.cumsum() - 1, -1)][
            pd.array(codes).to_numpy(int, na_value=0)
        ]
        return pd.Categorical.from_codes(recoded, levels[known], ordered=scalar(ordered))
    row_names, n_rows, names, columns = parts
    frame = pd.DataFrame(dict(enumerate(columns)), index=pd.RangeIndex(scalar(n_rows)))
    frame.columns = pd.Index([] if names is None else names, dtype=object)
    return frame if row_names is None else frame.set_axis(row_names)


def outcome(node: Node) -> Any:
    """The value of R's `attempt`, with R's warnings and error raised here."""
    result = unpack(node)
    for message in result["warnings"]:
        warnings.warn(message, MixrankWarning, stacklevel=2)
    if "error" in result:
        raise InputError(scalar(result["error"]))
    return result.get("value")


def scalar(vector: Any) -> Any:
    """The one element of an R vector, as a plain Python value; None for NULL."""
    return None if vector is None else vector.tolist()[0]


def plain(value: Any) -> Any:
    """An R argument as a Python caller would write it: one value is a scalar, and a named vector a dict."""
    if isinstance(value, dict | pd.Series):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, np.ndarray | pd.api.extensions.ExtensionArray):
        value = [None if pd.isna(item) else item for item in value.tolist()]
        return plain(value[0] if len(value) == 1 else value)
    if isinstance(value, list):
        return [plain(item) for item in value]
    # In R, 2 is a double.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def pack(value: Any) -> Node:
    """Take a value apart for R's `unpack`. A scalar becomes a vector of length one."""
    if value is None:
        return _node("null")
    if isinstance(value, bytes):
        return _node("raw", value)
    if isinstance(value, pd.DataFrame):
        row_names = None if isinstance(value.index, pd.RangeIndex) else _pack_text(value.index)
        columns = _pack_list(None, [column for _, column in value.items()])
        return _node("frame", row_names or pack(None), pack(len(value)), _pack_text(value.columns), columns)
    if isinstance(value, Mapping):
        return _pack_list(list(value), value.values())
    if isinstance(value, list | tuple) and not all(map(_is_element, value)):
        return _pack_list(None, value)
    return _pack_vector(pd.Series(value))


def _is_element(value: Any) -> bool:
    return pd.api.types.is_scalar(value) and not isinstance(value, bytes)


def _pack_vector(values: pd.Series) -> Node:
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = values.cat.codes.astype("Int32") + 1
        return _node(
            "factor",
            pack(codes.mask(codes == 0)),
            _pack_text(values.cat.categories),
            pack(values.cat.ordered),
        )
    if values.dtype == np.float64:
        return _node("double", values.to_numpy().tobytes())
    kind = pd.api.types.infer_dtype(values)
    if kind == "boolean" or (kind == "integer" and (values.dropna().abs() < -NA_INTEGER).all()):
        codes = values.astype("Int32").to_numpy(np.int32, na_value=NA_INTEGER)
        return _node("logical" if kind == "boolean" else "integer", codes.tobytes())
    if kind in ("floating", "integer", "mixed-integer-float"):
        return _node("double", values.to_numpy(np.float64, na_value=np.nan).tobytes())
    return _pack_text(values)


def _pack_text(values: Any) -> Node:
    items = np.asarray(values, dtype=object)
    texts = [*map(str, items.tolist()), ""]
    joined = "\0".join(texts)
    if joined.count("\0") > len(items):  # R's strings end at a NUL.
        joined = "\0".join(text.replace("\0", "") for text in texts)
    return _node("character", joined.encode(errors="replace"), pd.isna(items).astype(np.int32).tobytes())


def _pack_list(names: list[str] | None, items: Any) -> Node:
    return _node("list", pack(names), *map(pack, items))


def _node(kind: str, *parts: bytes | Node) -> Node:
    # reticulate makes a raw vector of a bytearray, but not of bytes.
    return [bytearray(part) if isinstance(part, bytes) else part for part in (kind.encode(), *parts)]
