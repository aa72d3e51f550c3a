"""The Python sides of speed.py: `python sides.py SIDE ARGUMENT...` prints the best time in seconds.

Each side prepares its input, which is not timed, and returns the call to time. mixrank computes a column only
when it is read, so its sides take an `output`: the whole "table", the three `COLUMNS`, or only the "fit".
"""

from __future__ import annotations

import json
import os
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measure import MISSING, best_time

import mixrank

Call = Callable[[], object]
COLUMNS = ("rank", "pm", "svalue")
MODELS = {
    "groups": {},
    "batch": {"covariates": "batch"},
    "repeated": {"covariates": "time", "block": "subject", "sample_weights": True},
}


def effects(folder: str, output: str, settings: str = "{}") -> Call:
    rank = _rank_effects(folder, **json.loads(settings))
    return lambda: _computed(rank(), output)


def matrix(folder: str, output: str, model: str = "groups") -> Call:
    values, samples = _study(folder)
    rank = partial(mixrank.rank, values, "group", samples=samples, reference="control", **MODELS[model])
    return lambda: _computed(rank(), output)


def comparisons(folder: str, output: str) -> Call:
    estimate, se = (pd.read_csv(Path(folder, f"{name}.tsv"), sep="\t") for name in ("estimate", "se"))
    return lambda: _computed(
        mixrank.rank_many({name: mixrank.Effects(estimate[name], se[name]) for name in se}), output
    )


def perturbations(folder: str, output: str) -> Call:
    with np.load(Path(folder, "perturbations.npz")) as stored:
        logs, group = stored["logs"], stored["group"]
    return lambda: _computed(mixrank.rank_many(logs, group, reference="control"), output)


def cells(folder: str, output: str, settings: str = "{}", backed: str | None = None) -> Call:
    import anndata

    adata = anndata.read_h5ad(Path(folder, "cells.h5ad"), backed=backed)

    def run() -> None:
        mixrank.tl.rank_genes(adata, "cell_type", **json.loads(settings))
        if output == "table":
            mixrank.get.ranking(adata)
        elif output == "columns":
            _computed(mixrank.get.rankings(adata), output)

    return run


def rpy2(folder: str) -> Call:
    import rpy2  # noqa: F401

    eset = mixrank.r.read_rds(Path(folder, "eset.rds"))
    return lambda: mixrank.rank(eset, "group", reference="control").table


def pylimma(folder: str) -> Call:
    from pylimma import e_bayes, lm_fit, top_table

    values, samples = _study(folder)
    design = _design(samples, "group")
    # Without limma's trend=True, with which pylimma 0.2 takes 11 GB for 22,283 genes.
    return lambda: top_table(e_bayes(lm_fit(values, design)), coef=1, number=len(values))


def edgepython(folder: str) -> Call:
    import edgepython as ep

    counts, samples = _study(folder)
    design = _design(samples, "batch", "group")

    def run(counts: np.ndarray) -> None:
        kept = ep.calc_norm_factors(ep.make_dgelist(counts[ep.filter_by_expr(counts, design)]))
        ep.top_tags(ep.glm_ql_ftest(ep.glm_ql_fit(kept, design), coef=design.shape[1] - 1), n=len(counts))

    run(counts.to_numpy()[:500])  # Its first call compiles code.
    return partial(run, counts.to_numpy())


def pydeseq2(folder: str) -> Call:
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    counts, samples = _study(folder)

    def run() -> None:
        data = DeseqDataSet(counts=counts.T, metadata=samples, design="~ batch + group", quiet=True)
        data.deseq2()
        results = DeseqStats(data, contrast=["group", "control", "case"], quiet=True)
        results.summary()
        results.lfc_shrink("group[T.control]")

    return run


def scanpy(folder: str) -> Call:
    import scanpy

    adata = scanpy.read_h5ad(Path(folder, "cells.h5ad"))
    run = partial(scanpy.tl.rank_genes_groups, groupby="cell_type", method="t-test")
    run(adata[:5000, :500].copy())  # Its first call compiles code.
    return partial(run, adata)


def illico(folder: str) -> Call:
    import anndata
    from illico import asymptotic_wilcoxon

    adata = anndata.read_h5ad(Path(folder, "cells.h5ad"))
    settings = {"is_log1p": True, "group_keys": "cell_type", "reference": "control"}
    run = partial(asymptotic_wilcoxon, **settings, n_threads=os.cpu_count())
    run(adata[:, :300].copy())  # Its first call compiles code.
    return partial(run, adata)


def write(folder: str, suffix: str) -> Call:
    return partial(_ranked(folder).save, Path(folder, f"ranked.{suffix}"))


def read(folder: str, suffix: str) -> Call:
    return partial(mixrank.estimate_effects, Path(folder, f"ranked.{suffix}"), estimate="effect", se="se")


def plot(folder: str, name: str) -> Call:
    from matplotlib import pyplot

    ranking = _ranked(folder)

    def draw() -> None:
        getattr(mixrank.pl, name)(ranking)
        pyplot.savefig(Path(folder, "plot.png"))
        pyplot.close()

    return draw


def report(folder: str) -> Call:
    from mixrank.report import write_report

    return partial(write_report, _ranked(folder), Path(folder, "report.html"))


def _computed(result: mixrank.Ranking | mixrank.Rankings, output: str) -> object:
    if output == "table":
        return result.table
    each = result.values() if isinstance(result, mixrank.Rankings) else [result]
    return [ranking.columns[name] for ranking in each for name in COLUMNS]


def _rank_effects(folder: str, **settings: str) -> Callable[[], mixrank.Ranking]:
    table = pd.read_csv(Path(folder, "effects.tsv"), sep="\t")
    return lambda: mixrank.rank(mixrank.Effects(table["estimate"], table["se"]), **settings)


def _ranked(folder: str) -> mixrank.Ranking:
    """A ranking whose table is already computed."""
    ranking = _rank_effects(folder)()
    _computed(ranking, "table")
    return ranking


def _design(samples: pd.DataFrame, *columns: str) -> np.ndarray:
    indicators = pd.get_dummies(samples[list(columns)], drop_first=True, dtype=float)
    return np.column_stack([np.ones(len(samples)), indicators])


def _study(folder: str) -> list[pd.DataFrame]:
    return [pd.read_csv(Path(folder, f"{name}.tsv"), sep="\t", index_col=0) for name in ("matrix", "samples")]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    try:
        call = globals()[sys.argv[1]](*sys.argv[2:])
    except ModuleNotFoundError as error:
        if error.name != sys.argv[1]:  # A peer's side bears its package's name.
            raise
        sys.exit(MISSING)
    print(f"\nseconds {best_time(call)}")
