"""DESeq2's results on the trials of the suite `tables`, made once and kept out of the repository."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.arena.trials import Trial

STORE = Path(__file__).parents[2] / "build" / "deseq2.npz"


def make(trials: Iterable[Trial], store: Path) -> None:
    arrays = {}
    with tempfile.TemporaryDirectory() as scratch:
        stems = {trial.name: trial.write(Path(scratch), number) for number, trial in enumerate(trials)}
        subprocess.run(["Rscript", Path(__file__).with_name("peers.R"), scratch, "deseq2"], check=True)
        for name, stem in stems.items():
            table = pd.read_csv(f"{stem}.deseq2.csv")
            log_mean = np.log2(table["baseMean"].where(table["baseMean"] > 0))
            columns = [log_mean, table["log2FoldChange"], table["lfcSE"], table["pvalue"].notna()]
            arrays[name] = np.array(columns, np.float16)  # the precision at which 0.1's scores were frozen
    store.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(store, **arrays)


def has(store: Path, scenario: str) -> bool:
    if not store.exists():
        return False
    with np.load(store) as arrays:
        return f"{scenario} 0" in arrays


def results(store: Path, trial: Trial) -> pd.DataFrame:
    """The table as DESeq2's `results` gives it."""
    with np.load(store) as arrays:
        log_mean, effect, se, tested = arrays[trial.name].astype(float)
    columns = {
        "baseMean": np.nan_to_num(2**log_mean),
        "log2FoldChange": effect,
        "lfcSE": se,
        "stat": effect / se,
    }
    table = pd.DataFrame(columns, trial.matrix.index)
    table["pvalue"] = np.where(tested, 2 * stats.norm.sf(np.abs(effect / se)), np.nan)
    known = table["pvalue"].notna()
    table.loc[known, "padj"] = stats.false_discovery_control(table["pvalue"][known])
    return table
