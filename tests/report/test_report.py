import base64
import re
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import mixrank
from mixrank import InputError, MixturePrior
from mixrank.core.comparison import Comparison
from mixrank.core.steps import Note
from mixrank.report import page, write_report
from mixrank.report.methods import methods_paragraph, references

STUDY = mixrank.simulate(400, 6, seed=1)

pytestmark = pytest.mark.filterwarnings("ignore::mixrank.SetAsideWarning")


def rank(matrix=STUDY.matrix, **options):
    return mixrank.rank(matrix, STUDY.group, reference="control", **options)


class Page(HTMLParser):
    """The tags, the text and the table rows of a report."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.tables = [], [], {}
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "table":
            self._rows = self.tables[dict(attributes)["class"]] = []
        if tag == "tr":
            self._rows.append([])

    def handle_data(self, data):
        self.text.append(data)
        if data.strip() and self.tags[-1][0] == "td":
            self._rows[-1].append(data)


def test_the_page_holds_the_top_table_and_needs_no_other_file(tmp_path):
    STUDY.matrix.to_csv(tmp_path / "private.csv")
    ranking = rank(tmp_path / "private.csv", k=25, by="rpm")
    write_report(ranking, tmp_path / "report.html")
    report, top = Page(tmp_path / "report.html"), ranking.top(25)

    assert [row[1] for row in report.tables["genes"][1:]] == list(top.index)
    shown = [float(row[3].replace("\N{MINUS SIGN}", "-")) for row in report.tables["genes"][1:]]
    np.testing.assert_allclose(shown, top["pm"], atol=0.0051)
    np.testing.assert_allclose([float(row[-1]) for row in report.tables["genes"][1:]], top["rpm"], atol=0.051)
    addresses = [found[name] for _, found in report.tags for name in ("src", "href") if name in found]
    assert len(addresses) == 20
    for address in addresses:
        assert base64.b64decode(address.removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")
    text = "".join(report.text)
    assert methods_paragraph(ranking) in text
    assert [row[2] != "no" for row in report.tables["genes"][1:]] == list(top["svalue"] <= 0.05)
    assert [row[0] for row in report.tables["samples"][1:]] == list(STUDY.matrix.columns)
    assert [row[0] for row in report.tables["plan"][1:]] == ["10", "20", "50"]
    parts = ["confident at", "samples sound", "The top genes", "overall picture", "larger study", "Methods"]
    assert sorted(parts, key=text.index) == parts
    assert "private" not in text
    assert str(tmp_path) not in text


def test_users_text_stays_text_in_a_study_with_no_signal(tmp_path):
    attack = '"><script>$\\x$ {{ 7*7 }}'
    se = np.r_[np.nan, np.ones(199)]
    effects = mixrank.Effects(
        np.random.default_rng(0).normal(0, 0.9, 200),
        se,
        names=[attack] * 200,
        annotations=pd.DataFrame({f"{attack} symbol": [attack, None] * 100}),
        comparison=Comparison(label=attack, units=attack, case=attack, reference="b", steps=(Note(attack),)),
    )
    write_report(mixrank.rank(effects), tmp_path / "report.html")
    report = Page(tmp_path / "report.html")
    assert "script" not in {tag for tag, _ in report.tags}
    assert {row[1] for row in report.tables["genes"][1:]} == {attack}
    assert "No clear signal" in "".join(report.text)
    assert "Set aside 1 of 200" in "".join(report.text)
    assert "number of samples was not given" in "".join(report.text)


def test_hide_samples_leaves_out_every_name_and_every_picture_of_samples(tmp_path):
    study = mixrank.simulate(1000, 6, seed=2)
    matrix, group = study.matrix.add_prefix("Jane "), study.group.add_prefix("Jane ")
    matrix.iloc[:, 0] += np.random.default_rng(0).normal(0, 3, 1000)
    group.iloc[-1] = None
    with pytest.warns(mixrank.MixrankWarning, match="Jane sample12"):
        ranking = mixrank.rank(matrix, group, reference="control")
    assert "Jane sample1" in str(ranking).splitlines()[2]

    write_report(ranking, tmp_path / "report.html", hide_samples=True, sizes=[8])
    assert "Jane" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    report = Page(tmp_path / "report.html")
    assert [found["alt"] for tag, found in report.tags if tag == "img" and "sample" in found["alt"]] == []
    assert sum(tag == "img" for tag, _ in report.tags) == 6
    assert set(report.tables) == {"genes", "plan"}
    assert "1 of the 11 samples was flagged" in " ".join("".join(report.text).split())


def test_the_command_writes_the_report_without_pyplot(tmp_path):
    table = rank().table[["effect", "se"]]
    table.to_csv(tmp_path / "in.csv")
    script = (
        "import sys; from mixrank.cli import main;"
        "main('rank in.csv --estimate effect --se se -o out.csv --report out.html'.split());"
        "assert 'matplotlib.figure' in sys.modules and 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    assert len(Page(tmp_path / "out.html").tables["genes"]) == 101


def test_a_failure_leaves_the_old_report(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no folder"):
        write_report(rank(), tmp_path / "absent" / "report.html")
    (tmp_path / "report.html").write_text("old")
    monkeypatch.setattr(page, "png", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_report(rank(), tmp_path / "report.html")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def counts():
    return rank(STUDY.matrix.map(np.exp2).round().astype(int))


def cells():
    adata = AnnData(STUDY.matrix.T.map(np.exp2).round(), obs=STUDY.group.to_frame())
    return mixrank.rank(adata, "group", reference="control", replicates="cells")


def null_t_tests():
    rng = np.random.default_rng(0)
    return mixrank.rank(mixrank.Effects(rng.normal(size=5000), np.sqrt(rng.chisquare(3, 5000) / 3), 3))


def deseq2_table():
    table = rank().table
    z = table["effect"] / table["se"]
    pvalue = mixrank.rank(mixrank.Effects(z, np.ones(len(z)))).table["pvalue"]
    columns = {
        "baseMean": 100.0,
        "log2FoldChange": table["effect"],
        "lfcSE": table["se"],
        "stat": z,
        "pvalue": pvalue,
    }
    return mixrank.rank(pd.DataFrame(columns))


@pytest.mark.parametrize(
    ("make", "said", "unsaid"),
    [
        (
            rank,
            ["case vs control", "least squares", "Smyth 2004", "fitted to these", "residuals"],
            ["Storey", "Law", "known"],
        ),
        (lambda: rank(prior="noma", by="tpp", k=30), ["Storey 2002", "as known", "top 30"], ["Smyth"]),
        (
            lambda: rank(prior="noma", proportions="free").rerank(direction="down"),
            ["freely", "decrease"],
            ["Storey"],
        ),
        (lambda: rank(prior=rank(prior="noma").prior), ["supplied"], ["Storey", "fitted to these"]),
        (
            lambda: rank(prior=MixturePrior([0.5, 0.5], [0, 0], [0, 1])),
            ["2 components", "supplied"],
            ["fitted to these"],
        ),
        (lambda: rank(prior="normal"), ["one normal"], ["Storey", "Smyth"]),
        (cells, ["cells"], ["least squares", "`"]),
        (null_t_tests, ["moderated towards a common value", "fitted the estimates better"], [" 0%"]),
        (counts, ["Lund et al. 2012"], ["Love"]),
        (deseq2_table, ["Love et al. 2014"], ["least squares", "Smyth", "Law", "Muzellec"]),
    ],
)
def test_the_methods_say_what_was_done_and_list_each_citation(make, said, unsaid):
    ranking = make()
    paragraph = methods_paragraph(ranking)
    assert [words for words in said if words not in paragraph] == []
    assert [words for words in unsaid if words in paragraph] == []
    cited = set(re.findall(r"[A-Z]\w+(?: et al\.| and \w+)? (?:19|20)\d\d", paragraph))
    listed = {(work.split()[0], re.search(r"\((\d{4})\)", work)[1]) for work in references(ranking)}
    assert listed == {(citation.split()[0], citation[-4:]) for citation in cited}
