import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mixrank
from mixrank import Effects, InputError, MixturePrior, Ranking, SetAsideWarning

STUDY = mixrank.simulate(800, 8, correlation=0.3, seed=0)


def rank(**settings):
    return mixrank.rank(STUDY.matrix, STUDY.group, reference="control", **settings)


@pytest.fixture(scope="module")
def ranking():
    return rank(k=30)


def test_the_table_has_a_row_for_each_gene_in_input_order(ranking):
    names = (
        "effect se pvalue pm pm_sd pm_low pm_high ppde lfsr svalue rpm tpp top_prob rank_low rank_high rank"
    )
    assert list(ranking.table) == [*names.split(), "padj", "avg_expr", "set_aside"]
    assert ranking.table.index.equals(STUDY.matrix.index)
    assert set(map(str, ranking.table.dtypes[:-1])) == {"float64", "int64"}


@pytest.mark.parametrize("by", ["pm", "rpm", "tpp", "top_prob", "ppde"])
@pytest.mark.parametrize(
    ("direction", "toward"), [("both", np.abs), ("up", np.positive), ("down", np.negative)]
)
def test_rerank_orders_like_a_new_call(ranking, direction, toward, by):
    again = ranking.rerank(k=12, direction=direction, by=by)
    pd.testing.assert_frame_equal(again.table, rank(k=12, direction=direction, by=by).table)
    ordered = again.top(800)[by]
    assert (np.diff(toward(ordered) if by == "pm" else ordered) <= 1e-7).all()
    np.testing.assert_allclose(again.table["pm"], ranking.table["pm"], atol=1e-12)


def test_padj_is_benjamini_and_hochbergs(ranking):
    np.testing.assert_allclose(ranking.table["padj"], stats.false_discovery_control(ranking.table["pvalue"]))


@pytest.mark.parametrize("direction", ["both", "up"])
def test_by_svalue_puts_the_surest_genes_of_the_direction_first(ranking, direction):
    top = ranking.rerank(by="svalue", direction=direction).top(100)
    assert top["svalue"].is_monotonic_increasing
    assert (top["pm"] > 0).all() == (direction == "up")


def test_effects_are_unchanged_by_a_model_and_can_be_ranked_under_another(ranking):
    paper = rank(prior="noma", k=30)
    pd.testing.assert_frame_equal(mixrank.rank(paper.effects, k=30).table, ranking.table)
    pd.testing.assert_frame_equal(mixrank.rank(ranking.effects, prior="noma", k=30).table, paper.table)


def test_outside_the_papers_model_a_side_is_the_sign_of_the_effect():
    prior = mixrank.MixturePrior([0.8, 0.2], [0, 1e-6], [0, 1])
    table = mixrank.rank(Effects([-5, 1, 0], [0.3] * 3), prior=prior, direction="up", k=1).table
    assert table["top_prob"][0] < 0.01


def test_svalue_is_the_mean_lfsr_of_genes_at_least_as_sure():
    table = mixrank.rank(Effects(np.linspace(-5, 5, 60).round(), np.ones(60))).table
    expected = [table["lfsr"][table["lfsr"] <= own * (1 + 1e-9)].mean() for own in table["lfsr"]]
    np.testing.assert_allclose(table["svalue"], expected)


@pytest.mark.parametrize("direction", ["both", "up"])
def test_confident_is_the_longest_list_within_the_rate(ranking, direction):
    ranking = ranking.rerank(direction=direction)
    listed = ranking.confident(0.1)
    others = ranking.table.drop(listed.index).query("pm > 0 or @direction == 'both'")
    assert listed["lfsr"].mean() <= 0.1 < np.mean([*listed["lfsr"], others["lfsr"].min()])
    assert listed["rank"].is_monotonic_increasing
    assert direction == "both" or (listed["pm"] > 0).all()


def test_expected_hits_sums_top_prob(ranking):
    top = ranking.top(30)
    assert ranking.expected_hits() == pytest.approx(top["top_prob"].sum())
    assert ranking.expected_hits(5) == pytest.approx(ranking.expected_hits([*top.index[:5], top.index[0]]))
    with pytest.raises(InputError, match="nowhere"):
        ranking.expected_hits(["nowhere"])


def test_prob_exceeds_follows_the_direction(ranking):
    up, down = (ranking.rerank(direction=side).prob_exceeds(0.2) for side in ("up", "down"))
    np.testing.assert_allclose(up + down, ranking.prob_exceeds(0.2), atol=1e-12)
    np.testing.assert_allclose(ranking.prob_exceeds(0), ranking.table["ppde"], atol=0.01)


