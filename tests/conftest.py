import os
import shutil
import subprocess
from functools import cache
from importlib.util import find_spec

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=15, deadline=None, database=None)
settings.load_profile("quick")


@cache
def has_r():
    if not (shutil.which("Rscript") and find_spec("rpy2")):
        return False
    look = 'find.package(c("ALL", "DESeq2", "edgeR", "reticulate", "SingleCellExperiment", "tximport"))'
    return subprocess.run(["Rscript", "-e", look], capture_output=True).returncode == 0


def pytest_configure(config):
    config.addinivalue_line("markers", "r: needs R, its Bioconductor packages and rpy2")


def pytest_runtest_setup(item):
    if item.get_closest_marker("r") and not has_r():
        reason = "needs R with the packages that .ci/run lists: install them, then run `make test` again"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)


def pytest_make_parametrize_id(val, argname):
    # Workers must agree on the tests' names, and gzip's bytes hold the time.
    return argname if isinstance(val, bytes) else None
