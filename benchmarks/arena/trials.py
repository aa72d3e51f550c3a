"""Seeded small studies from real data, whose true effects are known or independently estimated."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.arena import joint, single_cells, two_groups
from benchmarks.arena.sources import Random, Scenario, source


@dataclass(frozen=True)
class Trial:
    """A small study, and the truth that its rankings are scored against."""

    scenario: str
    repeat: int
    k: int
    input: str  # "logs", "counts", "cells", or "deseq2" for counts of which mixrank sees only DESeq2's table
    matrix: pd.DataFrame  # genes x samples or cells
    samples: pd.DataFrame  # its column "group" holds "ref" for the reference
    truth: pd.DataFrame  # genes x comparisons, case minus ref in log2
    exact: bool  # the truth was planted, not estimated
    options: dict[str, Any] = field(default_factory=dict)  # what else a user would pass

    @property
    def name(self) -> str:
        return f"{self.scenario} {self.repeat}"

    def write(self, folder: Path, number: int) -> Path:
        """Write the files that peers.R reads, and return their common stem."""
        stem = folder / f"{number:03}"
        self.matrix.to_csv(f"{stem}.x", sep="\t", header=False, index=False, na_rep="NA", float_format="%.5f")
        self.samples.assign(input=self.input, scenario=self.scenario).to_csv(
            f"{stem}.s", sep="\t", index=False
        )
        return stem


def trials(scenarios: list[Scenario], data: Path | None) -> Iterator[Trial]:
    """Yield every repeat of the scenarios whose study is at hand."""
    for row in scenarios:
        if (study := source(data, row.study, row.input)) is None:
            continue
        module = single_cells if row.input == "cells" else joint if row.twist in joint.TWISTS else two_groups
        for repeat in range(row.repeats):
            rng = Random(zlib.crc32(f"{row.name} {repeat}".encode()))
            matrix, samples, truth, options = module.draw(study, row, rng)
            keep = np.isfinite(truth.to_numpy()).all(axis=1)
            if row.genes:  # a random part of the genes, to save time
                keep &= rng.permutation(len(keep)) < row.genes
            names = [f"s{i}" for i in range(len(samples))]
            matrix, samples = matrix.set_axis(names, axis=1), samples.set_axis(names)
            exact = row.kind not in ("split", "spiked")
            yield Trial(
                row.name, repeat, row.k, row.input, matrix[keep], samples, truth[keep], exact, options
            )
