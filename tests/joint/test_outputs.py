import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import mixrank
from mixrank.report import write_report


def test_the_workbook_has_a_sheet_for_each_comparison(tissues, tmp_path):
    tissues.save(tmp_path / "all.xlsx")
    sheets = pd.read_excel(tmp_path / "all.xlsx", sheet_name=None, index_col=0)
    assert list(sheets) == ["Overview", "Shared", "Anywhere", "t0", "t1", "t2"]
    assert sheets["Overview"]["confident"].tolist() == [len(each.confident()) for each in tissues.values()]
    np.testing.assert_allclose(sheets["t0"]["pm"], tissues["t0"].table["pm"])


def test_text_is_stacked(tissues, tmp_path):
    tissues.save(tmp_path / "all.tsv")
    assert pd.read_table(tmp_path / "all.tsv")["comparison"].value_counts().tolist() == [600] * 3
    with pytest.raises(mixrank.InputError, match="one comparison"):
        tissues.save(tmp_path / "all.rnk")


def test_the_heatmap_shows_every_comparisons_best_gene(tissues):
    axes = mixrank.pl.effects_heatmap(tissues, 9, ax=Figure().subplots())
    genes = [label.get_text() for label in axes.get_yticklabels()]
    np.testing.assert_array_equal(axes.images[0].get_array().filled(np.nan), tissues.wide().loc[genes])
    assert {ranking.top(1).index[0] for ranking in tissues.values()} <= set(genes)


def test_sharing_is_right_less_opposite_signs_on_the_diagonal(tissues):
    shares = mixrank.pl.sharing(tissues, ax=Figure().subplots()).images[0].get_array()
    expected = [
        100 * (2 - 2 * top["lfsr"] - top["ppde"]).mean() for top in (r.confident() for r in tissues.values())
    ]
    np.testing.assert_allclose(np.diag(shares), expected, atol=0.1)


@pytest.mark.parametrize("joint", [True, False])
def test_the_report_keeps_names_as_text(draw, tmp_path, joint):
    rng = np.random.default_rng(0)
    studies = draw.tables(rng, draw.alike(rng, 300, 2))["data"]
    rankings = mixrank.rank_many({"<b>$a_$": studies["t0"], "b": studies["t1"]}, joint=joint)
    write_report(rankings, tmp_path / "all.html")
    page = (tmp_path / "all.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;$a_$" in page
    assert "<b>" not in page
    assert ("Changed in most" in page) == ("Urbut" in page) == joint
