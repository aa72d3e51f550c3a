"""The table of samples: each one's group, weight, and any doubt about it."""

from __future__ import annotations

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats
from mixrank.core.study import Study
from mixrank.design.build import Design
from mixrank.linear.calibration import Calibration
from mixrank.linear.counts import Counts
from mixrank.linear.sample_variances import group_medians

_NOISY = 3.0
"""Times the variance of its group's typical sample, after shrinking."""
_FEW_READS, _FEW_VALUES = 0.1, 0.5
"""Shares of what a typical sample has."""


def sample_table(
    study: Study, design: Design, calibration: Calibration, depths: Floats, *, judge: bool
) -> pd.DataFrame:
    """Without `judge`, as with too few genes to tell, only a shallow sample is flagged."""
    groups, names = design.groups, design.group_names
    flags = np.full(len(groups), "", dtype=object)
    if judge:
        flags[calibration.measured.excess > _NOISY] = "noisy"
        for sample, group in calibration.measured.lookalikes.items():
            flags[sample] = f"looks like {names[group]}"
    typical = np.minimum(group_medians(depths, groups)[groups], np.median(depths))
    least = _FEW_READS if isinstance(calibration.source, Counts) else _FEW_VALUES
    flags[depths < least * typical] = "shallow"

    labels = np.array(names, dtype=object)[groups]
    if len(names) == 1 and study.samples is not None:
        variable = next(iter(design.comparisons.values())).variable
        labels = study.samples.get(variable, pd.Series(labels)).to_numpy()
    return pd.DataFrame(
        {"group": labels, "weight": 1 / calibration.variances, "flag": flags}, study.values.columns
    )
