from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mixrank

pytestmark = pytest.mark.filterwarnings("ignore::mixrank.SetAsideWarning", "error::RuntimeWarning")


@pytest.fixture
def studies(draw):
    rng = np.random.default_rng(0)
    return draw.tables(rng, draw.alike(rng, 400, 3))["data"]


@pytest.fixture
def treatments(draw):
    rng = np.random.default_rng(0)
    return draw.screen(rng, draw.alike(rng, 400, 3))


def part(effects, rows):
    return mixrank.Effects(effects.estimate[rows], effects.se[rows], names=effects.index[rows])


def test_it_is_a_mapping_of_rankings(tissues):
    assert list(tissues) == ["t0", "t1", "t2"]
    assert tissues.get("liver") is None
    assert tissues.table.groupby("comparison", observed=True)["pm"].count().tolist() == [590, 600, 600]
    assert tissues.wide("pm")["t1"].equals(tissues["t1"].table["pm"])
    assert "together" in repr(tissues)
    assert "joint" in tissues["t1"].rerank(direction="up").steps


def test_on_its_own_a_comparison_is_what_rank_gives(treatments):
    alone = mixrank.rank_many(**treatments, joint=False)["t1"]
    pd.testing.assert_frame_equal(alone.table, mixrank.rank(**treatments, case="t1").table)


def test_order_and_units_do_not_matter(studies):
    expected = mixrank.rank_many(studies).wide("pm")
    turned = {name: part(studies[name], slice(None, None, -1)) for name in reversed(studies)}
    turned["t1"] = replace(turned["t1"], estimate=turned["t1"].estimate * 100, se=turned["t1"].se * 100)
    got = mixrank.rank_many(turned).wide("pm").loc[expected.index, expected.columns]
    np.testing.assert_allclose(got / [1, 100, 1], expected, atol=1e-3)


def test_studies_are_joined_by_gene(studies):
    rankings = mixrank.rank_many(studies | {"t0": part(studies["t0"], slice(300, 0, -1))})
    table = rankings["t0"].table
    assert table["set_aside"].value_counts().to_dict() == {"": 300, "not in this study": 100}
    assert table.loc["g7", "effect"] == studies["t0"].estimate[7]
    assert rankings["t1"].table["pm"].notna().all()


def test_a_gene_of_one_study_keeps_its_evidence(studies):
    own = studies["t0"]
    longer = mixrank.Effects(np.r_[own.estimate, 6], np.r_[own.se, 0.7], names=[*own.index, "new"])
    assert mixrank.rank_many(studies | {"t0": longer})["t0"].table.loc["new", "lfsr"] < 1e-4


def test_repeated_names_are_not_joined(studies):
    with pytest.warns(mixrank.MixrankWarning, match="2 rows have a missing or repeated name"):
        rankings = mixrank.rank_many(studies | {"t0": part(studies["t0"], np.r_[0, :400])})
    assert rankings.wide().loc["g0"].count(axis=1).tolist() == [1, 1, 2]


def test_other_identifiers_are_refused(studies):
    with pytest.raises(mixrank.InputError, match="'t2' has no gene in common"):
        mixrank.rank_many(studies | {"t2": replace(studies["t2"], names=[f"x{i}" for i in range(400)])})


def test_a_comparison_that_cannot_be_ranked_is_skipped(studies):
    with pytest.warns(mixrank.SetAsideWarning, match="Skipped 't1': Too few genes") as caught:
        rankings = mixrank.rank_many(studies | {"t1": part(studies["t1"], slice(5))})
    assert len(caught) == 1
    assert list(rankings) == ["t0", "t2"]
    with pytest.raises(KeyError, match="'t1' was skipped: Too few genes"):
        rankings["t1"]


def test_a_study_given_twice_does_not_confirm_itself(treatments):
    once, again = (mixrank.estimate_effects(**treatments, case="t0") for _ in range(2))
    twice, alone = mixrank.rank_many({"a": once, "b": again}), mixrank.rank(once)
    np.testing.assert_allclose(twice["b"].table["lfsr"], alone.table["lfsr"])
    assert "Ranked on its own" in repr(twice["b"])


def test_separate_analyses_against_one_control_are_seen_to_share_it(draw):
    arguments = draw.screen(np.random.default_rng(0), np.zeros((2000, 4)))
    rankings = mixrank.rank_many({f"t{j}": mixrank.rank(**arguments, case=f"t{j}") for j in range(4)})
    assert rankings.wide("svalue").min(axis=None) > 0.05


def test_markers_are_ranked_upward_and_each_on_its_own(treatments):
    markers = mixrank.rank_many(**treatments | {"reference": "rest"})
    assert not markers.joint
    assert markers["t0"].direction == "up"
    assert mixrank.rank_many(**treatments | {"reference": "rest"}, joint=True).wide().notna().all(axis=None)


@pytest.mark.parametrize("n_genes", [25, 120])
@pytest.mark.parametrize("size", [0, 1e6])
def test_extremes_give_numbers(draw, n_genes, size):
    rng = np.random.default_rng(0)
    rankings = mixrank.rank_many(**draw.strata(rng, size * draw.alike(rng, n_genes, 2)), scale="log")
    assert np.isfinite(rankings.table[["pm", "pm_low", "svalue", "top_prob"]]).all(axis=None)
    assert np.isfinite(rankings.specific("t0")["svalue"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"joint": True, "prior": "noma"}, "default prior"),
        ({"joint": "no"}, "True or False"),
        ({"within": "tissue"}, "does not apply to a dict"),
    ],
)
def test_refusals(studies, options, message):
    with pytest.raises(mixrank.InputError, match=message):
        mixrank.rank_many(studies, **options)
