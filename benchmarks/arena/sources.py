"""The real studies, and the scenarios that draw on them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mixrank
from benchmarks.arena import counts

SUITES_FOLDER = Path(__file__).with_name("suites")
SUITES = ("logs", "counts", "tables", "rough", "cells", "joint")
BUNDLED = ("leukemia", "logs")

# The frozen scores hold only for the same draws, and this generator's stream never changes.
Random = np.random.RandomState
Drawn = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, dict[str, Any]]
"""The matrix, samples, truth and options of a trial."""


@dataclass(frozen=True)
class Scenario:
    """A row of a suite's scenarios.tsv."""

    study: str
    input: str
    kind: str
    twist: str
    n: int  # samples in a group
    k: int  # the length of the list that is scored
    genes: int  # how many to keep, or 0 for all
    repeats: int

    @property
    def name(self) -> str:
        return f"{self.study} {self.kind} n={self.n} {self.twist}".strip()


@dataclass(frozen=True)
class Source:
    """A real study."""

    folder: Path | None
    matrix: pd.DataFrame
    samples: pd.DataFrame
    counted: bool

    def classes(self, column: str = "group") -> list[np.ndarray]:
        """The column numbers of each class, in label order."""
        labels = self.samples[column]
        return [np.flatnonzero(labels == name) for name in sorted(labels.dropna().unique())]

    def difference(self, ref: np.ndarray, case: np.ndarray) -> np.ndarray:
        if self.counted:
            return counts.log_ratio(self.matrix.to_numpy(), ref, case)
        return (self.matrix.iloc[:, case].mean(axis=1) - self.matrix.iloc[:, ref].mean(axis=1)).to_numpy()

    def spread(self, columns: np.ndarray) -> np.ndarray:
        part = self.matrix.iloc[:, columns]
        return counts.spread(part) if self.counted else part.std(axis=1).fillna(0).to_numpy()

    def changed(self, part: pd.DataFrame, log2_change: np.ndarray, rng: Random) -> pd.DataFrame:
        return counts.thin(part, log2_change, rng) if self.counted else part + log2_change


def scenarios(suite: Path) -> list[Scenario]:
    rows = pd.read_csv(suite / "scenarios.tsv", sep="\t", keep_default_na=False)
    return [Scenario(**row) for row in rows.to_dict("records")]


@cache
def source(data: Path | None, study: str, input: str) -> Source | None:
    """The study from the folder `data`, or else the bundled one, or else None."""
    file = data and data / study / ("matrix.tsv.gz" if input == "logs" else "counts.tsv.gz")
    if file and file.exists():
        samples = pd.read_csv(file.with_name("samples.tsv"), sep="\t")
        return Source(file.parent, pd.read_csv(file, sep="\t", index_col=0), samples, input != "logs")
    if (study, input) == BUNDLED:
        bundled = mixrank.datasets.leukemia()
        return Source(None, bundled.values, bundled.samples[["group"]].reset_index(), counted=False)
    return None


def planted_effects(
    kind: str, sd: np.ndarray, rng: Random, share: float = 0.1, up: float = 0.35
) -> np.ndarray:
    """Effects in a share of the genes, whose size ignores each gene's SD or follows it."""
    m = len(sd)
    differential = rng.rand(m) < share
    size = np.where(rng.rand(m) < up, 1, -1) * rng.gamma(2.0, 0.5, m)
    scale = {"planted-fixed": np.median(sd), "planted-scaled": sd, "no-effect": 0.0}[kind]
    return 1.2 * differential * size * scale
