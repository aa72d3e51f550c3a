"""Sample names as pipelines write them, sheets with a row for each lane, and flagged rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixrank import InputError, SetAsideWarning, estimate_effects

pytestmark = pytest.mark.filterwarnings("error")


def compare(values, sheet, **options):
    plain = {"normalize": False, "sample_weights": False}
    return estimate_effects(values, "condition", samples=sheet, reference="control", **plain, **options)


def wrapped(logs, pattern):
    return logs.set_axis([pattern.format(name, at + 1) for at, name in enumerate(logs)], axis=1)


@pytest.mark.parametrize(
    "pattern",
    [
        "bam/{0}_Aligned.sortedByCoord.out.bam",
        "quants/{0}/quant.sf",
        "star/{0}/{0}.sorted.bam",
        "D:\\runs\\2024_03_{0}.raw",
        "{0}_S{1}_L001",
        "[{1}] {0}.htrms.PG.Quantity",
        "LFQ.intensity.{0}",
        "Sample{0}",
        "RUN{0}counts",
    ],
)
def test_text_around_every_name_does_not_hinder_a_match(logs, sheet, difference, pattern):
    logs, sheet = logs.rename(columns=str.upper), sheet.rename(index=str.upper)
    for values in (wrapped(logs, pattern), wrapped(logs, pattern).T):
        assert_allclose(compare(values, sheet[::-1]).estimate, difference, atol=1e-12)


@pytest.mark.parametrize(
    ("in_matrix", "in_sheet"),
    [("{0}", "reads/{0}_R1.fastq.gz"), ("{0}", "study_{0}"), ("{0}.sorted.bam", "reads/{0}.fastq.gz")],
)
def test_the_sheet_may_have_such_text_too(logs, sheet, difference, in_matrix, in_sheet):
    effects = compare(wrapped(logs, in_matrix), wrapped(sheet.T, in_sheet).T[::-1])
    assert_allclose(effects.estimate, difference, atol=1e-12)


@pytest.mark.parametrize(
    ("in_matrix", "in_sheet"), [("brain_{0}", "liver_{0}"), ("lib_{1}", "mouse_{1}"), ("{0}00", "{0}")]
)
def test_other_samples_are_not_matched_by_a_part_of_their_names(logs, sheet, in_matrix, in_sheet):
    sheet = wrapped(sheet.T, in_sheet).T.assign(order=range(1, 19))
    with pytest.raises(InputError, match="do not match"):
        compare(wrapped(logs, in_matrix), sheet)


FAMILIES = {
    "MaxQuant": (["Peptides {0}", "Intensity {0}", "LFQ intensity {0}"], "Intensity", 1),
    "FragPipe": (["{0} Spectral Count", "{0} MaxLFQ Intensity", "{0} Intensity"], "intensity", 2),
    "Spectronaut": (["[{1}] {0}.raw.PG.Quantity", "[{1}] {0}.raw.PG.IBAQ"], "PG.Quantity", 0),
    "channels": (["Reporter intensity 1 {0}", "Reporter intensity 2 {0}"], "Reporter intensity 2", 1),
}


@pytest.mark.parametrize(("patterns", "wanted", "right"), FAMILIES.values(), ids=FAMILIES)
def test_one_of_several_columns_for_each_sample_is_picked(logs, sheet, difference, patterns, wanted, right):
    parts = [wrapped(logs * (1 + (at != right)), pattern) for at, pattern in enumerate(patterns)]
    values = pd.concat([pd.DataFrame({"Score": 1.5, "Intensity": 9.5}, logs.index), *parts], axis=1)
    with pytest.raises(InputError, match=f"(?i)several columns: .*{wanted}'.*columns="):
        compare(values, sheet)
    effects = compare(values, sheet[::-1], columns=wanted)
    assert_allclose(effects.estimate, difference, atol=1e-12)
    assert list(effects.annotations) == ["Score", "Intensity"]
    with (
        pytest.warns(SetAsideWarning, match="1 sample not in the sample sheet")
        if right < 1
        else pytest.warns()
    ):
        assert compare(values, sheet[1:], columns=wanted).comparison.n_replicates == 17
    with pytest.raises(InputError, match=f"(?i)named like 'Area'.*{wanted}"):
        compare(values, sheet, columns="Area")


def test_names_that_differ_only_in_a_sign_stay_apart(logs, sheet, difference):
    names = [f"CD4{sign}{number}" for number in range(9) for sign in "+-"]
    values = wrapped(logs.set_axis(names, axis=1), "counts/{0}.txt")
    assert_allclose(compare(values, sheet.set_axis(names)[::-1]).estimate, difference, atol=1e-12)


def test_a_family_can_be_picked_for_a_list_of_labels(logs, sheet, difference):
    values = pd.concat([wrapped(2 * logs, "Intensity {0}"), wrapped(logs, "LFQ intensity {0}")], axis=1)
    options = {"group": list(sheet.condition), "reference": "control", "normalize": False}
    with pytest.raises(InputError, match="columns="):
        estimate_effects(values, **options)
    effects = estimate_effects(values, columns="LFQ intensity", sample_weights=False, **options)
    assert_allclose(effects.estimate, difference, atol=1e-12)


def test_a_mismatch_quotes_samples_and_stays_short(logs, sheet):
    notes = pd.DataFrame({"Chr": "1", "Length": 9, "Score": 0.5, "Peptide count": 3}, logs.index)
    with pytest.raises(InputError, match=r"matrix has '/very.*lib1\.bam'") as error:
        compare(notes.join(wrapped(logs, "/very" + "/long" * 50 + "/lib{1}.bam")), sheet)
    assert len(str(error.value)) < 400
    with pytest.raises(InputError, match=r"Only in the matrix: 's3\.cram'\. Only in .*'typo'"):
        compare(notes.join(wrapped(logs, "{0}.cram")), sheet.rename(index={"s3": "typo"}))


@pytest.mark.parametrize("pattern", ["{0}", "{0}.markdup.cram"])
def test_rows_that_agree_on_the_design_are_one_sample(logs, sheet, assert_same, pattern):
    lanes = pd.concat([sheet.assign(lane="L1"), sheet[4:].assign(lane="L2", age=np.nan)])
    lanes = lanes.rename_axis("sample").reset_index()[::-1]
    values = wrapped(logs, pattern)
    assert_same(compare(values, lanes, covariates="age"), compare(logs, sheet, covariates="age"))
    with pytest.raises(InputError, match="'s5' has several rows, which differ in 'lane'"):
        compare(values, lanes, covariates="lane")


@pytest.mark.parametrize("marks", [("+", np.nan), ("+", ""), (True, False), (1, 0), ("TRUE", "FALSE")])
def test_flagged_rows_are_set_aside(logs, sheet, marks):
    flags = {"Reverse": [marks[at != 0] for at in range(20)], "Only identified by site": np.nan}
    flags["Potential contaminant"] = [marks[at not in (1, 2)] for at in range(20)]
    effects = compare(logs.assign(**flags).rename(index={"g4": "CON__P02768", "g5": "REV1"}), sheet)
    assert effects.count_set_aside() == {"flagged as a contaminant": 3, "flagged as a decoy": 1}
    assert not effects.usable[:4].any()


def test_a_column_of_other_values_is_no_flag(logs, sheet):
    assert compare(logs.assign(Reverse=["+"] + ["ACGT"] * 19), sheet).usable.all()


def test_polars_tables_are_read(logs, sheet, difference):
    polars = pytest.importorskip("polars")
    values, samples = (polars.from_pandas(frame.reset_index()) for frame in (logs, sheet[::-1]))
    effects = compare(values.lazy(), samples)
    assert_allclose(effects.estimate, difference, atol=1e-12)
    assert list(effects.names) == list(logs.index)


def test_a_mudata_is_told_to_pass_one_modality(sheet):
    data = type("MuData", (), {"__module__": "mudata._core", "mod": {"rna": None, "adt": None}})()
    with pytest.raises(InputError, match=r"'rna', 'adt'. Pass one .*mdata\['rna'\]"):
        estimate_effects(data, "condition")
