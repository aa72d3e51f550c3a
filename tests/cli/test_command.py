"""The command, against the library that it calls."""

import inspect
import io
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import mixrank
from mixrank.cli import main
from mixrank.cli.arguments import build_parser, in_shell_terms
from mixrank.core.options import InputOptions

SHEET = "rank m.tsv --samples s.csv"
TWO_GROUPS = f"{SHEET} --group group --reference control"
GROUPS = {"group": "group", "reference": "control"}


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = mixrank.simulate(n_genes=600, n_per_group=4, seed=0)
    study.matrix.to_csv("m.tsv", sep="\t")
    samples = {"group": list(study.group), "batch": list("xyxyxyxy"), "age": [3, 1, 4, 1, 5, 9, 2, 6]}
    pd.DataFrame(samples, study.matrix.columns).to_csv("s.csv")
    return study


@pytest.fixture
def run(capsys):
    def run(line):
        status = main(shlex.split(line))
        return status, *capsys.readouterr()

    return run


def assert_same(text, ranking):
    table = pd.read_csv(io.StringIO(text), sep="\t", index_col=0, dtype={"set_aside": str})
    table = table.fillna({"set_aside": ""})
    assert_frame_equal(table, ranking.table, check_dtype=False, check_names=False)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (
            "--group group --reference control --direction UP --by tpp -k 7",
            GROUPS | {"direction": "up", "by": "tpp", "k": 7},
        ),
        (
            "--group group --reference control --covariates batch,age",
            GROUPS | {"covariates": ["batch", "age"]},
        ),
        (
            "--group group --reference control --prior noma --proportions 9 2 2",
            GROUPS | {"prior": "noma", "proportions": (9, 2, 2)},
        ),
        ("--design '~ batch + group' --contrast group case control", GROUPS | {"covariates": "batch"}),
        ("--design '~ group' --contrast 0 -1", GROUPS),
        ("--design '~ 0 + group' --contrast '(4 * case - control * 4) / 4'", GROUPS),
        (
            "--group group --reference control --no-normalize --no-sample-weights --by svalue",
            GROUPS | {"normalize": False, "sample_weights": False, "by": "svalue"},
        ),
        ("--design '~ age' --coef age --scale log", {"design": "~ age", "coef": "age"}),
    ],
)
def test_options_reach_the_library(run, words, options):
    status, out, err = run(f"{SHEET} {words}")
    assert status == 0, err
    assert_same(out, mixrank.rank("m.tsv", samples="s.csv", **options))
    assert "600 genes" in err


def test_every_option_of_rank_has_a_flag():
    names = {*inspect.signature(mixrank.rank_many).parameters, *InputOptions.__annotations__} - {
        "data",
        "options",
    }
    assert [name for name in names if "`" in in_shell_terms(f"`{name}`", build_parser()[1])] == []


def test_labels_without_a_sheet(run, study):
    out = run(f"rank m.tsv --group {','.join(study.group)} --reference control")[1]
    assert_same(out, mixrank.rank(study.matrix, study.group, reference="control"))


def test_named_columns(run):
    frame = pd.DataFrame({"b1": np.linspace(-4, 4, 50), "s1": 1.0}).rename(index="g{}".format)
    frame.to_csv("r.csv")
    assert_same(
        run("rank r.csv --estimate b1 --se s1 --df 5")[1], mixrank.rank(frame, estimate="b1", se="s1", df=5)
    )


@pytest.mark.filterwarnings("ignore")
def test_single_cells(run):
    counts = np.random.default_rng(0).poisson(20, (60, 100))
    cells = pd.DataFrame({"state": np.repeat(["a", "b"], 30), "donor": np.repeat(list("uvwxyz"), 10)})
    adata = anndata.AnnData(np.log1p(counts), cells, layers={"counts": counts})
    adata.var_names = "g" + adata.var_names
    adata.write_h5ad("c.h5ad")
    out = run("rank c.h5ad --group state --reference a --sample donor --layer counts")[1]
    assert_same(out, mixrank.rank(adata, "state", reference="a", sample="donor", layer="counts"))


