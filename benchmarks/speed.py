"""Each case beside its peer, on inputs from a fresh seed: `make bench`, or `make bench CASES="matrix cells"`.

ASHR_RSCRIPT may name another R that has ashr. This process stays small, because a child's peak memory
counts from its parent's.
"""

from __future__ import annotations

import json
import os
import secrets
import sys
import tempfile
from pathlib import Path

from measure import FOLDER, Figure, from_the_shell, in_python, in_r

SEED = secrets.randbits(32)
GENES = 22_283


def show(case: str, ours: Figure | None, peer_name: str = "", peer: Figure | None = None) -> None:
    def text(figure: Figure | None) -> str:
        return f"{figure.seconds:.3g} s, {figure.peak_mb:,.0f} MB" if figure else "missing"

    ratio = f"{peer.seconds / ours.seconds:.3g}" if ours and peer else ""
    print(
        f"| {case} | {text(ours)} | {peer_name} | {text(peer) if peer_name else ''} | {ratio} |", flush=True
    )


def effects(folder: Path) -> None:
    rscript = os.environ.get("ASHR_RSCRIPT", "Rscript")
    for n_genes in (2000, GENES, 200_000):
        in_python("make_effects", folder, SEED, n_genes)
        ours = in_python("effects", folder)
        show(f"{n_genes:,} effects", ours, "ashr", in_r("ashr", folder / "effects.tsv", rscript=rscript))
    in_python("make_effects", folder, SEED, 2_000_000)
    tenfold = Figure(10 * ours.seconds, 10 * ours.peak_mb)
    show("2,000,000 effects", in_python("effects", folder), "10 x 200,000", tenfold)


def matrix(folder: Path) -> None:
    for n_samples, kind in ((6, "logs"), (204, "missing"), (204, "logs")):
        in_python("make_study", folder, SEED, GENES, n_samples, kind)
        ours = in_python("matrix", folder)
        note = ", a fifth missing" if kind == "missing" else ""
        show(f"{GENES:,} x {n_samples} matrix{note}", ours, "limma", in_r("limma", folder))

    files = folder / "matrix.tsv", "--samples", folder / "samples.tsv", "-o", folder / "ranked.tsv"
    command = Path(sys.executable).with_name("mixrank"), "rank", "--group", "group", "--reference", "control"
    script = from_the_shell("Rscript", FOLDER / "sides.R", "limma_files", folder)
    show("the command, file to file", from_the_shell(*command, *files), "Rscript with limma", script)
    show("mixRank() in R", in_r("mixrank", folder), "Python", ours)
    show(
        "an ExpressionSet through rpy2",
        in_r("save_eset", folder) and in_python("rpy2", folder),
        "Python",
        ours,
    )


def counts(folder: Path) -> None:
    in_python("make_study", folder, SEED, 60_000, 500, "counts")
    show("60,000 x 500 counts with a batch", in_python("matrix", folder, "batch"))
    in_python("make_study", folder, SEED, 60_000, 100, "counts")
    case, ours = "60,000 x 100 counts with a batch", in_python("matrix", folder, "batch")
    show(case, ours, "limma-voom", in_r("voom", folder))
    show(case, ours, "PyDESeq2 with lfc_shrink", in_python("pydeseq2", folder))


def cells(folder: Path) -> None:
    for n_cells in (10_000, 100_000):
        in_python("make_cells", folder, SEED, n_cells)
        ours, peer = (in_python("markers", folder, tool) for tool in ("mixrank", "scanpy"))
        show(f"{n_cells:,} cells x 20,000 genes, 20 groups", ours, "scanpy's t-test", peer)


def atlas(folder: Path) -> None:
    in_python("make_atlas", folder, SEED)
    show("1,000,000 cells from disk", in_python("markers", folder, "mixrank", "r"))


def rest(folder: Path) -> None:
    """What has no peer."""
    settings = {"direction": ("up", "down"), "prior": ("noma", "normal")}
    formats = ("tsv", "csv.gz", "parquet", "xlsx")
    for n_genes in (GENES, 200_000):
        in_python("make_effects", folder, SEED, n_genes)
        jobs = [
            (f"{name} {value}", "effects", json.dumps({name: value}))
            for name in settings
            for value in settings[name]
        ]
        jobs += [(f"write {suffix}", "write", suffix) for suffix in (*formats, "rnk")]
        jobs += [(f"read {suffix}", "read", suffix) for suffix in formats]
        jobs += [
            (f"pl.{name}", "plot", name)
            for name in ("top_genes", "shrinkage", "prior", "fit_check", "rpm_comparison")
        ]
        for name, side, *arguments in [*jobs, ("report", "report")]:
            show(f"{name}, {n_genes:,} genes", in_python(side, folder, *arguments))


if __name__ == "__main__":
    cases = {case.__name__: case for case in (effects, matrix, counts, cells, atlas, rest)}
    if unknown := set(sys.argv[1:]) - set(cases):
        sys.exit(f"No case {unknown.pop()!r}. The cases are {', '.join(cases)}.")
    os.environ["RETICULATE_PYTHON"] = sys.executable
    os.environ["R_LIBS"] = os.pathsep.join(
        [str(FOLDER.parent / "r_bridge/build/library"), os.environ.get("R_LIBS", "")]
    )
    print(f"Seed {SEED}, {os.cpu_count()} cores\n")
    print("| case | mixrank | peer | its figures | speed ratio |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or cases:
        with tempfile.TemporaryDirectory() as scratch:
            cases[name](Path(scratch))
