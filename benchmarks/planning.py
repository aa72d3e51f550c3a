"""Do pilots of 5 a group foretell studies of 15? docs/plan.md explains the check.

`python benchmarks/planning.py [FOLDER ...]` uses the bundled study, or folders that each hold `samples.tsv`,
with a column `group`, and `matrix.tsv.gz` or `counts.tsv.gz`. Each of the two groups needs over 15 samples.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import mixrank

PILOT, PLANNED, K = 5, 15, 100
N_PILOTS, N_LARGER = 6, 12
Groups = list[pd.DataFrame]


def studies(folders: list[Path]) -> Iterator[tuple[str, Groups, bool]]:
    """Name, each group's values of the genes that were mostly measured, and whether they are counts."""
    if not folders:
        study = mixrank.datasets.leukemia()
        yield "leukemia", [study.values[own.index] for _, own in study.samples.groupby("group")], False
    for folder in folders:
        counts = (folder / "counts.tsv.gz").exists()
        values = pd.read_csv(folder / f"{'counts' if counts else 'matrix'}.tsv.gz", sep="\t", index_col=0)
        values = values[(values >= 5).mean(axis=1) > 0.25 if counts else values.notna().mean(axis=1) > 0.8]
        samples = pd.read_csv(folder / "samples.tsv", sep="\t", index_col=0)
        yield folder.name, [values[own.index] for _, own in samples.groupby("group")], counts


def rank(groups: Groups) -> mixrank.Ranking:
    labels = np.repeat(["a", "b"], [group.shape[1] for group in groups])
    return mixrank.rank(pd.concat(groups, axis=1), labels, reference="a", k=K)


def with_known_effects(groups: Groups, truth: pd.Series, n: int, rng: np.random.Generator) -> Groups:
    """`n` real samples of each group, moved so that the groups differ by `truth`."""
    drawn = []
    for group, centre in zip(groups, (0, truth), strict=True):
        noise = group.sub(group.mean(axis=1), axis=0).fillna(0).sample(n, axis=1, random_state=rng)
        # The mean of a draw without replacement varies less than that of new samples would.
        widening = noise.mean(axis=1) * ((1 - n / group.shape[1]) ** -0.5 - 1)
        drawn.append(noise.add(widening + groups[0].mean(axis=1) + centre, axis=0))
    return drawn


def score(draw: Callable[[int], Groups], truth: pd.Series) -> dict[str, float]:
    """Every pilot's plan against every larger study."""
    best = truth.abs().nlargest(K).index
    larger = [rank(draw(PLANNED)) for _ in range(N_LARGER)]
    plans = pd.concat([rank(draw(PILOT)).plan([PLANNED]) for _ in range(N_PILOTS)])
    found = {
        "hits": np.array([ranking.top(K).index.isin(best).sum() for ranking in larger]),
        "confident": np.array([len(ranking.confident()) for ranking in larger]),
    }
    scores = {"error": (plans["hits"] - found["hits"].mean()).abs().mean()}
    for name, counts in found.items():
        low, high = (plans[[f"{name}_{end}"]].to_numpy() for end in ("low", "high"))
        scores |= {name: plans[name].mean(), f"{name} found": counts.mean()}
        scores[f"{name} covered"] = 100 * np.mean((low <= counts) & (counts <= high))
    return scores | {"range of hits": (plans["hits_high"] - plans["hits_low"]).mean()}


def check(groups: Groups, counts: bool) -> dict[str, dict[str, float]]:
    rng, whole = np.random.default_rng(0), rank(groups).table.fillna({"pm": 0})
    logs = [np.log2((group + 0.5) / group.sum() * 1e6) for group in groups] if counts else groups
    return {
        "known effects": score(lambda n: with_known_effects(logs, whole["pm"], n, rng), whole["pm"]),
        "as measured": score(
            lambda n: [g.sample(n, axis=1, random_state=rng) for g in groups], whole["effect"]
        ),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", mixrank.SetAsideWarning)
    rows = {
        (kind, name): scores
        for name, groups, counts in studies(list(map(Path, sys.argv[1:])))
        for kind, scores in check(groups, counts).items()
    }
    table = pd.DataFrame(rows).T.sort_index()
    print(table.round().to_string(), table.groupby(level=0).mean().round(1).to_string(), sep="\n\n")