def test_files_are_written_and_a_saved_prior_is_used(run):
    status, out, err = run(f"{TWO_GROUPS} -o a.tsv -o a.rnk --save-prior p.json --report r.html")
    assert (status, out) == (0, ""), err
    assert len(Path("a.rnk").read_text().splitlines()) == 600
    assert "<html" in Path("r.html").read_text()
    ranking = mixrank.rank("m.tsv", samples="s.csv", prior=mixrank.MixturePrior.load("p.json"), **GROUPS)
    assert_same(Path("a.tsv").read_text(), ranking)
    assert_same(run(f"{TWO_GROUPS} --prior p.json")[1], ranking)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rank nothing.tsv", "no file nothing.tsv"),
        ("rank .", "directory"),
        ("rank m.tsv", "pass --group and --reference"),
        (f"{SHEET} --group group --reference wt", "'control'"),
        (f"{TWO_GROUPS} -k 0", "--k must"),
        (f"{TWO_GROUPS} --prior ashr", "--prior must"),
        (f"{TWO_GROUPS} --prior s.csv", "s.csv"),
        (f"{TWO_GROUPS} -o ./m.tsv", "it is an input"),
        (f"{TWO_GROUPS} -o out.tsv --save-prior s.csv", "it is an input"),
        (f"{TWO_GROUPS} -o out.tsv --report out.tsv", "two outputs"),
        (f"{SHEET} --design '~ 0 + group' --contrast 'case * control'", "no weighted sum"),
        (f"{TWO_GROUPS} -o out.tsv --plan 1", "--plan must"),
        ("rank-many m.tsv -o out.rnk", "one comparison"),
        ("rank-many m.tsv m.tsv", "Two studies"),
        ("rank-many a=m.tsv b=s.csv -o s.csv", "it is an input"),
        ("rank nothing.tsv -o out.doc", "Cannot tell a format"),
        ("rank nothing.tsv --report no/r.html", "no folder"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(run, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = run(line)
    assert (status, out) == (2, "")
    assert err.startswith("mixrank: error: ")
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ('Pass `scale="log"` or `scale=`.', "Pass --scale log or --scale."),
        ("`contrast=('group', 'a b', 'c')`", '--contrast group "a b" c'),
        ('`design="~ a + b"`, `use_raw=True`', '--design "~ a + b", --use-raw'),
        ("`normalize=False`, `joint=True`, `sizes`", "--no-normalize, --joint, --plan"),
        ("`lfcShrink`", "`lfcShrink`"),
    ],
)
def test_messages_name_the_commands_options(python, shell):
    assert in_shell_terms(python, build_parser()[1]) == shell


@pytest.mark.filterwarnings("default")
def test_warnings_go_to_standard_error(run, study):
    study.matrix.reindex([*study.matrix.index, "empty"]).to_csv("m.tsv", sep="\t")
    status, out, err = run(TWO_GROUPS)
    assert (status, len(out.splitlines())) == (0, 602)
    assert err.startswith("mixrank: warning: ")
    assert err.count("Set aside") == 1


def test_demo(run):
    status, out, _ = run("demo")
    assert status == 0
    assert "BCR/ABL" in out
    assert "12,625" in out


