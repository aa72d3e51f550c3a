"""From an rpy2 object to `Effects`."""

from __future__ import annotations

from typing import Any

from mixrank.core.effects import Effects
from mixrank.readers.r import session
from mixrank.readers.r.extracted import extracted_effects


def r_effects(data: Any, **options: Any) -> Effects:
    """Read any supported R object. Options may be Python values or R objects, such as a formula."""
    others = {name: value for name, value in options.items() if not session.is_r_object(value)}
    # R needs `layer` and `sample` to choose the assay.
    for_r = {name: options[name] for name in options if name not in others or name in ("layer", "sample")}
    return extracted_effects(session.fetch("extract_input", data, for_r), others)
