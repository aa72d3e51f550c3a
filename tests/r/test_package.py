"""The R package as users install it. Its own tests are in r_bridge/tests."""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import mixrank

ROOT = Path(__file__).parents[2]


def run(*command, cwd=None, **environment):
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    ignore = shutil.ignore_patterns("__pycache__", "build")
    for name in ("mixrank", "r_bridge"):
        shutil.copytree(ROOT / name, folder / name, ignore=ignore)
    shutil.copy(ROOT / "pyproject.toml", folder)
    return folder


def install(source, folder):
    run("R", "CMD", "INSTALL", "--no-docs", "--no-byte-compile", "--no-test-load", "-l", folder, source)
    return folder


@pytest.fixture(scope="module")
def library(clone, tmp_path_factory):
    return install(clone / "r_bridge", tmp_path_factory.mktemp("library"))


def rscript(library, code, python=sys.executable):
    return run("Rscript", "-e", code, cwd=library, R_LIBS=str(library), RETICULATE_PYTHON=str(python))


def test_the_versions_agree():
    assert f"\nVersion: {mixrank.__version__}\n" in (ROOT / "r_bridge/DESCRIPTION").read_text()


@pytest.mark.r
def test_all_gives_one_table_from_r_from_rpy2_and_from_the_matrix(library, r, frame):
    study = r("b_cell")
    r("saveRDS")(study, str(library / "study.rds"))
    core = rscript(
        library,
        'result <- mixrank::mixRank(readRDS("study.rds"), "mol.biol", reference = "NEG");'
        'write.csv(format(as.data.frame(result), digits = 17), "table.csv");'
        'cat(reticulate::import("mixrank")$`__file__`)',
    )
    assert Path(core).resolve().is_relative_to(library.resolve())

    labels = list(r("as.character(b_cell$mol.biol)"))
    expected = mixrank.rank(frame("exprs(b_cell)"), labels, reference="NEG").table
    assert_frame_equal(mixrank.rank(study, "mol.biol", reference="NEG").table, expected, rtol=1e-9)
    numbers = expected.select_dtypes("number")
    assert_frame_equal(pd.read_csv(library / "table.csv", index_col=0)[list(numbers)], numbers, rtol=1e-6)


@pytest.mark.r
@pytest.mark.parametrize("bootstrapped", [False, True])
def test_a_tarball_carries_the_core_or_else_uses_the_installed_one(clone, tmp_path, bootstrapped):
    if bootstrapped:
        run("Rscript", "bootstrap.R", cwd=clone / "r_bridge")
    run("R", "CMD", "build", "--no-build-vignettes", clone / "r_bridge", cwd=tmp_path)
    shutil.rmtree(clone / "r_bridge/inst", ignore_errors=True)
    (tarball,) = tmp_path.glob("*.tar.gz")
    (tmp_path / "library").mkdir()
    core = rscript(
        install(tarball, tmp_path / "library"),
        'result <- mixrank::mixRank(data.frame(b = rnorm(99), s = 1), estimate = "b", se = "s");'
        'stopifnot(nrow(result) == 99); cat(reticulate::import("mixrank")$`__file__`)',
    )
    assert Path(core).resolve().is_relative_to(tmp_path.resolve()) == bootstrapped


def test_the_package_holds_no_symbolic_link():
    assert not [path for path in (ROOT / "r_bridge").rglob("*") if path.is_symlink()]


@pytest.mark.r
@pytest.mark.parametrize("has_python", [False, True])
def test_without_python_or_its_packages_the_error_says_what_to_install(library, tmp_path, has_python):
    if has_python:
        venv.create(tmp_path, symlinks=True)
    code = (
        "tryCatch(mixrank::mixRank(diag(4), 1:4), mixrankPythonError = function(e) cat(conditionMessage(e)))"
    )
    message = rscript(library, code, python=tmp_path / "bin/python")
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert "pip install " + " ".join(f'"{need}"' for need in needs) + "\n" in message
    assert "RETICULATE_PYTHON" in message


def test_without_rpy2_the_error_says_what_to_install(tmp_path):
    (tmp_path / "fit.rds").touch()
    code = "import sys; sys.modules['rpy2'] = None; from mixrank.cli import main; sys.exit(main())"
    done = subprocess.run(
        [sys.executable, "-c", code, "rank", tmp_path / "fit.rds"], capture_output=True, text=True
    )
    assert done.returncode != 0
    assert "need R and rpy2" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.r
def test_text_survives_the_c_locale(library, monkeypatch):
    (library / "names.txt").write_text("témoin\nβ\n", encoding="utf-8")
    monkeypatch.setenv("LC_ALL", "C")
    rscript(
        library,
        'text <- readLines("names.txt"); x <- matrix(rnorm(400), 50, dimnames = list(rep(text, 25), NULL));'
        "result <- mixrank::mixRank(x, rep(text, 4), reference = text[1]);"
        "stopifnot(identical(rownames(result), rownames(x)));"
        'mixrank::mixReport(result, paste0(text[1], ".html"))',
    )
    assert "β vs témoin" in (library / "témoin.html").read_text(encoding="utf-8")