def test_a_ranking_survives_its_state_and_pickling(ranking):
    frame, info = ranking.to_state()
    for again in (
        Ranking.from_state(frame, json.loads(json.dumps(info))),
        pickle.loads(pickle.dumps(ranking)),
    ):
        assert str(again) == str(ranking)
        pd.testing.assert_frame_equal(again.rerank(k=5).table, ranking.rerank(k=5).table)


def test_the_summary_says_what_was_compared(ranking):
    text = str(ranking)
    assert "case vs control (8 against 8 samples)" in text
    assert [line.split()[0] for line in text.splitlines()[-10:]] == list(ranking.top(10).index)


def test_names_stay_text_in_a_notebook():
    names = [f"<b>{number}" for number in range(30)]
    assert "<b>" not in mixrank.rank(Effects(np.arange(30), np.ones(30), names=names))._repr_html_()


def test_unusable_genes_keep_their_rows_and_are_counted_once():
    estimate, se, df = np.linspace(-4, 4, 50), np.ones(50), np.full(50, np.inf)
    estimate[0], se[1:5], df[5] = np.nan, [0, -1, np.inf, np.nan], 0
    with pytest.warns(SetAsideWarning) as caught:
        table = mixrank.rank(Effects(estimate, se, df)).table
    assert [str(warning.message) for warning in caught] == [
        "Set aside 6 of 50 genes (no finite estimate: 1; no finite standard error: 2; "
        "a standard error of zero or less: 2; no degrees of freedom: 1)."
    ]
    causes = table.pop("set_aside")
    assert [causes[0], causes[5], *set(causes[6:])] == ["no finite estimate", "no degrees of freedom", ""]
    assert table[:6].isna().all(axis=None)
    np.testing.assert_allclose(table[6:], mixrank.rank(Effects(estimate[6:], se[6:])).table[table.columns])


def test_a_few_genes_need_a_fitted_prior(ranking):
    few = Effects([2.0, 0.1], [0.3, 0.3], names=["a", "a"])
    with pytest.raises(InputError, match=r"Too few genes.*all genes.*fitted prior"):
        mixrank.rank(few)
    assert mixrank.rank(few, prior=ranking.prior).table["rank"].tolist() == [1, 2]


def test_effects_copy_and_align_their_arguments():
    estimate, se = pd.Series([1.0, 2.0], ["a", "b"]), pd.Series([0.2, 0.1], ["b", "a"])
    effects = Effects(estimate, se, df=5)
    estimate["a"] = 9
    assert (effects.estimate.tolist(), effects.se.tolist(), effects.df) == ([1, 2], [0.1, 0.2], 5)
    assert list(effects.names) == ["a", "b"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Effects([1, 2], [1]), "`se` has length 1"),
        (lambda: Effects([1, 2], [1, 1], names=["a"]), "`names` has length 1"),
        (lambda: Effects([1, "x"], [1, 1]), "must hold numbers"),
        (lambda: Effects([[1, 2]], [[1, 1]]), "shape"),
        (lambda: Effects(pd.Series([1], ["a"]), pd.Series([1], ["b"])), "different genes"),
        (lambda: mixrank.rank(Effects([], []), prior=MixturePrior([1], [0], [1])), "empty"),
        (lambda: mixrank.rank(Effects([1], [1]), reference="a"), "does not apply"),
        (lambda: mixrank.rank({"a": 1}), "Cannot rank a dict"),
        (lambda: rank(prior="ash"), "`prior` must be"),
        (lambda: rank(proportions="free"), "only to"),
        (lambda: rank(direction="sideways"), "`direction`"),
        (lambda: rank(by="t"), "`by`"),
        (lambda: rank(k=0), "`k`"),
        (lambda: rank(k=2.5), "`k`"),
        (lambda: rank(refrence="a"), "refrence"),
        (lambda: rank().prob_exceeds(-1), "`size`"),
        (lambda: rank().confident(5), "`false_sign_rate`"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_extreme_values_are_ranked_or_set_aside():
    estimate, se = np.r_[1e300, 1e29, 1, np.linspace(-3, 3, 50)], np.r_[1e-300, 1e-29, 1e29, np.ones(50)]
    with pytest.warns(SetAsideWarning, match="too extreme to compute with: 1"):
        table = mixrank.rank(Effects(estimate, se)).table
    assert np.isfinite(table.loc[1:, :"padj"]).all(axis=None)
    assert table["pm"][1] == pytest.approx(1e29)
