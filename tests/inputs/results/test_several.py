"""Several comparisons in one table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from mixrank import InputError, estimate_effects
from mixrank.readers.files.load import load
from mixrank.readers.tables import is_result_table, result_effect_set

GENES = pd.Index([f"g{i:03d}" for i in range(200)], name="gene")


def results(seed):
    rng = np.random.default_rng(seed)
    t = rng.standard_t(8, len(GENES))
    columns = {"logFC": t * rng.uniform(0.2, 0.4, len(t)), "t": t, "P.Value": 2 * stats.t.sf(abs(t), 8)}
    return pd.DataFrame(columns, GENES)


DAYS = {f"day{i}": results(i) for i in range(3)}


def stacked(change=lambda part: part, **how):
    parts = [change(part).assign(Label=name) for name, part in DAYS.items()]
    return pd.concat(parts, **how)


LAYOUTS = {
    "by gene": stacked(),
    "sorted, with old row numbers": stacked(lambda t: t.sort_values("t").reset_index()),
    "with new row numbers": stacked(lambda t: t.reset_index(names="molecule"), ignore_index=True),
    "shuffled": stacked().sample(frac=1, random_state=0),
    "each lacks some": stacked(lambda t: t[np.round(t["t"] * 1e6) % 3 > 0]),
    "R's distinct row names": stacked(lambda t: t.assign(symbol=t.index)).set_axis(
        [f"{gene}{i or ''}" for i in range(3) for gene in GENES]
    ),
    "with a verdict": stacked(lambda t: t.assign(up=t["t"] > 0)),
    "two levels of rows": pd.concat(DAYS, names=["Label"]),
    "labels below the genes": pd.concat(DAYS, names=["Label"]).swaplevel(),
    "labels as the index": stacked().reset_index().set_index("Label"),
    "suffixes": pd.concat([part.add_suffix(f".{name}") for name, part in DAYS.items()], axis=1),
    "prefixes": pd.concat([part.add_prefix(f"{name}_") for name, part in DAYS.items()], axis=1),
    "two levels of columns": pd.concat(DAYS, axis=1),
}


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_comparisons_are_never_pooled(layout, saved, tmp_path):
    frame = LAYOUTS[layout]
    if saved:
        frame.to_csv(tmp_path / "t.csv")
        frame = load(tmp_path / "t.csv")
    with pytest.raises(InputError, match=r"('Label'|'[^']*logFC[^']*').*`rank_many`"):
        estimate_effects(frame)
    found = result_effect_set(frame)
    assert sorted(found) == list(DAYS)
    for name, effects in found.items():
        assert effects.usable.sum() > 100
        expected = DAYS[name].loc[effects.index[effects.usable]]
        assert_allclose(effects.se[effects.usable], expected["logFC"] / expected["t"])


@pytest.mark.parametrize("names", [("", ""), ("", ".1"), ("_x", "_y"), ("", "2")])
def test_columns_that_a_join_left_repeated(names):
    frame = pd.concat([results(i).add_suffix(name) for i, name in enumerate(names)], axis=1)
    with pytest.raises(InputError, match="2 comparisons side by side"):
        estimate_effects(frame)
    for seed, effects in enumerate(result_effect_set(frame).values()):
        assert_allclose(effects.estimate, results(seed)["logFC"])


def test_one_side_can_be_named():
    effects = estimate_effects(LAYOUTS["suffixes"], estimate="logFC.day1")
    assert_allclose(effects.estimate / effects.se, DAYS["day1"]["t"])
    assert effects.annotations is None


def test_two_columns_of_labels_and_a_cut_comparison():
    cut = DAYS["day2"].nsmallest(60, "P.Value").query("`P.Value` < 0.1")
    parts = [
        stacked().assign(cluster=0),
        stacked(lambda t: t if t is not DAYS["day2"] else cut).assign(cluster=1),
    ]
    found = result_effect_set(pd.concat(parts), within="cluster")
    assert [*found, *found.skipped] == [f"{day} in {cluster}" for cluster in (0, 1) for day in DAYS]


def test_repeated_symbols_are_no_stack_and_hide_none():
    rng = np.random.default_rng(0)
    symbols = pd.Index(rng.integers(0, 80, len(GENES)).astype(str), name="symbol")
    one = results(0).set_axis(symbols).assign(up=lambda t: t["t"] > 0, chr=rng.integers(1, 5, len(GENES)))
    assert len(estimate_effects(one)) == len(GENES)
    with pytest.raises(InputError, match="'Label'"):
        estimate_effects(stacked(lambda t: t.set_axis(symbols)))
    with pytest.raises(InputError, match="one comparison"):
        result_effect_set(one)


def test_samples_are_not_taken_for_statistics():
    assert not is_result_table(pd.DataFrame(1, GENES, ["B_1", "T_1", "beta_1", "B_2", "T_2", "beta_2"]))
    assert not is_result_table(pd.DataFrame(7, GENES, ["Diff1", "Diff2", "P1", "P2"]))


def test_a_stack_shows_in_its_adjustments_when_r_has_renamed_the_genes():
    frame = stacked(lambda t: t.assign(padj=stats.false_discovery_control(t["P.Value"])))
    frame.index = frame["Label"] + "." + frame.index
    with pytest.raises(InputError, match="'Label'"):
        estimate_effects(frame)
    assert len(estimate_effects(frame.assign(padj=stats.false_discovery_control(frame["P.Value"])))) == 600
    with pytest.raises(InputError, match="no column tells them apart"):
        estimate_effects(frame.drop(columns="Label").set_axis(stacked().index))


def test_both_columns_of_labels_are_found():
    found = result_effect_set(pd.concat([stacked().assign(cluster=name) for name in "AB"]))
    assert sorted(found) == [f"{cluster} in {day}" for cluster in "AB" for day in DAYS]


def test_sides_in_different_orders_are_never_read_under_one_list_of_genes():
    sides = [results(0).reset_index(), results(1).sort_values("t").reset_index()]
    with pytest.raises(InputError, match="another order"):
        result_effect_set(pd.concat(sides, axis=1))
    assert len(result_effect_set(pd.concat([sides[0], results(1).reset_index()], axis=1))) == 2


def test_a_sheet_for_each_comparison(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for name, part in DAYS.items():
            part.sort_values("t").to_excel(book, sheet_name=name)
    for name, effects in result_effect_set(load(tmp_path / "t.xlsx", many=True)).items():
        assert_allclose(effects.estimate, DAYS[name].loc[effects.index, "logFC"])


@pytest.mark.parametrize(
    "rename", ["{gene}", "{gene}{turn}", "{gene}.{turn}", "{day}.{gene}", "{gene}...{row}"]
)
def test_a_stack_shows_in_its_row_names_alone(rename):
    parts = [part.sort_values("t") for part in DAYS.values()]
    frame = pd.concat(parts)
    frame.index = [
        rename.format(gene=gene, turn=row // 200 or "", day=f"day{row // 200}", row=row + 1).rstrip(".")
        for row, gene in enumerate(frame.index)
    ]
    with pytest.raises(InputError, match=r"stacks several.*`rank_many`"):
        estimate_effects(frame)


def test_numbered_genes_and_a_few_repeats_are_no_stack():
    frame = pd.concat([results(i) for i in range(10)])
    numbered = frame.set_axis([f"gene{i}" for i in range(2000)])
    for one in (numbered, numbered.sort_values("t"), pd.concat([numbered, numbered[:50]])):
        assert len(estimate_effects(one)) == len(one)


def test_a_small_comparison_below_a_large_one():
    frame = pd.concat([results(0).assign(Label="common"), results(1)[:25].assign(Label="rare")])
    with pytest.raises(InputError, match="'Label'"):
        estimate_effects(frame)
    assert result_effect_set(frame)["rare"].usable.sum() == 25


@pytest.mark.parametrize("column", ["t", "se", "F"])
def test_a_test_under_any_name_is_known_by_the_p_values(column):
    known = results(0).assign(se=lambda t: t["logFC"] / t["t"], F=lambda t: t["t"] ** 2)
    frame = known[["logFC", "P.Value"]].assign(volcano=-np.log10(known["P.Value"]))
    with pytest.raises(InputError, match="no standard error"):
        estimate_effects(frame)
    effects = estimate_effects(frame.assign(mystery=known[column]))
    clear = known["t"].abs() > 0.1
    assert_allclose(effects.se[clear], known["se"][clear])
    assert_allclose(effects.df, 8, rtol=1e-3)


def test_flagged_rows_of_a_table_are_set_aside():
    frame = results(0).rename(index={"g000": "REV__P1"}).assign(Contaminant=GENES == "g001")
    frame["Majority protein IDs"] = GENES.where(GENES != "g002", "CON__P2")
    assert estimate_effects(frame).count_set_aside() == {
        "flagged as a decoy": 1,
        "flagged as a contaminant": 2,
    }


def test_the_statistic_of_another_comparison_gives_no_error_for_this_one():
    with pytest.raises(InputError, match="signs of 'logFC' and 't'"):
        estimate_effects(results(0).assign(logFC=results(1)["logFC"]))


def test_an_effect_under_a_longer_name():
    effects = estimate_effects(results(0).rename(columns={"logFC": "Log2 fold change (KO/WT)"}))
    assert_allclose(effects.estimate, results(0)["logFC"])
    assert effects.comparison.units == "log2 fold change"


def test_tables_pasted_below_each_other(tmp_path):
    (tmp_path / "t.csv").write_text(results(0).to_csv() + results(1).to_csv())
    with pytest.raises(InputError, match="stacks several"):
        estimate_effects(tmp_path / "t.csv")
