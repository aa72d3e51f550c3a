import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixrank import InputError, SetAsideWarning, estimate_effects, rank
from mixrank.core.study import Study

AS_GIVEN = {"normalize": False, "sample_weights": False}


@pytest.fixture
def fit(sheet):
    return lambda values, **options: estimate_effects(values, sheet.condition, reference="control", **options)


def test_counts_take_the_counts_route_and_say_so(counts, sheet):
    with pytest.warns(SetAsideWarning):
        ranking = rank(counts.astype(float), sheet.condition, reference="control")
    assert ranking.effects.comparison.source == "counts"
    assert list(ranking.table.index) == list(counts.index)
    assert all(gene.endswith("0") for gene in ranking.top(30).index)


def test_large_fractions_ask_for_the_scale(counts, fit, assert_same):
    with pytest.raises(InputError, match="scale="):
        fit(counts + 0.001)
    estimated = fit(counts + 1e-6, scale="counts")
    assert_allclose(estimated.estimate, fit(counts).estimate, atol=5e-3)
    assert fit(counts, scale="log").comparison.source == "log expression values"
    with pytest.raises(InputError, match="must be"):
        fit(counts, scale="tpm")


@pytest.mark.parametrize(
    ("scale", "message"), [(None, "no negative values"), ("counts", "cannot be negative")]
)
def test_negative_counts_are_refused(counts, fit, scale, message):
    counts.iloc[-1, -1] = -1
    with pytest.raises(InputError, match=message):
        fit(counts, scale=scale)


def test_linear_values_are_logged(logs, fit, assert_same):
    assert_same(fit(2**logs, scale="linear"), fit(logs))


def test_linear_values_with_zeros_give_the_same_effects_in_any_units(counts, fit, assert_same):
    effects = fit(counts - 1.0, scale="linear", **AS_GIVEN)
    assert np.isfinite(effects.estimate).all()
    assert_same(fit((counts - 1.0) * 1e-4, scale="linear", **AS_GIVEN), effects)


@pytest.mark.parametrize("ddof", [0, 1])
def test_unit_variance_data_is_in_sd_units(logs, fit, ddof):
    scaled = logs.sub(logs.mean(axis=1), axis=0).div(logs.std(axis=1, ddof=ddof), axis=0)
    assert fit(scaled.round(3)).comparison.units == "SD units"
    assert fit(logs).comparison.units == "log fold change"


def test_centred_logs_of_about_unit_variance_are_still_logs():
    values = np.random.default_rng(0).normal(size=(200, 1000))
    assert estimate_effects(values, [False, True] * 500).comparison.units == "log fold change"


def test_the_log_of_zero_is_missing(logs, fit, assert_same):
    logs.iloc[0, :3] = -np.inf, np.inf, -np.inf
    effects = fit(logs)
    assert_same(effects, fit(logs.replace([np.inf, -np.inf], np.nan)))
    assert any("log(0)" in step.summary() for step in effects.comparison.steps)


def test_genes_without_enough_values_keep_their_rows(logs, fit, difference):
    logs.iloc[0] = np.nan
    logs.iloc[1, ::2] = np.nan
    logs.iloc[2, 2:] = np.nan
    effects = fit(logs)
    assert effects.count_set_aside() == {"too many missing values": 3}
    assert_allclose(effects.estimate, [np.nan] * 3 + list(difference[3:]), atol=1e-12)
    assert np.isfinite(effects.residuals).all()


def test_a_group_with_no_values_is_an_error(logs, fit):
    logs.iloc[:, ::2] = np.nan
    for values in (logs, logs * np.nan):
        with pytest.raises(InputError, match="No gene has enough values"):
            fit(values)


def test_missing_counts_are_not_zeros(counts, fit):
    complete = fit(counts)
    gene = counts.sum(axis=1).argmax()
    counts = counts.astype(float)
    counts.iloc[gene, 0] = np.nan
    counts.iloc[:2, 1] = np.inf, -np.inf
    effects = fit(counts)
    assert effects.df[gene] == 15
    assert np.nanmax(np.abs(effects.estimate - complete.estimate)[2:]) < 0.1


def test_constant_genes_get_exact_finite_effects_and_do_not_lead(sheet):
    rng = np.random.default_rng(0)
    treated = (sheet.condition == "treated").to_numpy()
    values = rng.normal(8, 0.3, (500, 18)) + np.outer(np.arange(500) >= 450, 2 * treated)
    values[0], values[1], values[2] = 7.1, 7.1 + 0.1 * treated, 0
    effects = estimate_effects(values, treated, **AS_GIVEN)
    assert_allclose(effects.estimate[:3], [0, 0.1, 0], rtol=1e-12)
    assert not effects.se[:3].any()
    table = rank(values, treated).table[:3]
    assert np.isfinite(table.pm).all()
    assert (table["rank"] > 50).all()