def test_a_closed_pipe_is_quiet():
    command = [sys.executable, "-m", "mixrank", *TWO_GROUPS.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_stream_that_the_shell_closed():
    def run(ending):
        line = f"{shlex.quote(sys.executable)} -m mixrank {TWO_GROUPS} {ending}"
        return subprocess.run(line, shell=True, capture_output=True, text=True, check=False)

    assert "Standard output is closed" in run(">&-").stderr
    assert run("-o a.tsv >&-").returncode == 0
    assert run("2>&-").stdout == Path("a.tsv").read_text()


@pytest.mark.parametrize(
    ("line", "needless"),
    [
        ("--version", "numpy pandas"),
        ("rank --help", "numpy pandas"),
        (f"{TWO_GROUPS} -o a.tsv", "formulaic scipy.stats scipy.optimize anndata matplotlib xlsxwriter"),
    ],
)
def test_nothing_needless_is_imported(line, needless):
    command = [sys.executable, "-X", "importtime", "-m", "mixrank", *line.split()]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {row.rpartition("|")[2].strip() for row in report.splitlines()}
    assert "mixrank.cli" in imported
    assert imported.isdisjoint(needless.split())


def test_a_plan_follows_the_summary(run):
    status, _, err = run(f"{TWO_GROUPS} --plan 6,12")
    plan = mixrank.rank("m.tsv", samples="s.csv", **GROUPS).plan([6, 12])
    assert status == 0
    assert err.splitlines()[-1].split() == ["12", *(str(round(value)) for value in plan.loc[12])]


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("--group group --reference control --within batch", GROUPS | {"within": "batch"}),
        (
            "--design '~ 0 + group + age' --no-joint --contrasts 'up = case - control' age",
            {"design": "~ 0 + group + age", "joint": False}
            | {"contrasts": {"up": {"case": 1, "control": -1}, "age": "age"}},
        ),
        (
            "--design '~ 0 + group + age' --no-joint --contrasts c.csv",
            {"design": "~ 0 + group + age", "joint": False}
            | {"contrasts": {"up": {"case": 1, "control": -1}, "age": "age"}},
        ),
    ],
)
def test_many_comparisons_reach_the_library(run, words, options):
    Path("c.csv").write_text(",up,age\ngroupcase,1,0\ngroupcontrol,-1,0\nage,0,1\n")
    status, out, err = run(f"rank-many m.tsv --samples s.csv {words}")
    assert status == 0, err
    expected = mixrank.rank_many("m.tsv", samples="s.csv", **options).table
    table = pd.read_csv(io.StringIO(out), sep="\t")
    assert list(table["comparison"]) == list(expected["comparison"])
    np.testing.assert_allclose(table["pm"], expected["pm"])


def test_files_are_separate_studies(run):
    for seed, name in enumerate("ab"):
        effects = pd.DataFrame({"effect": np.random.default_rng(seed).normal(0, 2, 99), "se": 1.0})
        effects.rename(index="g{}".format).to_csv(f"{name}.csv")
    status, _, err = run("rank-many a.csv second=b.csv -o all.tsv")
    assert status == 0, err
    assert list(pd.read_csv("all.tsv", sep="\t")["comparison"].unique()) == ["a", "second"]
    assert run("rank-many a.csv b.csv -o all.xlsx --shared s.tsv --specific b b.tsv")[0] == 0
    rankings = mixrank.rank_many({"a": "a.csv", "b": "b.csv"})
    for path, answer in [("s.tsv", rankings.shared()), ("b.tsv", rankings.specific("b"))]:
        assert list(pd.read_csv(path, sep="\t", index_col=0).index) == list(answer.index)
    assert "`mixrank rank-many` and --within comparison" in run("rank all.tsv")[2]
    assert run("rank-many all.tsv --within comparison")[0] == 0


@pytest.mark.parametrize(("output", "unbuffered"), [("-", "1"), ("-", ""), ("a.xlsx", "")])
def test_a_full_disk_is_an_error(output, unbuffered):
    limit = "from resource import *; setrlimit(RLIMIT_FSIZE, (20_000, 20_000)); import mixrank.__main__"
    with Path("stdout").open("wb") as stdout:
        done = subprocess.run(
            [sys.executable, "-B", "-c", limit, *TWO_GROUPS.split(), "-o", output],
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        )
    assert done.returncode == 2
    assert done.stderr.startswith("mixrank: error: ")
    assert done.stderr.count("\n") == 1
    assert sorted(path.name for path in Path().iterdir()) == ["m.tsv", "s.csv", "stdout"]


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_kills_the_reading_and_unwinds_the_writing(run, monkeypatch, name):
    number, rank = getattr(signal, name), mixrank.rank
    before = signal.signal(number, signal.SIG_DFL)

    def reading(*args, **options):
        assert signal.getsignal(number) == signal.SIG_DFL
        return rank(*args, **options)

    def writing(*_):
        assert callable(signal.getsignal(number))
        signal.raise_signal(number)

    monkeypatch.setattr(mixrank, "rank", reading)
    monkeypatch.setattr("mixrank.results.export.write_text", writing)
    with pytest.raises(SystemExit, match=str(128 + number)):
        run(f"{TWO_GROUPS} -o a.tsv")
    signal.signal(number, before)
    assert sorted(path.name for path in Path().iterdir()) == ["m.tsv", "s.csv"]
