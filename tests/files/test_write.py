"""Written tables, read back with other libraries."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from mixrank import InputError, SetAsideWarning
from mixrank.core.atomic import replacing
from mixrank.readers.files.load import load
from mixrank.results.export import write_table, write_workbook

TABLE = pd.DataFrame(
    {
        "title": ['a "b", c', "tab\there", "=SUM(A1)", "μ"],
        "pm": [1 / 3, -2.0, np.nan, 1e-300],
        "tpp": [1.0, 1.0, np.nan, 0.0],
        "rank": [2, 1, np.nan, 3],
    },
    pd.Index(["SEPT2", "=A1", "001", "1e5"], name="gene"),
)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.txt", "t.CSV.gz", "t.xlsx", "t.parquet"])
def test_tables_read_back(tmp_path, name):
    path = tmp_path / name
    write_table(TABLE, path)
    if name.endswith("parquet"):
        back = pd.read_parquet(path)
    elif name.endswith("xlsx"):
        back = pd.read_excel(path, dtype={"gene": str})
    else:
        back = pd.read_csv(path, sep="," if "csv" in name.lower() else "\t", float_precision="round_trip")
    if "csv" in name.lower():
        back = back.replace("^'=", "=", regex=True)
    assert_frame_equal(back.set_index("gene"), TABLE, rtol=1e-15, atol=0)
    assert list(tmp_path.iterdir()) == [path]


def test_identifiers_stay_text_in_a_workbook(tmp_path):
    write_table(TABLE, tmp_path / "t.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"][1:]
    assert [(c.value, c.data_type, c.number_format) for c in cells] == [(g, "s", "@") for g in TABLE.index]


def test_plain_text_has_no_quotes_and_the_identifiers_have_a_name(tmp_path):
    write_table(pd.DataFrame({"gene": ["x"], "rank": [1.0]}, ["a b"]), tmp_path / "t.tsv")
    assert (tmp_path / "t.tsv").read_text() == "gene_id\tgene\trank\na b\tx\t1\n"


def read_rnk(path):
    return pd.read_csv(path, sep="\t", header=None, index_col=0, dtype={0: str, 1: np.float32})[1]


@pytest.mark.parametrize(
    ("by", "direction", "expected"),
    [
        ("pm", "down", {"SEPT2": 1 / 3, "1e5": 0, "=A1": -2}),
        ("tpp", "both", {"SEPT2": 1, "1e5": 0, "=A1": -1}),
        ("tpp", "up", {"SEPT2": 1, "=A1": 1, "1e5": 0}),
        ("tpp", "down", {"1e5": 0, "SEPT2": -1, "=A1": -1}),
    ],
)
def test_rnk_scores_are_signed_finite_and_untied(tmp_path, by, direction, expected):
    write_table(TABLE, tmp_path / "t.rnk", by=by, direction=direction)
    scores = read_rnk(tmp_path / "t.rnk")
    assert list(scores.index) == list(expected)
    assert scores.to_dict() == pytest.approx(expected, rel=1e-6)
    assert (np.diff(scores) < 0).all()


def test_rnk_states_its_collapse_rule(tmp_path):
    with pytest.warns(SetAsideWarning, match="2 rows .* best-ranked"):
        write_table(TABLE.set_axis(["a", "a", "b", None]), tmp_path / "t.rnk")
    assert read_rnk(tmp_path / "t.rnk").to_dict() == {"a": -2}


@pytest.mark.parametrize(
    ("name", "message"),
    [("t.doc", "format"), ("t.xlsx.gz", "format"), ("no/t.csv", "no folder"), ("d.csv", "a folder")],
)
def test_bad_paths_are_refused(tmp_path, name, message):
    (tmp_path / "d.csv").mkdir()
    with pytest.raises(InputError, match=message):
        write_table(TABLE, tmp_path / name)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("old")

    def fail_halfway():
        with replacing(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_replacing_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "t.csv", tmp_path / "link.csv"
    path.touch(0o600)
    link.symlink_to(path)
    write_table(TABLE, link)
    assert link.is_symlink()
    assert path.read_text().startswith("gene,")
    assert path.stat().st_mode & 0o777 == 0o600


def test_csv_keeps_formulas_as_text_and_leaves_signs_alone(tmp_path):
    run, harmless = ["=A1", "+A1", "-1+2", "@SUM(A1)", " =A1"], ["-", "+;+", "-1.5e3", "a=b"]
    write_table(pd.DataFrame({"=x": run + harmless, "pm": -1.0}), tmp_path / "t.csv")
    back = pd.read_csv(tmp_path / "t.csv")
    assert list(back["'=x"]) == [f"'{cell}" for cell in run] + harmless
    assert (back["pm"] == -1).all()


def test_what_a_sheet_cannot_hold_is_refused(tmp_path):
    with pytest.raises(InputError, match="16,384 columns"):
        write_table(pd.DataFrame(np.zeros((1, 16_384))), tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="32,767 characters"):
        write_table(TABLE.assign(title="x" * 32_768), tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


def test_sheets_get_legal_and_distinct_names(tmp_path):
    names = ["BCR/ABL", "bcr:abl", "x" * 40, "x" * 41, "'History'"]
    write_workbook({name: TABLE.assign(rank=i) for i, name in enumerate(names)}, tmp_path / "t.xlsx")
    back = pd.read_excel(tmp_path / "t.xlsx", sheet_name=None)
    assert list(back) == ["BCR_ABL", "bcr_abl (2)", "x" * 31, "x" * 27 + " (2)", "History (2)"]
    assert [sheet["rank"][0] for sheet in back.values()] == [0, 1, 2, 3, 4]


def test_damage_to_a_parquet_file_is_seen(tmp_path):
    path = tmp_path / "t.parquet"
    write_table(TABLE, path)
    path.write_bytes(path.read_bytes().replace(b"SEPT2", b"SEPT9", 1))
    with pytest.raises(InputError, match="checksum"):
        load(path)


@pytest.mark.parametrize("direction", ["both", "up"])
def test_rnk_puts_the_smallest_svalues_at_its_ends(tmp_path, direction):
    columns = {"pm": [1, 2, -1, -2], "svalue": [1e-4, 0.1, 0, 0.01], "rank": [2, 4, 1, 3]}
    write_table(pd.DataFrame(columns, list("abcd")), tmp_path / "t.rnk", by="svalue", direction=direction)
    assert read_rnk(tmp_path / "t.rnk").to_dict() == pytest.approx({"a": 4, "b": 1, "d": -2, "c": -300})
