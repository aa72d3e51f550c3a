"""An rpy2 object as the data and the options that the other readers take."""

from __future__ import annotations

from typing import Any

from mixrank.readers.r import session
from mixrank.readers.r.extracted import r_options, translate

_FOR_R = ("layer", "sample", "coef")


def from_r(data: Any, options: dict[str, Any], *, many: bool = False) -> tuple[Any, dict[str, Any]]:
    """Translate any supported R object. Options may be Python values or R objects, such as a formula."""
    # R needs `layer` and `sample` to choose the assay, and knows more names for a coefficient.
    for_r = {name: value for name, value in options.items() if session.is_r_object(value) or name in _FOR_R}
    others = {name: value for name, value in options.items() if name not in for_r}
    extracted = session.fetch("extract_input", data, for_r)
    return translate(extracted["data"], r_options(extracted), others, many=many)
