"""What must hold for every study, small enough to be scored directly or large enough for the lattice."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

import mixrank

PROBABILITIES = ["pvalue", "ppde", "lfsr", "svalue", "tpp", "top_prob"]
OPPOSITE = {"both": "both", "up": "down", "down": "up"}

studies = st.builds(
    mixrank.simulate,
    st.sampled_from([60, 400, 3500]),
    st.integers(2, 12),
    correlation=st.sampled_from([0, 0.5]),
    seed=st.integers(0, 1000),
)
settings = st.fixed_dictionaries(
    {
        "prior": st.sampled_from(["adaptive", "adaptive", "noma", "normal"]),
        "direction": st.sampled_from(list(OPPOSITE)),
        "by": st.sampled_from(["pm", "rpm", "tpp", "top_prob", "ppde"]),
        "k": st.integers(1, 300),
    }
)


def table(matrix, study, reference="control", **settings):
    return mixrank.rank(matrix, study.group, reference=reference, scale="log", **settings).table


def assert_same(left, right):
    pd.testing.assert_series_equal(left["rank"], right["rank"])
    pd.testing.assert_frame_equal(left, right, rtol=1e-5, atol=1e-6)


@given(studies, settings)
def test_swapping_groups_negates_effects(study, settings):
    swapped = table(study.matrix, study, "case", **settings | {"direction": OPPOSITE[settings["direction"]]})
    swapped[["effect", "pm", "pm_low", "pm_high"]] = -swapped[
        ["effect", "pm", "pm_high", "pm_low"]
    ].to_numpy()
    assert_same(swapped, table(study.matrix, study, **settings))


@given(studies, settings, st.sampled_from([1e-4, 0.3, 2.5]))
def test_rescaling_changes_no_rank(study, settings, factor):
    rescaled = table(study.matrix * factor, study, **settings)
    rescaled[["effect", "se", "pm", "pm_sd", "pm_low", "pm_high", "avg_expr"]] /= factor
    assert_same(rescaled, table(study.matrix, study, **settings))


@given(studies, settings)
def test_row_order_is_irrelevant_even_with_ties(study, settings):
    matrix = pd.concat([study.matrix, study.matrix[:10].rename(lambda name: f"{name} again")])
    shuffled = table(matrix.sample(frac=1, random_state=0), study, **settings)
    assert_same(shuffled.loc[matrix.index], table(matrix, study, **settings))


@given(studies, settings)
def test_scores_stay_within_their_bounds(study, settings):
    result = table(study.matrix, study, **settings)
    assert ((result[PROBABILITIES] >= 0) & (result[PROBABILITIES] <= 1)).all(axis=None)
    assert result["top_prob"].sum() <= settings["k"]
    assert result.eval(
        "top_prob <= ppde and tpp <= ppde and svalue <= lfsr + 1e-9 and pm_low <= pm_high"
    ).all()
    assert result.eval("1 <= rank_low <= rank_high").all()
    assert result["rank_high"].max() <= len(result)
    assert np.array_equal(np.sort(result["rank"]), np.arange(1, len(result) + 1))
