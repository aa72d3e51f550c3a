"""`Study`: a matrix with what is known about its samples and genes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Flags, Floats
from mixrank.core.options import Scale
from mixrank.core.steps import Step


@dataclass(frozen=True, eq=False)
class Study:
    """What a container or a file holds, before any comparison is chosen."""

    values: pd.DataFrame
    """Genes x samples."""
    samples: pd.DataFrame | None = None
    """One row for each column of `values`, in the same order."""
    annotations: pd.DataFrame | None = None
    """One row for each row of `values`, in the same order."""
    scale: Scale | None = None
    """The scale of `values`, where the container states it."""
    weights: Floats | None = None
    """Precision weights, genes x samples, as in a voom EList."""
    library_sizes: Floats | None = None
    """Normalised library sizes of counts, where the container already has them."""
    notes: tuple[str, ...] = ()
    """Remarks for the summary."""
    offsets: Floats | None = None
    """Genes x samples, for counts: the natural log of what each count is relative to, library size included,
    as edgeR's `offset` is. They replace `library_sizes` and all normalisation. A constant for each gene
    makes no difference."""
    block: str | None = None
    """The column of `samples` that names the subjects, where the reader knows it."""
    set_aside: Any = None
    """For each gene, why it must not be used, such as "flagged as a decoy"; empty for a usable gene."""
    source: str | None = None
    """What to call the values, such as "pseudobulk counts of adata.X", if their scale does not say it."""
    units: str | None = None
    """The units of an effect, where the reader knows more than the scale tells."""
    steps: tuple[Step, ...] = ()
    """What the reader did."""
    lengths: Floats | None = None
    """Genes x samples, for counts: each gene's length in each sample relative to its usual one, as from
    tximport. Unlike `offsets`, they leave the libraries to be normalised."""


def keep_samples(study: Study, kept: Flags) -> Study:
    if kept.all():
        return study

    def subset(values: Any) -> Any:
        return None if values is None else np.asarray(values)[..., kept]

    return replace(
        study,
        values=study.values.loc[:, kept],
        samples=None if study.samples is None else study.samples[kept],
        weights=subset(study.weights),
        library_sizes=subset(study.library_sizes),
        offsets=subset(study.offsets),
        lengths=subset(study.lengths),
    )
