"""The arguments that say how to read an input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, TypedDict

Scale: TypeAlias = Literal["log", "counts", "linear"]


class InputOptions(TypedDict, total=False):
    """Keyword arguments of `rank` and `estimate_effects`. Each reader takes those that apply to it."""

    # Matrices, and objects that hold one
    reference: Any
    case: Any
    samples: Any
    design: Any
    contrast: Any
    coef: str | int | None
    covariates: str | Sequence[str] | None
    block: Any
    scale: Scale | None
    normalize: bool | None
    sample_weights: bool | None
    columns: str | None
    # AnnData and Bioconductor containers
    layer: str | None
    use_raw: bool | None
    sample: str | None
    replicates: Literal["cells", "samples"] | None
    min_cells: int | None
    batch: str | None
    gene_symbols: str | None
    # Result tables
    estimate: str | None
    se: str | None
    df: str | float | None
    # Workbooks
    sheet: str | int | None
