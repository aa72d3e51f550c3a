"""Real studies to try mixrank on."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from mixrank.core.study import Study
from mixrank.datasets.gse2034 import breast_cancer

__all__ = ["breast_cancer", "leukemia"]


def leukemia() -> Study:
    """B-cell acute lymphoblastic leukemia: 37 patients with the BCR/ABL fusion, and 42 with none (NEG).

    The data are those of Chiaretti et al. (2004), Blood 103(7), from Bioconductor's ALL package
    (Artistic-2.0). They are part of mixrank, so nothing is downloaded.

    Returns
    -------
    Study
        `values` holds log2 intensities of 12,625 Affymetrix HG-U95Av2 probes x 79 patients. `samples` has
        the columns group, age and sex; three ages and one sex are missing.

    Examples
    --------
    >>> study = mixrank.datasets.leukemia()
    >>> ranking = mixrank.rank(study, "group", reference="NEG")
    """
    folder = Path(__file__).with_name("chiaretti2004")
    samples = pd.read_csv(folder / "samples.tsv", sep="\t", index_col="sample")
    probes = pd.Index((folder / "probes.txt").read_text(encoding="ascii").split(), name="probe")
    thousandths = np.fromfile(folder / "values.int16", dtype="<i2").reshape(len(samples), len(probes))
    return Study(pd.DataFrame(thousandths.T / 1000, probes, samples.index, copy=False), samples, scale="log")
