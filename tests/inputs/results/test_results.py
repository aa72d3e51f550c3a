"""Result tables, against real outputs of limma, edgeR, DESeq2 and PyDESeq2."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mixrank
from mixrank import InputError, estimate_effects

REFERENCES = Path(__file__).parent / "references"


def table(name):
    return pd.read_csv(REFERENCES / f"{name}.csv.gz", index_col=0)


TRUTH = table("truth")


@pytest.mark.parametrize(
    ("name", "truth"), [("limma", "limma"), ("limma_missing", "missing"), ("limma_treat_confint", "limma")]
)
def test_limma_tables_give_the_fit_back(name, truth):
    effects = estimate_effects(REFERENCES / f"{name}.csv.gz")
    assert_allclose(effects.estimate, table(name)["logFC"])
    assert_allclose(effects.se, TRUTH[f"{truth}_se"], rtol=1e-6)
    assert_allclose(effects.mean, table(name)["AveExpr"])
    assert_allclose(effects.df, TRUTH[f"{truth}_df"], rtol=1e-3)
    assert effects.unscaled_se is None, "it must not be moderated twice"


@pytest.mark.parametrize("name", ["limma", "limma_missing", "edger_ql"])
def test_the_ranking_keeps_the_tools_pvalues(name):
    p = table(name).filter(regex=r"^P\.?Value").squeeze()
    assert_allclose(mixrank.rank(table(name)).table["pvalue"][p < 0.9], p[p < 0.9], rtol=1e-3)


@pytest.mark.parametrize("digits", ["%.2f", "%.3g", "%.4f"])
def test_rounded_tables_lose_no_gene(tmp_path, digits):
    table("limma").to_csv(tmp_path / "t.csv", float_format=digits)
    effects = estimate_effects(tmp_path / "t.csv")
    assert effects.usable.all()
    assert np.median(np.abs(effects.se / TRUTH["limma_se"] - 1)) < 0.03
    assert np.median(effects.df) == pytest.approx(TRUTH["limma_df"].iloc[0], rel=0.3)
    table("deseq2").to_csv(tmp_path / "d.csv", float_format=digits)
    assert estimate_effects(tmp_path / "d.csv").usable.sum() == 198


def test_a_t_of_zero_takes_a_typical_standard_error():
    results = table("limma")
    results.loc["g005", ["logFC", "t", "P.Value", "adj.P.Val"]] = 0, 0, 1, 1
    effects = estimate_effects(results)
    assert effects.se[4] == pytest.approx(TRUTH["limma_se"].median(), rel=0.5)
    assert "1 of the genes" in effects.comparison.steps[-1].summary()


@pytest.mark.parametrize(
    ("name", "df", "off"), [("edger_ql", TRUTH["edger_df"], 1e-3), ("edger_lrt", 8 + 1, 0.4)]
)
def test_edger_errors_are_near_deseq2s_and_called_approximate(name, df, off):
    effects = estimate_effects(table(name))
    assert np.nanmedian(np.abs(effects.se / table("deseq2")["lfcSE"] - 1)) < 0.15
    assert_allclose(effects.df, df, rtol=off)
    assert "approximate" in effects.comparison.steps[1].summary()


@pytest.mark.parametrize("test", ["", "_lrt", "_greaterAbs", "_lessAbs", "_greater", "_less"])
def test_deseq2_errors_never_come_from_stat(test):
    results = table(f"deseq2{test}")
    effects = estimate_effects(results)
    assert_allclose(effects.se[2:], results["lfcSE"][2:])
    assert_allclose(effects.mean[2:], np.log2(results["baseMean"][2:] + 0.5))
    assert effects.count_set_aside() == {"no counts": 1, "count outlier": 1}


def test_a_diverged_deseq2_fit_does_not_lead_the_list():
    results = table("deseq2")
    results.loc["g003"] = 21.0, 22.4, 2.5, 8.96, 3.25e-19, 1e-17
    results.loc["g004"] = 5000.0, 15.5, 1.2, 12.92, 3.6e-38, 1e-36
    with pytest.warns(mixrank.SetAsideWarning, match="diverged: 1"):
        assert mixrank.rank(results).top(1).index[0] == "g004"


def test_the_newer_threshold_test_of_deseq2_is_recognised():
    results = table("deseq2").dropna(subset="pvalue").drop(columns="padj")
    size, se = results["log2FoldChange"].abs(), results["lfcSE"]
    results["pvalue"] = stats.norm.sf((size - 0.3) / se) + stats.norm.sf((size + 0.3) / se)
    assert_allclose(estimate_effects(results).se, se)


@pytest.mark.parametrize("factor", [0.8, 1.25])
def test_deseq2_disagreement_is_refused_in_either_direction(factor):
    results = table("deseq2")
    with pytest.raises(InputError, match="before lfcShrink"):
        estimate_effects(results.assign(lfcSE=results["lfcSE"] * factor))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("limma_treat", "topTreat"),
        ("limma_f", "several coefficients"),
        ("edger_f", "several coefficients"),
        ("edger_exact", "no standard error"),
        ("edger_treat", "no standard error"),
        ("deseq2_shrunk", "before lfcShrink"),
    ],
)
def test_tables_with_no_honest_error_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        estimate_effects(table(name))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("p_val avg_log2FC pct.1 pct.2 p_val_adj", "marker table"),
        ("scores logfoldchanges pvals pvals_adj", "marker table"),
        ("baseMean log2FoldChange lfcSE svalue", "s-values"),
        ("baseMean log2FoldChange lfcSE", "pvalue column"),
        ("s1 s2 B F t", "`group=`"),
    ],
)
def test_refusals_by_column_names(columns, message):
    with pytest.raises(InputError, match=message):
        estimate_effects(pd.DataFrame(0.5, index=["a", "b"], columns=columns.split()))


def test_limma_on_unlogged_data_is_refused():
    results = table("limma")
    results[["logFC", "AveExpr"]] *= 100
    with pytest.raises(InputError, match="unlogged"):
        estimate_effects(results)


@pytest.mark.parametrize(
    "cut",
    [
        lambda t: t.nsmallest(10, "P.Value"),
        lambda t: t.nsmallest(160, "P.Value"),
        lambda t: t[t["adj.P.Val"] < 0.05].round(3),
        lambda t: t.nsmallest(50, "P.Value").drop(columns="adj.P.Val"),
        lambda t: t[t["logFC"].abs() > 0.3].drop(columns=["P.Value", "adj.P.Val"]),
        lambda t: t[t["logFC"] > 0],
        lambda t: pd.concat([t.nsmallest(5, "P.Value")] * 4).drop(columns="adj.P.Val"),
        lambda t: pd.concat([t[t["P.Value"] < 0.3]] * 20, ignore_index=True).drop(columns="adj.P.Val"),
    ],
)
def test_tables_cut_by_their_results_are_refused(cut):
    with pytest.raises(InputError, match="cut down"):
        estimate_effects(cut(table("limma")))


def test_the_refusal_recovers_the_number_of_tests():
    with pytest.raises(InputError, match=r"has 20, .* about 200 tests"):
        estimate_effects(table("limma").nsmallest(20, "P.Value"))


def test_subsets_by_annotation_and_other_adjustments_are_no_cuts():
    results = table("limma")
    assert len(estimate_effects(results.iloc[::2])) == 100
    results["adj.P.Val"] = np.minimum(results["P.Value"] * 200, 1)
    assert len(estimate_effects(results)) == 200


def test_identifiers_and_annotations_reach_the_table():
    results = table("limma").assign(symbol="SEPT2", entrez=range(200)).rename_axis("probe").reset_index()
    results = results.sort_values("t").rename(columns=str.upper)
    before = results.copy()
    ranked = mixrank.rank(results).table
    assert list(ranked.index) == list(results["PROBE"])
    assert list(ranked.columns[:3]) == ["SYMBOL", "ENTREZ", "effect"]
    assert list(ranked["ENTREZ"]) == list(results["ENTREZ"])
    pd.testing.assert_frame_equal(results, before)


def test_named_columns():
    frame = pd.DataFrame({"id": list("abcde"), "slope": 1.0, "Err": [1, 0, -1, np.inf, np.nan], "n": np.inf})
    effects = estimate_effects(frame, estimate="slope", se="err", df="n")
    assert list(effects.index[effects.usable]) == ["a"]
    assert_allclose(effects.df, np.inf)
    assert_allclose(estimate_effects(frame, estimate="slope", se="Err", df=4).df, 4)
    with pytest.raises(InputError, match="'sd' is not among 'slope'"):
        estimate_effects(frame, estimate="slope", se="sd")
    with pytest.raises(InputError, match="both"):
        estimate_effects(frame, estimate="slope")


def test_faulty_columns_are_named():
    results = table("limma").astype({"t": object})
    with pytest.raises(InputError, match="more than one column named 'logFC'"):
        estimate_effects(pd.concat([results, results["logFC"]], axis=1))
    results.loc["g007", "t"] = "oops"
    with pytest.raises(InputError, match="'t' holds the text 'oops' for g007"):
        estimate_effects(results)


def test_mixranks_own_table_reads_back(tmp_path):
    ranking = mixrank.rank(table("limma").drop(columns="AveExpr").assign(symbol="x"))
    ranking.save(tmp_path / "ranked.tsv")
    again = mixrank.rank(tmp_path / "ranked.tsv").table
    pd.testing.assert_frame_equal(again, ranking.table, check_names=False, rtol=1e-3, atol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_pydeseq2_objects_and_tables():
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    rng = np.random.default_rng(0)
    group = np.repeat(["a", "b"], 4)
    mean = 100 * 2 ** np.outer(group == "b", rng.normal(size=60) * (rng.random(60) < 0.3))
    counts = pd.DataFrame(rng.negative_binomial(10, 10 / (10 + mean)), list("stuvwxyz")).add_prefix("g")
    samples = pd.DataFrame({"group": group}, counts.index)
    dds = DeseqDataSet(counts=counts, metadata=samples, design="~group", quiet=True, n_cpus=1)
    dds.deseq2()
    results = DeseqStats(dds, ["group", "b", "a"], quiet=True, n_cpus=1)
    with pytest.raises(InputError, match="summary"):
        estimate_effects(results)

    results.summary()
    assert estimate_effects(results).comparison.label == "b vs a"
    assert estimate_effects(results).df == 8 + 1
    for data in (results, results.results_df):
        assert_allclose(estimate_effects(data).se, results.results_df["lfcSE"])
    results.summary(lfc_null=0.3, alt_hypothesis="greaterAbs")
    assert_allclose(estimate_effects(results.results_df).se, results.results_df["lfcSE"])

    results.summary(lfc_null=0.3, alt_hypothesis=None)
    assert_allclose(estimate_effects(results.results_df).se, results.results_df["lfcSE"])

    results.summary(lfc_null=0, alt_hypothesis=None)
    results.lfc_shrink("group[T.b]")
    for data in (results, results.results_df):
        with pytest.raises(InputError, match="lfc_shrink"):
            estimate_effects(data)


def test_the_table_of_an_intercept_is_refused():
    levels = table("limma").assign(logFC=lambda frame: frame["AveExpr"] + frame["logFC"] / 2)
    levels["t"] = levels["t"].abs()
    with pytest.raises(InputError, match="intercept or one group's mean"):
        estimate_effects(levels)


def test_deseq2_tails_follow_the_size_of_the_study():
    effects = estimate_effects(table("deseq2"))  # two groups of four, beside a third
    assert 7 <= effects.df <= 13
    assert effects.comparison.n_replicates is None
    assert "larger than DESeq2's" in effects.comparison.steps[-1].summary()
    given = estimate_effects(table("deseq2"), df=40)
    assert given.df == 40
    assert not any(step.summary() for step in given.comparison.steps)


@pytest.mark.filterwarnings("ignore")
def test_a_small_deseq2_study_with_no_effect_raises_no_alarm():
    rng, calls = np.random.default_rng(0), []
    for _ in range(5):
        mean = np.exp(rng.normal(4, 2, 5000))
        se = np.sqrt(4 / 6 * (3 / mean + 0.1)) / np.log(2)
        z = rng.standard_t(7, 5000)
        columns = {"baseMean": mean, "log2FoldChange": z * se, "lfcSE": se, "stat": z}
        results = pd.DataFrame(columns).assign(pvalue=2 * stats.norm.sf(abs(z)))
        calls.append([(mixrank.rank(results, df=df).table["svalue"] < 0.05).sum() for df in (None, np.inf)])
    honest, as_normal = np.median(calls, axis=0)
    assert honest == 0
    assert as_normal > 0


@pytest.mark.parametrize("df", [1, 2, 3, 7, 40])
def test_likelihood_ratio_tests_on_any_degrees_of_freedom(df):
    results = table("deseq2").dropna(subset="pvalue").drop(columns="padj")
    results["stat"] = results["stat"] ** 2 + np.random.default_rng(df).chisquare(df - 0.99, len(results))
    results["pvalue"] = stats.chi2.sf(results["stat"], df)
    assert_allclose(estimate_effects(results).se, results["lfcSE"])


@pytest.mark.parametrize(
    "tail",
    [
        lambda z, se: 2 * stats.t.sf(z, 9),
        lambda z, se: np.mean([stats.norm.sf(z - t / se) for t in np.linspace(-0.5, 0.5, 21)], axis=0) * 2,
    ],
    ids=["useT", "greaterAbsUPSHOT"],
)
def test_other_tails_of_the_wald_statistic_are_unshrunk(tail):
    results = table("deseq2").dropna(subset="pvalue").drop(columns="padj")
    results["pvalue"] = tail(results["stat"].abs(), results["lfcSE"])
    assert_allclose(estimate_effects(results).se, results["lfcSE"])


@pytest.mark.parametrize(
    ("names", "power", "source"),
    [
        ("estimate statistic p.value", 1, "a table of"),
        ("beta z P", 1, "a table of"),
        ("log2(FC) t_stat pval", 1, "a table of"),
        ("coef stat pval", 2, "a table of"),
        ("lfc f_statistic pval", 2, "glmGamPoi"),
        ("KO.logFC KO.t KO.P.Value", 1, "a table of"),
    ],
)
def test_any_effect_with_its_statistic_gives_the_error(names, power, source):
    limma = table("limma")
    columns = [limma["logFC"], limma["t"] ** power, limma["P.Value"]]
    effects = estimate_effects(pd.concat(columns, axis=1, keys=names.split()))
    sure = limma["t"].abs() > 0.1
    assert_allclose(effects.se[sure], TRUTH["limma_se"][sure.to_numpy()], rtol=1e-6)
    assert_allclose(effects.df, TRUTH["limma_df"], rtol=1e-3)
    assert source in effects.comparison.source


def test_a_threshold_under_use_t_is_unshrunk():
    results = table("deseq2_greaterAbs").drop(columns="padj")
    results["pvalue"] = 2 * stats.t.sf(results["stat"].abs(), 9)
    assert_allclose(estimate_effects(results).se[1:], results["lfcSE"][1:])


def test_deseq2_without_errors_is_read_from_its_statistic():
    wald = table("deseq2")
    assert_allclose(estimate_effects(wald.drop(columns="lfcSE")).se[2:], wald["lfcSE"][2:], rtol=1e-6)
    by_glmgampoi = wald.assign(lfcSE=np.nan, stat=wald["stat"] ** 2).drop(columns="padj")
    by_glmgampoi["pvalue"] = stats.f.sf(by_glmgampoi["stat"], 1, 15)
    effects, sure = estimate_effects(by_glmgampoi), wald["stat"].abs() > 0.1
    assert_allclose(effects.se[sure], wald["lfcSE"][sure], rtol=1e-6)
    assert_allclose(effects.df[sure], 15, rtol=1e-3)
    for name, message in [("deseq2_lrt", "several coefficients"), ("deseq2_greaterAbs", "lfcThreshold")]:
        with pytest.raises(InputError, match=message):
            estimate_effects(table(name).assign(lfcSE=np.nan))


def test_a_capped_fold_change_does_not_lead_the_list():
    results = table("edger_ql").set_axis(["lfc", "level", "f_statistic", "pval", "adj_pval"], axis=1)
    results.loc["g001", ["lfc", "f_statistic"]] = 10, 2 * np.log(2)  # a single count
    effects = estimate_effects(results[["lfc", "f_statistic"]])
    assert effects.estimate[0] == pytest.approx(np.log2(1.5 / 0.5))


def test_edgers_all_zero_genes_are_set_aside():
    results = table("edger_ql")
    results.iloc[:30] = 0, -1, 0, 1, 1
    assert estimate_effects(results).count_set_aside() == {"no counts": 30}


def test_msstats():
    limma = table("limma")
    columns = {"log2FC": limma["logFC"], "SE": limma["logFC"] / limma["t"], "Tvalue": limma["t"], "DF": 4}
    results = pd.DataFrame(columns).assign(Label="a-b", pvalue=2 * stats.t.sf(abs(limma["t"]), 4))
    results["adj.pvalue"] = stats.false_discovery_control(results["pvalue"])
    results.iloc[0] = [-np.inf, *[np.nan] * 3, "a-b", np.nan, 0]
    effects = estimate_effects(results)
    assert_allclose(effects.se[1:], TRUTH["limma_se"][1:])
    assert_allclose(effects.df[1:], 4)
    assert not effects.comparison.moderated
    assert "Choi" in effects.comparison.steps[0].cites()[0].reference
