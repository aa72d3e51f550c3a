"""Against limma and qvalue. references/make.R wrote their outputs; qvalue.json has their versions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mixrank

FOLDER = Path(__file__).parent / "references"
LIMMA = pd.read_csv(FOLDER / "limma_trend.csv")
GROUP = ["a"] * 4 + ["b"] * 4


def test_moderation_matches_ebayes_with_a_trend():
    ranking = mixrank.rank(LIMMA.iloc[:, :8], GROUP, reference="a", normalize=False, sample_weights=False)
    np.testing.assert_allclose(ranking.table["se"], LIMMA["se"], rtol=1e-7)
    np.testing.assert_allclose(ranking.fit.data.plain.df, LIMMA["df"], rtol=1e-7)
    np.testing.assert_allclose(ranking.table["pvalue"], LIMMA["p"], rtol=1e-6)


def test_pi0_matches_qvalue():
    prior = mixrank.rank(LIMMA.iloc[:, :8], GROUP, reference="a", prior="noma").prior
    assert prior.weights[0] == pytest.approx(json.loads((FOLDER / "qvalue.json").read_text())["pi0"])
