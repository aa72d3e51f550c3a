"""An rpy2 object as the data and the options that the other readers take."""

from __future__ import annotations

from typing import Any

from mixrank.readers.r import session
from mixrank.readers.r.extracted import r_options, translate


def from_r(data: Any, options: dict[str, Any], *, many: bool = False) -> tuple[Any, dict[str, Any]]:
    """Translate any supported R object. Options may be Python values or R objects, such as a formula."""
    others = {name: value for name, value in options.items() if not session.is_r_object(value)}
    # R needs `layer` and `sample` to choose the assay.
    for_r = {name: options[name] for name in options if name not in others or name in ("layer", "sample")}
    extracted = session.fetch("extract_input", data, for_r)
    return translate(extracted["data"], r_options(extracted), others, many=many)
