import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse

from mixrank import InputError, SetAsideWarning, estimate_effects
from mixrank.core.study import Study


def compare(values, sheet):
    return estimate_effects(values, "condition", samples=sheet, reference="control")


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)


SHEETS = {
    "index": shuffled,
    "first column": lambda sheet: shuffled(sheet.reset_index()),
    "last column": lambda sheet: shuffled(sheet.assign(run=sheet.index)).reset_index(drop=True),
    "column beside another index": lambda sheet: shuffled(sheet.assign(run=sheet.index)).set_index("age"),
    "typed names": lambda sheet: shuffled(sheet).rename(index=lambda name: f" {name.upper()} "),
    "typed header": lambda sheet: sheet.rename(columns={"condition": "Condition "}),
    "empty rows": lambda sheet: shuffled(sheet).reset_index().reindex(range(-1, 20)),
    "no names": lambda sheet: sheet.reset_index(drop=True),
    "nullable types": lambda sheet: shuffled(sheet).reset_index().convert_dtypes(),
}
MATRICES = {
    "transposed": lambda logs: logs.T,
    "transposed with names in a column": lambda logs: shuffled(logs.T).reset_index(),
    "ids in a column": lambda logs: logs.reset_index(),
    "numbers as text": lambda logs: logs.astype(str),
    "nullable types": lambda logs: logs.convert_dtypes(),
    "arrow types": lambda logs: logs.reset_index().convert_dtypes(dtype_backend="pyarrow"),
    "BAM paths": lambda logs: logs.rename(columns="/data/aligned/{}.bam".format),
    "columns reversed": lambda logs: logs.iloc[:, ::-1],
    "an empty last column": lambda logs: logs.assign(**{"Unnamed: 19": np.nan}),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("change", SHEETS.values(), ids=SHEETS)
def test_sheets_are_joined_by_name(logs, sheet, difference, change):
    assert_allclose(compare(logs, change(sheet)).estimate, difference, atol=1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("change", MATRICES.values(), ids=MATRICES)
def test_matrices_are_recognised_through_the_sample_names(logs, sheet, difference, change):
    values = change(logs)
    before = values.copy(), sheet.copy()
    effects = compare(values, sheet)
    assert_allclose(effects.estimate, difference, atol=1e-12)
    assert list(effects.names) == list(logs.index)
    assert_frame_equal(values, before[0])
    assert_frame_equal(sheet, before[1])


@pytest.mark.parametrize(("in_matrix", "in_sheet"), [("X{}.a", "{}-a"), ("{:03}", "{}"), ("{}", "{}")])
def test_names_survive_what_r_and_spreadsheets_do_to_them(logs, sheet, difference, in_matrix, in_sheet):
    logs.columns = map(in_matrix.format, range(18))
    ids = [in_sheet.format(number) if in_sheet != "{}" else number for number in range(18)]
    sheet = shuffled(sheet.assign(name=ids)).reset_index(drop=True)
    assert_allclose(compare(logs, sheet).estimate, difference, atol=1e-12)


def test_labels_with_names_are_joined_by_them(logs, sheet, difference):
    labels = shuffled(sheet.condition)
    for values, group in ((logs, labels), (logs, labels.to_dict()), (logs.T, labels)):
        assert_allclose(estimate_effects(values, group, reference="control").estimate, difference, atol=1e-12)


def test_a_column_taken_from_the_sheet_follows_the_sheet(logs, sheet, difference):
    in_matrix_order = list(sheet.condition)
    sheet = shuffled(sheet).reset_index()
    effects = estimate_effects(logs, sheet.condition, samples=sheet, reference="control")
    assert_allclose(effects.estimate, difference, atol=1e-12)
    with pytest.raises(InputError, match="which order"):
        estimate_effects(logs, in_matrix_order, samples=sheet, reference="control")


def test_shuffled_labels_for_numbered_columns_are_ambiguous(logs, sheet):
    labels = shuffled(sheet.condition.reset_index(drop=True))
    with pytest.raises(InputError, match="order is unclear"):
        estimate_effects(pd.DataFrame(logs.to_numpy()), labels, reference="control")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("by_name", [True, False])
def test_annotations_are_carried_and_numeric_ids_are_no_sample(logs, sheet, difference, by_name):
    genes = pd.DataFrame({"Entrez ID": range(100, 120), "symbol": "SEPT2", "Length": 900}, logs.index)
    values = pd.concat([genes, logs], axis=1).reset_index(drop=True)
    labels = sheet.condition if by_name else list(sheet.condition)
    effects = estimate_effects(values, labels, reference="control")
    assert_allclose(effects.estimate, difference, atol=1e-12)
    assert list(effects.names) == list(range(100, 120))
    assert list(effects.annotations) == ["symbol", "Length"]


def test_repeated_and_missing_gene_ids_keep_their_rows(logs, sheet, difference):
    logs.index = ["same"] * 18 + [None, ""]
    assert_allclose(compare(logs, sheet).estimate, difference, atol=1e-12)


def test_a_mismatch_lists_the_names(logs, sheet):
    with pytest.raises(InputError, match=r"Only in the matrix: 's3'\. Only in the sample sheet.*'typo'"):
        compare(logs, sheet.rename(index={"s3": "typo"}))
    with pytest.raises(InputError, match=r"matrix has 's1'.*have 'others1'"):
        compare(logs, sheet.add_prefix("other", axis=0))


def test_sample_numbers_that_match_nothing_are_not_taken_in_order(logs, sheet):
    with pytest.raises(InputError, match="do not match"):
        compare(logs, shuffled(sheet.assign(sample=range(18))).reset_index(drop=True))


def test_two_columns_that_could_name_the_samples_are_ambiguous(logs, sheet):
    sheet = sheet.assign(partner=sheet.index[::-1], own=sheet.index).reset_index(drop=True)
    with pytest.raises(InputError, match="'partner' and 'own' both"):
        compare(logs, sheet)


def test_a_subset_on_either_side_is_used_and_named(logs, sheet, assert_same):
    expected = compare(logs.iloc[:, 1:], sheet.iloc[1:])
    with pytest.warns(SetAsideWarning, match="not in the sample sheet: 's1'"):
        assert_same(compare(logs, sheet.iloc[1:]), expected)
    with pytest.warns(SetAsideWarning, match="not in the matrix: 's1'"):
        assert_same(compare(logs.iloc[:, 1:], sheet), expected)


def test_repeated_sample_names_cannot_be_joined(logs, sheet):
    with pytest.raises(InputError, match="repeat in the matrix: 's1'"):
        compare(logs.rename(columns={"s2": "s1"}), sheet)
    with pytest.raises(InputError, match="repeat in the sample sheet: 's1'"):
        compare(logs, sheet.rename(index={"s2": "s1"}))


def test_a_transposed_matrix_without_names_is_refused(logs, sheet):
    with pytest.raises(InputError, match="transposed"):
        estimate_effects(logs.T, list(sheet.condition), reference="control")


@pytest.mark.parametrize("by_name", [True, False])
def test_text_among_the_values_is_named(logs, sheet, by_name):
    values = logs.astype(object)
    values.loc["g2", "s4"] = "NA"
    labels = sheet.condition if by_name else list(sheet.condition)
    assert estimate_effects(values, labels, reference="control").df[1] == 15
    values.loc["g3", "s5"] = "oops"
    with pytest.raises(InputError, match="'oops' for gene 'g3' in sample 's5'"):
        estimate_effects(values, labels, reference="control")


@pytest.mark.parametrize(
    "container",
    [np.float32, np.uint32, np.asfortranarray, sparse.csr_array, sparse.csc_matrix, np.ma.masked_invalid],
)
def test_every_container_gives_the_dense_result(counts, sheet, assert_same, container):
    assert_same(compare(container(counts.to_numpy()), sheet), compare(counts, sheet))


def test_a_sheet_adds_to_a_study_and_its_weights_follow(logs, sheet, assert_same):
    weights = np.random.default_rng(0).uniform(0.5, 2, logs.shape)
    study = Study(logs, sheet[["age"]], weights=weights)
    options = {"reference": "control", "covariates": "age"}
    with pytest.warns(SetAsideWarning):
        effects = estimate_effects(study, "condition", samples=shuffled(sheet[["condition"]][2:]), **options)
    subset = Study(logs.iloc[:, 2:], sheet[2:], weights=weights[:, 2:])
    assert_same(effects, estimate_effects(subset, "condition", **options))


def test_matrices_past_the_limits_or_of_the_wrong_shape_are_refused():
    for values in (np.broadcast_to(1.5, (200_000, 10_000)), sparse.csr_array((30_000, 10_000))):
        with pytest.raises(InputError, match="limit"):
            estimate_effects(values, ["a", "b"] * 5_000, reference="a")
    with pytest.raises(InputError, match="shape"):
        estimate_effects(np.ones(4), ["a", "b"] * 2, reference="a")
    with pytest.raises(InputError, match="empty"):
        estimate_effects(np.ones((0, 4)), ["a", "b"] * 2, reference="a")


@pytest.mark.parametrize(
    "container",
    [list, np.array, pd.Categorical, pd.Series, pd.Index, lambda labels: np.array(labels)[:, None]],
)
@pytest.mark.parametrize("matrix", [np.array, pd.DataFrame])
def test_labels_without_names_follow_the_columns(logs, sheet, difference, matrix, container):
    values, labels = matrix(logs.to_numpy()), container(list(sheet.condition))
    assert_allclose(estimate_effects(values, labels, reference="control").estimate, difference, atol=1e-12)
    assert np.array_equal(values, logs)
    assert list(np.ravel(labels)) == list(sheet.condition)


@pytest.mark.parametrize("spelling", [int, str])
def test_a_list_follows_shuffled_numbered_columns(logs, sheet, difference, spelling):
    labels = shuffled(sheet.condition.reset_index(drop=True))
    values = pd.DataFrame(logs.to_numpy())[labels.index].rename(columns=spelling)
    design = np.c_[np.ones(18), labels == "treated"]
    for effects in (
        estimate_effects(values, list(labels), reference="control"),
        estimate_effects(values, labels, reference="control"),
        estimate_effects(values, design=design, contrast=[0, 1]),
    ):
        assert_allclose(effects.estimate, difference, atol=1e-12)
    with pytest.raises(InputError, match="order is unclear"):
        estimate_effects(values, labels.reset_index(drop=True), reference="control")


def test_shuffled_sample_numbers_are_not_taken_in_order(logs, sheet, difference):
    sheet = shuffled(sheet.assign(sample=range(18))).reset_index(drop=True)
    by_number = dict(zip(sheet["sample"], sheet.condition, strict=True))
    effects = estimate_effects(logs.to_numpy(), by_number, reference="control")
    assert_allclose(effects.estimate, difference, atol=1e-12)
    with pytest.raises(InputError, match="order is unclear"):
        compare(pd.DataFrame(logs.to_numpy()), sheet)


@pytest.mark.filterwarnings("error")
def test_samples_beside_another_tools_results_are_a_matrix(logs, sheet, difference):
    results = pd.DataFrame({"logFC": 1.0, "t": 2.0, "P.Value": 0.1}, logs.index)
    assert_allclose(compare(results.join(logs), sheet).estimate, difference, atol=1e-12)
    with pytest.raises(InputError, match="does not apply to a result table"):
        compare(results, sheet)
    with pytest.raises(InputError, match="which sample is which"):
        estimate_effects(logs, reference="control")
