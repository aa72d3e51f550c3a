"""Files as people save them."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from mixrank import InputError, SetAsideWarning
from mixrank.readers.files import source
from mixrank.readers.files.load import load, load_samples
from mixrank.readers.files.text import read_text

CLEAN = "gene,a,b,c\nNA,1.5,2,-3.25\n001,4.5,,6e-1\nSEPT2,7.125,8,1234.5\n"
MATRIX = pd.DataFrame(
    {"a": [1.5, 4.5, 7.125], "b": [2, np.nan, 8], "c": [-3.25, 0.6, 1234.5]}, ["NA", "001", "SEPT2"]
)
TABS = CLEAN.replace(",", "\t")
SEMICOLONS = CLEAN.replace(",", ";")

SAME = {
    "clean": CLEAN,
    "tabs": TABS,
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", " "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "decimal commas and tabs": TABS.replace(".", ","),
    "points for thousands": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "commas for thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "My study,,,\n,,,\nRun 2, March\n\n" + CLEAN,
    "two header rows": "Genes,Values,,\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "featureCounts": '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "x.gtf"\n' + TABS,
    "gct": "#1.2\n3\t3\n" + TABS,
    "commented header": "# " + TABS,
    "R header": TABS.removeprefix("gene\t"),
    "R csv": CLEAN.replace("gene", '""').replace(",,", ",NA,"),
    "row numbers": "\n".join(f"{i or ''},{line}" for i, line in enumerate(CLEAN.split())),
    "empty rows": CLEAN.replace("\n001", "\n\n,,,\n  \n001") + ",,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("c,\n", "c\n"),
    "empty first column": "," + CLEAN.replace("\n", "\n,"),
    "padding": CLEAN.replace(",", " , "),
    "typeset minus": CLEAN.replace("-3", "\N{MINUS SIGN}3"),
    "stray separators": CLEAN.replace("-3.25\n", "-3.25,,\n").replace("c\n", "c,\n"),
    "aligned with spaces": MATRIX.to_string(),
    "aligned under a name": MATRIX.reset_index(names="gene").to_string(index=False),
    "printed by pandas": MATRIX.rename_axis("gene").to_string(),
    "aligned with tabs": TABS.replace("\t\t", "\tNA\t").replace("NA\t1.5", "NA\t\t1.5"),
    "groups above the names": ",x,x,y\n" + CLEAN,
    "identifiers last": "\n".join(",".join(np.roll(line.split(","), -1)) for line in CLEAN.split()),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_matrix(saved, form):
    assert_frame_equal(load(saved(SAME[form])), MATRIX, check_names=False)


def test_gzip_and_parquet(saved, tmp_path):
    assert_frame_equal(load(saved(gzip.compress(TABS.encode()), "M.TXT.GZ")), MATRIX, check_names=False)
    for frame in (MATRIX, MATRIX.reset_index(names="gene")):
        frame.to_parquet(tmp_path / "m.parquet")
        assert_frame_equal(load(tmp_path / "m.parquet"), MATRIX, check_names=False)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.lists(
        st.from_regex(r'[A-Za-z0-9]([ ,;."=é\w-]{0,6}[a-z0-9])?', fullmatch=True), min_size=3, unique=True
    ),
    st.sampled_from([(",", "."), ("\t", "."), (";", ","), ("\t", ","), (";", ".")]),
)
def test_what_pandas_writes_reads_back(names, marks):
    values = np.random.default_rng(0).normal(size=(len(names), 3))
    frame = pd.DataFrame(values, pd.Index(names, name="gene"), list("abc"))
    assert_frame_equal(read_text(frame.to_csv(sep=marks[0], decimal=marks[1]).encode()), frame)


def test_numbers_as_names_repeated_names_and_missing_identifiers(saved):
    table = load(saved("entrez,1,1,2\n7,1,2,3\n7,4,5,6\n,7,8,9\n010,1,1,1\n"))
    assert list(table.columns) == ["1", "1", "2"]
    assert list(table.index.fillna("missing")) == ["7", "7", "missing", "010"]


def test_a_matrix_with_no_identifiers_keeps_its_first_sample(saved):
    assert load(saved("a,b\n1.5,2\n2.5,3\n")).shape == (2, 2)
    assert load(saved("a,b\n0,2\n0,3\n5,1\n")).shape == (3, 2)


def test_rs_short_header_above_a_last_sample_with_no_values(saved):
    assert list(load(saved("a\tb\ng1\t1\tNA\ng2\t2\tNA\n")).dtypes.index) == ["a", "b"]


def test_the_best_identifiers_are_found_behind_other_text(saved):
    table = load(saved("title,symbol,ID,x\nu,A,p1,1\nv,B,p2,2\nu,A,p3,3\n"))
    assert list(table.index) == ["p1", "p2", "p3"]


def test_stray_text_among_decimal_commas_is_the_only_cell_that_is_no_number(saved):
    assert list(load(saved("g;a;b\nx;1,5;1\ny;oops;2\nz;2,25;3\n"))["a"]) == ["1.5", "oops", "2.25"]


def test_text_far_down_a_long_file_is_kept_to_be_named(saved):
    rows = "".join(f"g{i},{i}.5,1\n" for i in range(300_000))
    table = load(saved(f"gene,a,b\n{rows}last,1,oops\n"))
    assert table["a"].dtype == float
    assert table["b"].iloc[-1] == "oops"


def test_summary_rows_are_no_genes(saved):
    with pytest.warns(SetAsideWarning, match="__no_feature, Total"):
        assert_frame_equal(
            load(saved(CLEAN + "__no_feature,1,2,3\nTotal,1,2,3\n")), MATRIX, check_names=False
        )


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "m.csv", "no table"),
        ("gene,a,b\n", "m.csv", "no rows"),
        ("ACTB,1,2\nMYC,3,4\n", "m.csv", "no header"),
        ("Actb,1.5,2\nMyc,3,4\n", "m.csv", "no header"),
        (TABS.encode("utf-16"), "m.txt", "Line 1 is not UTF-8 .* not Unicode Text"),
        ("TP53,1,2\nMYC,3,4\n", "m.csv", "no header"),
        ('gene,note,a\nA,"five,1\nB,x,2\nC,3" end,3\nD,y,4\n', "m.csv", "quotation mark before 'five"),
        ("gene;a;b\ng1;1.234;523\ng2;12.345;7\n", "m.csv", "'1.234' .* decimals or thousands"),
        ("Actb,actin,NA,1.5,2\nMyc,myc,3,4,5\n", "m.csv", "no header"),
        ("gene a b\n" + "".join(f"probe {i} 1.5 2\n" for i in range(9)), "m.txt", "one name"),
        ("gene a b\nHLA A 1 2\nMYC 3 4\nFOS 5 6\n", "m.txt", "'HLA A 1 2' has 4 fields"),
        (CLEAN + "cut,1", "m.csv", "'cut,1' has 2 fields"),
        ("gene\ta\tb\ng1\t1,234\t12\ng2\t5,678\t7\n", "m.tsv", "decimals or thousands"),
        (CLEAN.replace("gene,a,b,c", "a,b,c,"), "m.csv", "Column 4 .* no name"),
        (CLEAN.replace("SEPT2", "µ").encode("cp1252"), "m.csv", "Line 4 is not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-12], "m.csv.gz", "Is it whole"),
        (CLEAN, "m.xlsx", "not a readable workbook"),
        (CLEAN, "m.parquet", "what its name says"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(saved, content, name, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load(saved(content, name))


def test_size_limits(saved, monkeypatch):
    with pytest.raises(InputError, match="100,000 columns"):
        load(saved(("gene" + ",1" * 100_000 + "\n") * 2))
    monkeypatch.setattr(source, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        load(saved(gzip.compress(CLEAN.encode() * 100), "m.csv.gz"))


@pytest.mark.parametrize(
    "content",
    [
        "sample,group\n01,null\n02,T\n03,null\n",
        "Samples of 2024\nsample;group\n01;null\n02;T\n03;null\n",
        "# exported, by hand\nsample,group\n01,null\n02,T\n03,null\n,\n",
        '"group"\n"01"\t"null"\n"02"\t"T"\n"03"\t"null"\n',
        "sample\tgroup\t\n01\tnull\t\n02\tT\n03\tnull\n",
        "sample\tgroup\n01\t\tnull\n02\tT\n03\t\tnull\n",
        "sample\tgroup\n01 null\n02\tT\n03  \t null\n",
        "sample   group\n01       null\n02       T  \n03       null\n",
        "group,sample\nnull,01\nT,02\nnull,03\n",
    ],
)
def test_sample_sheets_keep_names_and_labels(saved, content):
    assert load_samples(saved(content)).to_dict() == {"group": {"01": "null", "02": "T", "03": "null"}}


def test_sample_traits_are_numbers_where_they_can_be(saved):
    samples = load_samples(saved("id;age;batch;day;dose\na;1,5;01;2024-01-02;None\nb;NA;1;;5\n"))
    assert samples.loc["a"].tolist() == [1.5, "01", "2024-01-02", "None"]
    assert samples.loc["b"].isna().tolist() == [True, False, True, False]
    with pytest.raises(InputError, match="more than one column named 'g'"):
        load_samples(saved("id,g,g\na,1,2\n"))


ROWS = [["Table S1"], [], ["gene", "a", "b", "c"], ["NA", 1.5, 2, -3.25], ["001", "4.5", None, 0.6]]
ROWS += [["SEPT2", 7.125, 8, 1234.5]]


def test_the_sheet_that_fits_is_found(workbook):
    path = workbook(
        notes=[["Read me"]],
        values=ROWS,
        samples=[["id", "group"], [1, "x"], [2, "y"]],
        results=[["gene", "logFC", "t"], [7157, 1, 2]],
    )
    assert load(path).to_dict() == {"logFC": {"7157": 1}, "t": {"7157": 2}}
    assert load_samples(path).to_dict() == {"group": {"1": "x", "2": "y"}}
    for options in ({"matrix": True}, {"sheet": "Values"}, {"sheet": 3}, {"sheet": "3"}):
        assert_frame_equal(load(path, **options), MATRIX, check_names=False)


def test_a_choice_of_sheets_is_left_to_the_user(workbook, saved):
    path = workbook(one=ROWS, two=ROWS)
    with pytest.raises(InputError, match=r"'one', 'two'\. Choose one with `sheet=`"):
        load(path)
    with pytest.raises(InputError, match="no sheet 'three'"):
        load(path, sheet="three")
    with pytest.raises(InputError, match="only to workbooks"):
        load(saved(CLEAN), sheet=1)


SERIES = """\
!Series_title\t"A study"
!Sample_title\t"one"\t"two"
!Sample_geo_accession\t"GSM1"\t"GSM2"
!Sample_characteristics_ch1\t"age: 30"\t"state: ill: very"
!Sample_characteristics_ch1\t"state: well"\t""
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"
1\t3848.1\tnull
2\t5\t6.5
!series_matrix_table_end
"""


def test_geo_traits_are_filed_by_their_tags(saved):
    study = load(saved(SERIES, "GSE1_series_matrix.txt"))
    values = pd.DataFrame({"GSM1": [3848.1, 5], "GSM2": [np.nan, 6.5]}, ["1", "2"])
    assert_frame_equal(study.values, values, check_names=False)
    traits = {"title": ["one", "two"], "age": [30, np.nan], "state": ["well", "ill: very"]}
    assert_frame_equal(study.samples, pd.DataFrame(traits, ["GSM1", "GSM2"]), check_names=False)


def test_an_rna_seq_series_is_refused_but_serves_as_a_sample_sheet(saved):
    path = saved(SERIES.replace("1\t3848.1\tnull\n2\t5\t6.5\n", ""))
    with pytest.raises(InputError, match="RNA-seq"):
        load(path)
    assert list(load_samples(path)["state"]) == ["well", "ill: very"]


def test_a_series_cut_short_is_refused(saved):
    with pytest.raises(InputError, match="table_end"):
        load(saved(SERIES[:-30]))


def test_text_named_xls_is_read_as_text(saved):
    assert_frame_equal(load(saved(TABS, "counts.xls")), MATRIX, check_names=False)


def test_a_stray_value_far_from_the_table_is_harmless_or_named(workbook):
    def with_stray(cell):
        path = workbook(values=ROWS)
        book = openpyxl.load_workbook(path)
        book["values"][cell] = "x"
        book.save(path)
        return path

    assert_frame_equal(load(with_stray("XFD4")).iloc[:, :3], MATRIX, check_names=False)
    for far in ("XFD1048576", "XFD3000"):
        with pytest.raises(InputError, match="stray value"):
            load(with_stray(far))


def test_a_label_merged_over_rows_serves_each_of_them(tmp_path):
    book = openpyxl.Workbook()
    rows = [["sample", "group"], ["a", "wt"], ["b", None], ["c", "ko"], ["d", None], ["e", None]]
    for number, row in enumerate(rows, 3):
        book.active.cell(number, 2, row[0])
        book.active.cell(number, 3, row[1])
    book.active.merge_cells("C4:C5")
    book.active.merge_cells("C6:C7")
    book.save(tmp_path / "samples.xlsx")
    assert load_samples(tmp_path / "samples.xlsx")["group"].fillna("").tolist() == [
        "wt",
        "wt",
        "ko",
        "ko",
        "",
    ]


@pytest.mark.parametrize(
    "content",
    [
        "sample    group      note\nctl 1     wild type  NA\ntrt 1     knock out  late\n",
        "sample,group,note\nctl 1,wild type\ntrt 1,knock out,late\n",
        "sample\tgroup\t\tnote\nctl 1\t\twild type\tNA\ntrt 1\t\tknock out\tlate\n",
    ],
)
def test_sheets_typed_by_hand_keep_their_spaces(saved, content):
    samples = load_samples(saved(content)).fillna("")
    assert samples.T.to_dict("list") == {"ctl 1": ["wild type", ""], "trt 1": ["knock out", "late"]}


def test_galaxys_deseq2_table_has_no_header(saved):
    rows = [
        "g0\t0\tNA\tNA\tNA\tNA\tNA",
        *(f"g{i}\t9\t{i / 4}\t0.5\t{i / 2}\t{1 / i}\t1" for i in range(1, 9)),
    ]
    table = load(saved("\n".join(rows)))
    assert list(table.index) == [f"g{i}" for i in range(9)]
    assert table.loc["g2", ["log2FoldChange", "lfcSE", "stat"]].tolist() == [0.5, 0.5, 1]
    with pytest.raises(InputError, match="no header"):
        load(saved("\n".join(rows).replace("\t0.25\t1", "\t0.9\t1")))


def test_titles_tell_repeated_names_apart(workbook):
    rows = [[None, "KO", None, "OE", None], ["gene", "logFC", "t", "logFC", "t"], ["a", 1, 2, 3, 4]]
    assert list(load(workbook(results=rows))) == ["KO logFC", "KO t", "OE logFC", "OE t"]


def test_damage_to_a_workbook_is_an_input_error_or_harmless(workbook):
    path = workbook(values=ROWS)
    whole, n_refused = path.read_bytes(), 0
    for place in range(0, len(whole), 41):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert_frame_equal(load(path), MATRIX, check_names=False)
        except InputError:
            n_refused += 1
    assert n_refused > 20


def test_gaps_in_a_sheet_that_is_aligned_with_spaces(saved):
    text = "sample  sex  group  note\na       M    ctl\nb            ctl    low RIN\nc       F    trt\n"
    sheet = load_samples(saved(text))
    assert sheet["group"].tolist() == ["ctl", "ctl", "trt"]
    assert sheet["sex"].isna().tolist() == [False, True, False]


def test_the_traits_of_a_gct_file_are_no_genes(saved):
    text = "#1.3\n2\t3\t1\t1\nid\tsym\ta\tb\tc\ndose\tna\t1\t2\t3\ng1\tA\t5\t6\t7\ng2\tB\t8\t9\t4\n"
    assert load(saved(text))["a"].to_dict() == {"g1": 5, "g2": 8}


def test_a_first_gene_without_a_digit_is_no_header(saved):
    with pytest.raises(InputError, match="no header"):
        load(saved("thrL,31,12,55\nthrA,4,5,6\nthrB,7,8,9\n"))


def test_a_header_typed_with_spaces_above_pasted_rows(saved):
    sheet = load_samples(saved("sample sex  group\na\tM\tctl\nb\tF\tctl\nc\tF\ttrt\n"))
    assert sheet["group"].to_dict() == {"a": "ctl", "b": "ctl", "c": "trt"}


def test_a_stray_tab_after_a_short_header_shifts_no_name(saved):
    with pytest.raises(InputError, match="header shifted"):
        load(saved("a\tb\tc\t\ng1\t1\t2\t3\ng2\t4\t5\t6\n"))