def test_a_gene_with_no_counts_in_one_group_gets_a_finite_effect(counts, sheet, fit):
    counts.iloc[0] = np.where(sheet.condition == "treated", 100, 0)
    effects = fit(counts)
    assert 6 < effects.estimate[0] < 12
    assert effects.unscaled_se[0] > np.nanmedian(effects.unscaled_se)


def test_the_order_of_genes_and_samples_changes_nothing(counts, fit):
    effects = fit(counts)
    order = np.random.default_rng(0).permutation(len(counts))
    other = fit(counts.iloc[order, ::-1])
    assert_allclose(other.estimate, effects.estimate[order], atol=1e-10)
    assert_allclose(other.se, effects.se[order], rtol=1e-10)


def test_a_change_of_units_scales_the_effects(stored, fit):
    logs = stored("logs")
    effects = fit(logs)
    for factor in (1e-12, np.log(2), 1e12):
        other = fit((logs + 100) * factor, scale="log")
        assert_allclose(other.estimate / factor, effects.estimate, atol=1e-10)
        assert_allclose(other.se / factor, effects.se)


def test_tallies_of_unassigned_reads_are_no_genes(counts, fit):
    tally = pd.DataFrame([np.arange(18) * 10**6], ["__no_feature"], counts.columns)
    effects = fit(pd.concat([counts, tally]))
    assert_allclose(effects.estimate, [*fit(counts).estimate, np.nan])
    assert "tally" in effects.set_aside[-1]


def test_given_library_sizes_replace_tmm(counts, sheet, fit):
    sizes = np.where(sheet.condition == "treated", 2e5, 1e5)
    doubled, equal = (fit(Study(counts, library_sizes=s)) for s in (sizes, np.full(18, 1e5)))
    assert np.nanmedian(doubled.estimate - equal.estimate) == pytest.approx(-1, abs=1e-3)


def test_unusable_counts_name_their_cause(counts, fit):
    with pytest.raises(InputError, match="no usable counts: 's3'"):
        fit(counts.assign(s3=0))


@pytest.mark.parametrize(
    ("encode", "scale"),
    [
        (lambda logs: logs + 15, None),
        (lambda logs: logs + 15, "log"),
        (lambda logs: (2 ** (logs + 15)).round(), "linear"),
        (lambda logs: 2 ** (logs - 9), "linear"),
    ],
    ids=["logs", "stated logs", "intensities", "small units"],
)
def test_zeros_that_stand_apart_are_missing_values(fit, assert_same, encode, scale):
    rng = np.random.default_rng(0)
    values = encode(rng.normal(8, 2, (300, 1)) + rng.normal(0, 0.2, (300, 18)))
    lost = rng.random(values.shape) < 0.1
    with_zeros = np.where(lost, 0, values)
    effects = fit(with_zeros, scale=scale)
    assert_same(effects, fit(np.where(lost, np.nan, values), scale=scale))
    assert f"{lost.sum()} zeros" in effects.comparison.steps[0].summary()
    assert not np.isnan(with_zeros).any()


@pytest.mark.parametrize("depth", [0.02, 1, 30])
def test_zeros_among_counted_values_are_low_values(fit, depth):
    rng = np.random.default_rng(0)
    reads = rng.poisson(depth * rng.lognormal(1, 2, (2000, 1)) * rng.gamma(10, 0.1, (2000, 18)))
    rates = reads / rng.lognormal(0, 1, (2000, 1))
    tpm, cpm = 1e6 * rates / rates.sum(axis=0), 1e6 * reads / reads.sum(axis=0)
    for values, scale in ((tpm, "linear"), (cpm, "linear"), (np.log2(cpm + 1), "log"), (reads, "linear")):
        assert not np.isnan(fit(values, scale=scale, **AS_GIVEN).values).any()


@pytest.mark.parametrize("absent", [0, np.nan])
def test_rounded_intensities_do_not_pass_for_counts(logs, fit, absent):
    lost = np.random.default_rng(0).random(logs.shape) < 0.1
    with pytest.raises(InputError, match='scale="linear"'):
        fit((2 ** (logs + 10)).round().mask(lost, absent))


def test_a_stated_scale_beats_the_readers_and_the_values(logs, fit, assert_same):
    assert_same(fit(Study(2**logs, scale="log", units="SD units"), scale="linear"), fit(logs))
    scaled = logs.sub(logs.mean(axis=1), axis=0).div(logs.std(axis=1), axis=0) + 9
    assert fit(scaled, scale="linear").comparison.units == "log2 fold change"


def test_small_linear_values_are_told_from_logs(counts, fit):
    with pytest.raises(InputError, match="unlogged"):
        fit(100 * counts / counts.sum())
    for values in (np.log2(counts + 1), np.log1p(1e6 * counts / counts.sum()), np.log10(counts + 1)):
        assert fit(values).comparison.source == "log expression values"
