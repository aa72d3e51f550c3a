"""Time each case beside its peers, on inputs from a fresh seed, and print the tables of docs/speed.md.

ASHR_RSCRIPT may name another R, which has ashr and mashr.
"""

from __future__ import annotations

import argparse
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

# This process imports little, because a child's peak memory counts from its parent's.
from measure import FOLDER, Figure, Outcome, from_the_shell, in_python, in_r

GENES = 22_283
ASHR_RSCRIPT = os.environ.get("ASHR_RSCRIPT", "Rscript")
HEADS = {
    "Beside the peers": ("case", "whole table", "three columns", "peer", "its figures", "speed ratios"),
    "At scale, and across the bridge": ("case", "computed", "mixrank", "against", "time, as a multiple"),
    "Everything else": ("step", "mixrank"),
}
PEERS, SCALE, REST = HEADS
OUTPUTS = {"table": "whole table", "columns": "three columns", "fit": "fit only"}


@dataclass
class Run:
    """The inputs' folder, and the rows measured so far."""

    folder: Path
    seed: int
    shrink: int
    rows: dict[str, list[tuple[object, ...]]] = field(default_factory=lambda: {title: [] for title in HEADS})

    def size(self, full: int) -> int:
        return full // self.shrink

    def make(self, kind: str, *arguments: object) -> None:
        command = [sys.executable, FOLDER / "inputs.py", kind, self.folder, self.seed, *arguments]
        subprocess.run(list(map(str, command)), check=True)

    def python(self, side: str, *arguments: object) -> Outcome:
        return in_python(side, self.folder, *arguments)

    def both(self, side: str, *arguments: object) -> list[Outcome]:
        """mixrank's figures for the whole table, and for three columns."""
        return [self.python(side, output, *arguments) for output in ("table", "columns")]

    def add(self, title: str, *row: object) -> None:
        self.rows[title].append(row)
        print(_line(row), file=sys.stderr)

    def beside(self, case: str, ours: list[Outcome], name: str, peer: Outcome) -> None:
        ratios = ", ".join(filter(None, (_ratio(peer, one) for one in ours)))
        self.add(PEERS, case, *[*ours, ""][:2], name, peer, ratios)

    def alone(self, case: str, output: str, ours: Outcome, name: str = "", base: Outcome = "missing") -> None:
        self.add(SCALE, case, OUTPUTS[output], ours, name and f"{name}: {base}", _ratio(ours, base))

    def tables(self) -> str:
        return "\n\n".join(
            "\n".join([f"## {title}\n", _line(HEADS[title]), "|---" * len(rows[0]) + "|", *map(_line, rows)])
            for title, rows in self.rows.items()
            if rows
        )


def _line(row: tuple[object, ...]) -> str:
    return f"| {' | '.join(map(str, row))} |"


def _ratio(above: Outcome, below: Outcome) -> str:
    known = isinstance(above, Figure) and isinstance(below, Figure)
    return f"{above.seconds / below.seconds:.3g}" if known else ""


def effects(run: Run) -> None:
    for genes in (2000, run.size(GENES), run.size(200_000)):
        run.make("effects", genes)
        ours = run.both("effects")
        peer = in_r("ashr", run.folder / "effects.tsv", rscript=ASHR_RSCRIPT)
        run.beside(f"{genes:,} effects", ours, "ashr", peer)
    for size, kind in ((genes, "precise"), (10 * genes, "ordinary")):
        run.make("effects", size, kind)
        figure = run.python("effects", "table")
        run.alone(f"{size:,} {kind} effects", "table", figure, f"{genes:,} ordinary", ours[0])


def matrix(run: Run) -> None:
    genes = run.size(GENES)
    for samples, kind in ((6, "logs"), (204, "missing"), (204, "logs")):
        run.make("study", genes, samples, kind)
        case = f"{genes:,} x {samples} matrix" + (", a fifth missing" if kind == "missing" else "")
        ours = run.both("matrix")
        run.beside(case, ours, "limma", in_r("limma", run.folder))
        run.beside(case, ours, "pylimma", run.python("pylimma"))

    folder = run.folder
    files = folder / "matrix.tsv", "--samples", folder / "samples.tsv", "-o", folder / "ranked.tsv"
    command = sys.executable, "-m", "mixrank", "rank", "--group", "group", "--reference", "control"
    script = from_the_shell("Rscript", FOLDER / "sides.R", "limma_files", folder)
    shell = [from_the_shell(*command, *files)]
    run.beside("The command on that matrix, file to file, with start-up", shell, "Rscript with limma", script)
    run.alone(f"{case} through `mixRank()` in R", "table", in_r("mixrank", folder), "Python", ours[0])
    saved = in_r("save_eset", folder)
    through = run.python("rpy2") if isinstance(saved, Figure) else saved
    run.alone(f"{case} through rpy2", "table", through, "Python", ours[0])


