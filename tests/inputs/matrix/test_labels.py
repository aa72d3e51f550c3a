import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixrank import InputError, SetAsideWarning, estimate_effects


def alternating(first, second):
    return [first, second] * 9


@pytest.mark.parametrize(
    ("labels", "reference"),
    [
        (alternating(3, 7), "3"),
        (alternating("3", "7"), 3),
        (alternating(3.0, 7.0), "3"),
        (np.array(alternating("control", "treated")), " Control"),
        (["Control ", " treated", "control", "TREATED"] * 4 + ["control", "treated"], "control"),
        (["saine\u0301", "b", "sain\u00e9.", "\uff42"] * 4 + ["sain\u00e9", "b"], "sain\u00e9"),
        (alternating("SNF2", "snf2"), "SNF2"),
        (alternating(False, True), None),
        (alternating(0, 1), None),
        (pd.Categorical(alternating("z", "a"), ["z", "a"]), None),
        (pd.Categorical(alternating("a", "z"), ordered=True), None),
        (pd.Categorical(alternating("ctrl", "stim")), None),
        (pd.Categorical(alternating("b", "c"), ["unused", "b", "c"]), "b"),
    ],
)
def test_the_reference_is_found(logs, difference, labels, reference):
    assert_allclose(estimate_effects(logs, labels, reference=reference).estimate, difference, atol=1e-12)


@pytest.mark.parametrize(
    "labels",
    [
        alternating("control", "treated"),
        alternating(1, 2),
        pd.Categorical(alternating("healthy", "disease")),
        pd.Categorical(alternating("day2", "day10"), ["day2", "day10"]),
        pd.Categorical(alternating(2, 10)),
    ],
)
def test_the_reference_is_never_guessed_from_text_or_sorted_categories(logs, labels):
    with pytest.raises(InputError, match="reference="):
        estimate_effects(logs, labels)


def test_naming_the_case_of_two_groups_is_enough(logs, sheet, difference):
    assert_allclose(estimate_effects(logs, sheet.condition, case="treated").estimate, difference, atol=1e-12)


def test_swapping_the_groups_negates_the_effects_and_nothing_else(counts, logs, sheet, assert_same):
    for values in (counts, logs):
        one, other = (estimate_effects(values, sheet.condition, reference=r) for r in ("control", "treated"))
        assert_same(one, other, sign=-1)
        assert_allclose(one.residuals, other.residuals, atol=1e-9)


def test_unlabelled_samples_are_dropped_and_counted(logs, sheet, assert_same):
    labels = [None, " ", np.nan, *sheet.condition[3:]]
    with pytest.warns(SetAsideWarning, match="3 samples with no value for 'group': 's1', 's2', 's3'"):
        effects = estimate_effects(logs, labels, reference="control")
    assert_same(effects, estimate_effects(logs.iloc[:, 3:], labels[3:], reference="control"))
    assert (effects.comparison.n_case, effects.comparison.n_reference) == (8, 7)
    assert "3 samples" in effects.comparison.steps[0].summary()


def test_other_groups_help_to_estimate_the_variance(logs):
    labels = np.array(["a", "b", "c"] * 6)
    effects = estimate_effects(logs, labels, reference="a", case="c")
    groups = logs.T.groupby(labels)
    assert_allclose(effects.estimate, groups.mean().loc["c"] - groups.mean().loc["a"], atol=1e-12)
    assert_allclose(effects.se, np.sqrt(groups.var().mean() / 3))
    assert (effects.df == 15).all()
    assert effects.comparison.steps[0].summary().endswith("variances: 'b'.")


def test_genotypes_that_differ_in_letter_case_stay_apart(logs):
    effects = estimate_effects(logs, ["AA", "Aa", "aa"] * 6, reference="aa", case="AA")
    assert (effects.comparison.n_case, effects.comparison.n_reference) == (6, 6)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a"] * 18, {"reference": "a"}, "one group"),
        (alternating("a", "b"), {"reference": "c"}, "no group 'c'.*'a', 'b'"),
        (alternating("a", "b"), {"reference": "a", "case": "a"}, "both 'a'"),
        (["a", "b", "c"] * 6, {"reference": "a"}, "3 groups.*case="),
        (["WT", "SNF2", "snf2"] * 6, {"reference": "WT", "case": "snf2"}, "letter case"),
        (["a", "b"] * 8, {"reference": "a"}, "18 samples.*16 labels"),
        ("condition", {"reference": "a"}, "samples="),
    ],
)
def test_bad_labels_name_their_cause(logs, labels, options, message):
    with pytest.raises(InputError, match=message):
        estimate_effects(logs, labels, **options)


def test_one_sample_in_each_group_is_refused(logs):
    with pytest.raises(InputError, match="only one sample"):
        estimate_effects(logs.iloc[:, :2], ["a", "b"], reference="a")
