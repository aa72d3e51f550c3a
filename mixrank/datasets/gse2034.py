"""The breast cancer study of Wang et al. (2005), GEO series GSE2034, as Noma et al. (2010) analyse it."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError
from mixrank.core.study import Study

MATRIX = "GSE2034_series_matrix.txt.gz"
OUTCOMES = "GSE2034_outcomes.txt"
URLS = {
    MATRIX: f"https://ftp.ncbi.nlm.nih.gov/geo/series/GSE2nnn/GSE2034/matrix/{MATRIX}",
    # The series matrix records only bone relapse. The paper's outcome is in this separate table.
    OUTCOMES: "https://www.ncbi.nlm.nih.gov/geo/query/acc.cgi"
    "?mode=raw&is_datatable=true&acc=GSE2034&id=40089&db=GeoDb_blob26",
}
OUTCOME_COLUMNS = {
    "GEO asscession number": "sample",  # GEO's spelling
    "time to relapse or last follow-up (months)": "months",
    "relapse (1=True)": "relapse",
    "ER Status": "er",
}
FIVE_YEARS = 60

Content = TypeVar("Content")


def breast_cancer(folder: str | os.PathLike[str] | None = None, *, download: bool = True) -> Study:
    """Load the oestrogen-receptor-positive patients of GSE2034 (Wang et al. 2005).

    Prognosis is "poor" after a relapse within 60 months (66 patients) and "good" after 60 months or more
    without one (138). The 5 patients whose follow-up ended earlier are left out.

    Parameters
    ----------
    folder
        Where ``GSE2034_series_matrix.txt.gz`` and GEO's table of patients, saved as
        ``GSE2034_outcomes.txt``, are kept. By default the folder named by the environment variable
        ``MIXRANK_DATA``, or else the user's cache.
    download
        Whether to fetch a missing file from GEO into `folder`. If False, it is a `FileNotFoundError`.

    Returns
    -------
    Study
        Log2 intensities, probes x patients, with the sample columns ``group``, ``months`` and ``relapse``.
        Rank it with ``mixrank.rank(study, "group", reference="good")``.
    """
    import pooch

    home = Path(folder or os.environ.get("MIXRANK_DATA") or pooch.os_cache("mixrank")).expanduser()
    patients = _prognosis(_obtain(home / OUTCOMES, _read_outcomes, download))
    intensities = _obtain(home / MATRIX, _read_matrix, download)
    if absent := list(patients.index.difference(intensities.columns)):
        raise InputError(
            f"{MATRIX} lacks {len(absent)} of the patients in {OUTCOMES}, such as {absent[0]}. "
            f"Remove both files from {home} to download them again."
        )
    patients = patients.loc[intensities.columns.intersection(patients.index, sort=False)]
    intensities = intensities[patients.index]
    return Study(np.log2(intensities.where(intensities > 0)), samples=patients, scale="log")


def _prognosis(outcomes: pd.DataFrame) -> pd.DataFrame:
    """The patients whose state at five years is known, in the groups of the paper's section 5."""
    positive = outcomes[outcomes["er"] == "ER+"]
    known = positive[(positive["months"] >= FIVE_YEARS) | (positive["relapse"] == 1)]
    group = np.where(known["months"] >= FIVE_YEARS, "good", "poor")
    return known.assign(group=pd.Categorical(group, ["good", "poor"]))[["group", "months", "relapse"]]


def _obtain(path: Path, read: Callable[[Path], Content], download: bool) -> Content:
    if path.exists():
        return read(path)
    remedy = f"Save {URLS[path.name]} as {path}."
    if not download:
        raise FileNotFoundError(f"{path.name} is not at hand. {remedy}")

    import pooch

    path.parent.mkdir(parents=True, exist_ok=True)
    # GEO publishes no checksums, so a download is kept only once it has been read: an error page that
    # comes with status 200 must not stay in the cache.
    with TemporaryDirectory(dir=path.parent) as scratch:
        try:
            fresh = Path(pooch.retrieve(URLS[path.name], known_hash=None, fname=path.name, path=scratch))
            content = read(fresh)
        except (OSError, InputError) as error:
            raise OSError(f"Could not download {path.name}: {error}\n{remedy}") from error
        fresh.replace(path)
    return content


def _read_matrix(path: Path) -> pd.DataFrame:
    from mixrank.readers.files.load import load

    series = load(path)
    if not isinstance(series, Study):
        raise InputError(f"{path.name} is not a GEO series matrix.")
    return series.values


def _read_outcomes(path: Path) -> pd.DataFrame:
    try:
        table = pd.read_csv(path, sep="\t", comment="#", usecols=list(OUTCOME_COLUMNS), index_col=False)
        table = table.rename(columns=OUTCOME_COLUMNS).dropna(how="all")
        return table.astype({"months": float, "relapse": int}).set_index("sample")
    except ValueError as error:
        raise InputError(f"{path.name} is not GEO's tab-separated table of patients ({error}).") from error
