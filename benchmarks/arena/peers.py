"""Run the peers again. `write` puts a suite's trials in a folder for peers.R, `score` freezes the results
in the suite's peers.tsv, and `deseq2` makes the input of the suite `tables`.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.arena import deseq2
from benchmarks.arena.scoring import score
from benchmarks.arena.sources import SUITES_FOLDER, scenarios
from benchmarks.arena.trials import Trial, trials


def scanpy_peers(trial: Trial, stem: Path) -> None:
    import scanpy as sc

    cells = sc.AnnData(trial.matrix.T.astype("float32"), trial.samples.astype("category"))
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    for method in ("t-test", "wilcoxon"):
        sc.tl.rank_genes_groups(cells, "group", groups=["case"], reference="ref", method=method)
        found = sc.get.rank_genes_groups_df(cells, "case").set_index("names").loc[cells.var_names]
        columns = [-found.scores.abs(), np.sign(found.scores) * found.logfoldchanges.abs(), found.pvals_adj]
        pd.concat(columns, axis=1).to_csv(f"{stem}.scanpy {method}.out", index=False)


def write(drawn: Iterable[Trial], scratch: Path) -> None:
    scratch.mkdir(parents=True)  # results left from other trials would be scored against these
    for number, trial in enumerate(drawn):
        stem = trial.write(scratch, number)
        if trial.input == "cells":
            scanpy_peers(trial, stem)


def freeze(drawn: Iterable[Trial], scratch: Path, file: Path) -> None:
    """Replace the rows of `file` for which `scratch` holds results, and keep the others."""
    rows = []
    for number, trial in enumerate(drawn):
        for out in scratch.glob(f"{number:03}.{'DESeq2' if trial.input == 'deseq2' else ''}*.out"):
            parts = np.split(pd.read_csv(out).to_numpy(float), trial.truth.shape[1])
            labels = {"scenario": trial.scenario, "method": out.name.split(".")[1]}
            for name, part in zip(sorted(trial.truth), parts, strict=True):  # as peers.R stacks them
                rows.append(labels | score(trial, name, *part.T))
    if not rows:
        raise SystemExit(f"{scratch} holds no results. Run peers.R on it first.")
    by = pd.DataFrame(rows).groupby(["scenario", "method"])
    scores = by.mean().round(2).assign(rankings=by.size())
    if file.exists():
        frozen = pd.read_csv(file, sep="\t", index_col=[0, 1])
        scores = pd.concat([frozen.drop(scores.index, errors="ignore"), scores]).sort_index()
    scores.to_csv(file, sep="\t")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.arena.peers", description=__doc__)
    parser.add_argument("step", choices=["write", "score", "deseq2"])
    parser.add_argument("suite", nargs="?", default="tables")
    parser.add_argument("--data", type=Path, help="a folder of studies")
    parser.add_argument("--folder", type=Path, default=SUITES_FOLDER, help="a folder of other suites")
    parser.add_argument("--scratch", type=Path, help="the folder for peers.R; build/SUITE by default")
    parser.add_argument("--deseq2", type=Path, default=deseq2.STORE, help="the file of DESeq2's tables")
    args = parser.parse_args(arguments)
    suite, scratch = args.folder / args.suite, args.scratch or Path("build", args.suite)
    if next(trials(scenarios(suite), args.data), None) is None:
        parser.error(f"none of the studies of {args.suite!r} was found; name their folder with --data")
    if args.step == "write" and scratch.exists():
        parser.error(f"{scratch} exists; remove it, or name another with --scratch")

    drawn = trials(scenarios(suite), args.data)
    if args.step == "write":
        write(drawn, scratch)
    elif args.step == "score":
        freeze(drawn, scratch, suite / "peers.tsv")
    else:
        deseq2.make(drawn, args.deseq2)


if __name__ == "__main__":
    main()
