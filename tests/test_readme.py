"""The README's examples, run as they stand."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import mixrank

ROOT = Path(__file__).parents[1]


def example(language, containing, page="README.md"):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)
    (block,) = (block for block in blocks if containing in block)
    return block


def test_python(capsys):
    exec(example("python", "leukemia"), {})
    assert "BCR/ABL vs NEG" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore")
def test_scanpy():
    plt.switch_backend("agg")
    exec(example("python", "scanpy"), names := {})
    plt.close("all")
    assert "CD79A" in mixrank.get.top_genes(names["pbmc"])["CD19+ B"]


def test_shell(tmp_path):
    study = mixrank.simulate(300, 4, seed=0)
    np.exp2(study.matrix).round().astype(int).to_csv(tmp_path / "counts.tsv", sep="\t")
    study.group.rename("condition").to_csv(tmp_path / "samples.tsv", sep="\t")
    subprocess.run(
        [sys.executable, "-m", *shlex.split(example("sh", "mixrank rank"))], cwd=tmp_path, check=True
    )
    assert len(pd.read_excel(tmp_path / "ranked.xlsx")) == 300
    assert "case vs control" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.r
def test_r(tmp_path):
    subprocess.run(["R", "CMD", "INSTALL", "--no-docs", "-l", tmp_path, ROOT / "r_bridge"], check=True)
    script = example("r", "mixRank") + example("r", "data(ALL", page="docs/r.md")
    (tmp_path / "example.R").write_text(script)
    settings = {"R_LIBS": str(tmp_path), "RETICULATE_PYTHON": sys.executable}
    output = subprocess.check_output(
        ["Rscript", tmp_path / "example.R"], env=os.environ | settings, text=True
    )
    assert output.count("DataFrame with 30 rows") == 2
    assert "37 against 42" in output