def counts(run: Run) -> None:
    run.make("study", genes := run.size(20_000), 12, "counts")
    case, ours = f"{genes:,} x 12 counts with a batch", run.both("matrix", "batch")
    run.beside(case, ours, "limma-voom", in_r("voom", run.folder))
    run.beside(case, ours, "edgepython", run.python("edgepython"))
    run.beside(case, ours, "PyDESeq2", run.python("pydeseq2"))
    run.make("study", genes := run.size(60_000), 100, "counts")
    case, ours = f"{genes:,} x 100 counts with a batch", run.both("matrix", "batch")
    run.beside(case, ours, "limma-voom", in_r("voom", run.folder))
    run.beside(case, ours, "edgepython", run.python("edgepython"))
    run.make("study", genes, 500, "counts")
    figure = run.python("matrix", "table", "batch")
    run.alone(f"{genes:,} x 500 counts with a batch", "table", figure, "100 samples", ours[0])


def repeated(run: Run) -> None:
    run.make("repeated", genes := run.size(18_000), 30)
    case, ours = f"{genes:,} x 60 counts, repeated and weighted", run.both("matrix", "repeated")
    run.beside(case, ours, "voomLmFit", in_r("voom_lm_fit", run.folder))


def many(run: Run) -> None:
    run.make("comparisons", genes := run.size(20_000), 10)
    case, ours = f"{genes:,} genes x 10 comparisons", run.both("comparisons")
    run.beside(case, ours, "mashr", in_r("mashr", run.folder, rscript=ASHR_RSCRIPT))


def cells(run: Run) -> None:
    genes = run.size(20_000)
    for size in (10_000, 100_000):
        run.make("clusters", size, genes)
        case = f"{size:,} cells x {genes:,} genes, 20 groups"
        run.beside(case, run.both("cells"), "scanpy's t-test", run.python("scanpy"))


def screen(run: Run) -> None:
    run.make("screen", guides := run.size(500), genes := run.size(8000))
    case, peer = f"{guides} perturbations x 100 cells x {genes:,} genes", run.python("illico")
    run.beside(case, run.both("cells", json.dumps({"reference": "control"})), "illico", peer)
    figure = run.python("cells", "fit", json.dumps({"reference": "control"}))
    run.alone(case, "fit", figure, "illico", peer)


def perturbations(run: Run) -> None:
    genes, figures = run.size(8000), []
    for guides in (few := run.size(200), 10 * few):
        run.make("perturbations", genes, guides)
        figures.append(run.python("perturbations", "columns"))
    case = f"{genes:,} genes x {guides:,} perturbations"
    run.alone(case, "columns", figures[1], f"{few} perturbations", figures[0])


def atlas(run: Run) -> None:
    run.make("atlas", size := run.size(1_000_000), genes := run.size(20_000))
    case = f"{size:,} cells x {genes:,} genes, 20 groups, from an h5ad file"
    run.alone(case, "table", run.python("cells", "table", "{}", "r"))


def rest(run: Run) -> None:
    """What has no peer."""
    run.make("effects", genes := run.size(GENES))
    settings = [("direction", "up"), ("prior", "noma"), ("prior", "normal")]
    formats = ("tsv", "csv.gz", "parquet", "xlsx")
    plots = ("top_genes", "volcano", "shrinkage", "prior", "fit_check", "rpm_comparison")
    jobs = [
        (f'`{name}="{value}"`', "effects", "table", json.dumps({name: value})) for name, value in settings
    ]
    jobs += [(f"Write {suffix}", "write", suffix) for suffix in (*formats, "rnk")]
    jobs += [(f"Read {suffix}", "read", suffix) for suffix in formats]
    jobs += [(f"`pl.{name}`, saved as png", "plot", name) for name in plots]
    for name, *side in [*jobs, ("The report", "report")]:
        run.add(REST, f"{name}, {genes:,} genes", run.python(*side))


def main() -> int:
    usual = (effects, matrix, counts, repeated, many, cells, screen, perturbations)
    cases = {case.__name__: case for case in (*usual, atlas, rest)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(cases)}; all but the last two by default")
    parser.add_argument("--small", action="store_true", help="a twentieth of the genes, to try the cases")
    parser.add_argument("--seed", type=int, default=secrets.randbits(32))
    args = parser.parse_args()
    if unknown := set(args.cases) - set(cases):
        parser.error(f"there is no case {unknown.pop()!r}; the cases are {', '.join(cases)}")
    os.environ["RETICULATE_PYTHON"] = sys.executable
    os.environ["R_LIBS"] = os.pathsep.join(
        [str(FOLDER.parent / "r_bridge/build/library"), os.environ.get("R_LIBS", "")]
    )
    with tempfile.TemporaryDirectory() as scratch:
        run = Run(Path(scratch), args.seed, 20 if args.small else 1)
        for case in [cases[name] for name in args.cases] or usual:
            start = time.perf_counter()
            case(run)
            print(f"{case.__name__} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    print(f"\nSeed {args.seed}, {os.cpu_count()} cores\n\n{run.tables()}")
    return int(any("failed" in row for rows in run.rows.values() for row in rows))


if __name__ == "__main__":
    sys.exit(main())
