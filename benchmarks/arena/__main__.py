"""Score mixrank's defaults beside its peers on real studies. benchmarks/README.md explains the scores."""

from __future__ import annotations

import argparse
import sys
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import mixrank
from benchmarks.arena import deseq2
from benchmarks.arena.scoring import by_scenario, missed, score, score_table, summarise
from benchmarks.arena.sources import SUITES, SUITES_FOLDER, Scenario, scenarios, source
from benchmarks.arena.trials import Trial, trials


def rankings(trial: Trial, store: Path) -> Mapping[str, mixrank.Ranking]:
    """Call mixrank as a user would."""
    if trial.input == "deseq2":
        return {"case": mixrank.rank(deseq2.results(store, trial), k=trial.k)}
    options = {"reference": "ref", "k": trial.k, **trial.options}
    if trial.input == "cells":
        genes = pd.DataFrame(index=trial.matrix.index)
        cells = anndata.AnnData(sparse.csr_matrix(trial.matrix.T.to_numpy("float32")), trial.samples, genes)
        return {"case": mixrank.rank(cells, "group", **options)}
    if trial.truth.shape[1] > 1:
        return mixrank.rank_many(trial.matrix, "group", samples=trial.samples, **options)
    return {"case": mixrank.rank(trial.matrix, "group", samples=trial.samples, case="case", **options)}


def run_mixrank(drawn: Iterable[Trial], store: Path) -> pd.DataFrame:
    """mixrank's mean scores, one row for each scenario. A refusal picks nothing and calls nothing."""
    rows, refusals = [], {}
    for trial in drawn:
        try:
            with warnings.catch_warnings(action="ignore"):
                found = rankings(trial, store)
                scores = [score_table(trial, name, found[name].table) for name in trial.truth]
        except (ValueError, TypeError, AttributeError) as error:
            refusals[trial.scenario] = error
            nothing = np.full(len(trial.truth), np.nan)
            scores = [score(trial, name, nothing, nothing, nothing) for name in trial.truth]
        rows += [{"scenario": trial.scenario, "method": "mixrank", **row} for row in scores]
    for scenario, error in refusals.items():
        print(f"refused, {scenario}: {str(error)[:100]}")
    return pd.DataFrame(rows).groupby(["scenario", "method"]).mean()


def runnable(asked: list[Scenario], data: Path | None, store: Path) -> list[Scenario]:
    """The scenarios that have their inputs. The others are named."""
    found, skipped = [], {}
    for row in asked:
        if source(data, row.study, row.input) is None:
            skipped.setdefault(f"the study {row.study}", []).append(row.name)
        elif row.input == "deseq2" and not deseq2.has(store, row.name):
            skipped.setdefault("DESeq2's tables (see benchmarks/README.md)", []).append(row.name)
        else:
            found.append(row)
    for lack, names in skipped.items():
        print(f"skipped without {lack}: {'; '.join(names)}")
    return found


def judge(suite: Path, data: Path | None, only: str, store: Path) -> list[str] | None:
    """Print a suite's scores, and return the targets missed, or None if not all of it ran."""
    listed = scenarios(suite)
    if not (asked := [row for row in listed if only in row.name]):
        return None
    print(f"\n# {suite.name}\n")
    if not (found := runnable(asked, data, store)):
        return None
    ours = run_mixrank(trials(found, data), store)
    peers = pd.read_csv(suite / "peers.tsv", sep="\t", index_col=[0, 1])
    scores = pd.concat([peers.loc[ours.index.unique("scenario")], ours])
    summary = summarise(scores)
    for table in (by_scenario(scores), summary):
        print(f"\n{table.round(1).to_string(na_rep='-')}", flush=True)
    if found != listed:
        return None
    targets = pd.read_csv(suite.parent / "targets.tsv", sep="\t", index_col=0)[suite.name]
    return missed(summary.loc["mixrank"], targets)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.arena", description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES, help=f"of {', '.join(SUITES)}; all by default")
    parser.add_argument("--data", type=Path, help="a folder of studies; without it, only the bundled one")
    parser.add_argument("--only", default="", help="run the scenarios whose name holds this text")
    parser.add_argument("--folder", type=Path, default=SUITES_FOLDER, help="a folder of other suites")
    parser.add_argument("--deseq2", type=Path, default=deseq2.STORE, help="the file of DESeq2's tables")
    args = parser.parse_args(arguments)
    if args.data and not args.data.is_dir():
        parser.error(f"there is no folder {args.data}")
    if unknown := [name for name in args.suites if not (args.folder / name).is_dir()]:
        parser.error(f"there is no suite {unknown[0]!r} in {args.folder}")
    if not any(args.only in row.name for name in args.suites for row in scenarios(args.folder / name)):
        parser.error(f"no scenario's name holds {args.only!r}")

    verdicts = {name: judge(args.folder / name, args.data, args.only, args.deseq2) for name in args.suites}
    print()
    for name, misses in verdicts.items():
        if misses is None:
            print(f"{name}: not judged, since its targets are for all of its scenarios together")
        else:
            print(f"{name}: missed (target) {'; '.join(misses)}" if misses else f"{name}: all targets met")
    return int(any(verdicts.values()))


if __name__ == "__main__":
    sys.exit(main())
