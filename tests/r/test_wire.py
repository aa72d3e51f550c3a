import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.r


@pytest.fixture
def session():
    from mixrank.readers.r import session

    return session


@pytest.mark.parametrize(
    "code",
    [
        "c(1L, NA, -2147483647L)",
        "c(TRUE, NA, FALSE)",
        "c(pi, NA, Inf, -1e-310)",
        r'c("NA", NA, "", "\u00e9\u57fa\U0001f9ec", "a\nb")',
        'strrep("x", 20000)',
        'factor(c("b", NA, "a"), c("b", "unused", "a"))',
        'ordered(c("low", "high"), c("low", "high"))',
        "1L",
        '"one"',
        "numeric()",
        "character()",
        "NULL",
        'list(a = 1.5, b = list(c = "d"))',
        'data.frame(a = c(NA, 1L), a = c("x", NA), row.names = c("p", "q"), check.names = FALSE)',
        'data.frame(flag = NA, text = "one")',
    ],
)
def test_values_return_unchanged(r, session, code):
    value = r(f"list({code})")
    assert r("identical")(
        session.call("identity", session.fetch("identity", r(f"list(x = {code})"))), r("setNames")(value, "x")
    )[0]


def test_na_of_every_type_is_missing(r, session):
    frame = session.fetch(
        "identity", r('data.frame(i = c(7L, NA), l = c(FALSE, NA), s = c("NA", NA), f = addNA(c("a", NA)))')
    )
    assert frame.iloc[0].tolist() == [7, False, "NA", "a"]
    assert frame.iloc[1].isna().all()


def test_latin1_text_is_recoded(r, session):
    assert session.fetch("identity", r(r'iconv("\u00e9", "UTF-8", "latin1")')).tolist() == ["é"]


def test_a_nul_cannot_cut_text_short(session):
    assert list(session.call("identity", ["a\0b", "c"])) == ["ab", "c"]


def test_integers_too_large_for_r_become_doubles(session):
    assert list(session.call("identity", pd.Series([2**40, -(2**31)]))) == [2.0**40, -(2.0**31)]


def test_an_active_converter_changes_nothing(r, session):
    from rpy2.robjects import default_converter, pandas2ri

    ages = r("ALL$age")
    with (default_converter + pandas2ri.converter).context():
        received = session.fetch("identity", ages)
    assert received.isna().sum() == r("sum(is.na(ALL$age))")[0] > 0
    assert np.nanmin(received.to_numpy(float, na_value=np.nan)) > 0
