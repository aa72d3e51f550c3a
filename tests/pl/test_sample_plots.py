import io
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import mixrank
from mixrank import InputError, pl
from mixrank.pl.canvas import shortened

PLOTS = [pl.sample_map, pl.gene_values, pl.heatmap]
STUDY = mixrank.simulate(300, 4, seed=1)
BASE = mixrank.rank(STUDY.matrix, STUDY.group, reference="control")
GROUPS = ["case", "control", "third"] * 3

pytestmark = pytest.mark.filterwarnings("error")


def with_samples(groups=GROUPS, missing=0.0, name="s{}", **comparison):
    """The second sample is flagged, and has a tenth of the others' weight."""
    rng, odd = np.random.default_rng(0), np.arange(len(groups)) == 1
    values = rng.normal(8, 1, (300, len(groups))) + np.linspace(0, 9, 300)[:, None]
    values[rng.random(values.shape) < missing] = np.nan
    columns = {"group": groups, "weight": np.where(odd, 0.1, 1), "flag": np.where(odd, "noisy", "")}
    samples = pd.DataFrame(columns, [name.format(i) for i in range(len(groups))])
    comparison = replace(BASE.effects.comparison, **comparison)
    return replace(BASE, effects=replace(BASE.effects, samples=samples, values=values, comparison=comparison))


def test_the_map_shows_the_components_of_the_better_measured_genes():
    ranking = with_samples()
    ax, values = pl.sample_map(ranking), ranking.effects.values
    upper = values[values.mean(axis=1) > np.median(values.mean(axis=1))]
    centred = upper - upper.mean(axis=1, keepdims=True)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    expected = (directions * np.sqrt(np.abs(variances)))[:, [-1, -2]]
    shown = {text.get_text(): text.xy for text in ax.texts}
    np.testing.assert_allclose(np.abs([shown[f"s{i}"] for i in range(9)]), np.abs(expected))
    assert f"{variances[-1] / variances.sum():.0%}" in ax.get_xlabel()

    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert legend == ["control (3)", "case (3)", "third (3)", "flagged"]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [shown["s1"]])
    flagged, sound, _ = ax.collections[0].get_sizes()
    assert flagged < sound / 5


def test_a_large_map_names_only_flagged_samples():
    assert [text.get_text() for text in pl.sample_map(with_samples(GROUPS * 50)).texts] == ["s1"]


def test_gene_values_shows_each_compared_sample_and_counts_the_missing():
    ranking = with_samples(missing=0.2)
    axes = pl.gene_values(ranking, 5)
    assert [ax.get_title() for ax in axes] == list(ranking.top(5).index)
    assert len(axes[0].figure.axes) == 5
    for ax, values in zip(axes, ranking.effects.values[ranking.top_rows(5)], strict=True):
        control, case, ring, crosses = (each.get_ydata() for each in ax.lines)
        np.testing.assert_array_equal([control, case], [values[1::3], values[::3]])
        np.testing.assert_array_equal(ring, values[[1]])
        assert len(crosses) == np.isnan([control, case]).sum()
        assert [label.get_text() for label in ax.get_xticklabels()] == ["control", "case"]


def test_the_heatmap_centres_each_gene_and_puts_the_reference_first():
    ranking = with_samples(missing=0.1)
    ax = pl.heatmap(ranking, genes=["gene7", "gene2"])
    values = ranking.effects.values[[6, 1]][:, [1, 4, 7, 0, 3, 6]]
    centred = values - np.nanmean(values, axis=1, keepdims=True)
    np.testing.assert_allclose(ax.images[0].get_array().filled(np.nan), centred)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["s1", "s4", "s7", "s0", "s3", "s6"]
    signs = [ranking.table.loc[label.get_text(), "pm"] < 0 for label in pl.heatmap(ranking).get_yticklabels()]
    assert signs == sorted(signs)


def test_a_heatmap_with_no_flag_keeps_to_its_own_place():
    figure = Figure((12, 8), layout="constrained")
    ax = pl.heatmap(BASE, 5, ax=figure.subplots(2, 2)[0, 1])
    figure.draw_without_rendering()
    assert min(ax.get_position().size) > 0.25


def test_a_slope_is_drawn_along_its_variable():
    study, dose = mixrank.simulate(300, 4, seed=1), [5.5, 0, 1, 9, 2, 7, 3, 4]
    samples = pd.DataFrame({"dose": dose}, study.matrix.columns)
    ranking = mixrank.rank(study.matrix, samples=samples, design="~ dose", coef="dose")
    [ax] = pl.gene_values(ranking, 1)
    assert ax.get_xlabel() == "dose"
    values = ranking.effects.values[ranking.top_rows(1)[0]]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), sorted(zip(dose, values, strict=True)))


@pytest.mark.parametrize(
    "ranking",
    [
        with_samples(["case", "control"], missing=0.6),
        with_samples([*GROUPS, *"abcdefghij"], missing=1.0),
        with_samples([*"abcdefghij"], case=None, reference=None),
        with_samples([None] * 4, case=None, reference=None),
        with_samples(["case", "a", "b"], reference="rest"),
        with_samples([0.5, 1, 1, 4], case=None, reference=None),
    ],
)
def test_odd_studies_are_drawn(ranking):
    figure = Figure((9, 4), layout="constrained")
    axes = figure.subplots(1, 3)
    pl.sample_map(ranking, ax=axes[0])
    pl.gene_values(ranking, 1, ax=axes[1])
    pl.heatmap(ranking, ax=axes[2])
    figure.draw_without_rendering()
    assert all(ax.has_data() and np.isfinite(ax.viewLim.extents).all() for ax in axes)


@pytest.mark.parametrize("plot", PLOTS)
def test_names_of_samples_and_groups_stay_text(plot):
    ranking = with_samples([r"_$\a$", r"$\b$<"] * 2, name=r"$\s{}$", case=r"_$\a$", reference=r"$\b$<")
    page = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        np.ravel(plot(ranking))[0].figure.savefig(page, format="svg")
    assert r"$\b$&lt;" in page.getvalue()
    assert r"_$\a$" in page.getvalue()


@pytest.mark.parametrize("plot", PLOTS)
def test_a_ranking_without_values_says_so(plot):
    with pytest.raises(InputError, match="no values of single samples"):
        plot(mixrank.Ranking.from_state(*BASE.to_state()))


def test_an_unknown_gene_is_named():
    with pytest.raises(InputError, match="'nope'"):
        pl.gene_values(with_samples(), genes=["gene1", "nope"])


def test_long_names_keep_the_part_that_tells_them_apart():
    names = [f"2026-03-01_instrument_project_{sample}_injection.raw" for sample in ("A1", "B12")]
    assert shortened(names) == ["…A1_…", "…B12_…"]
    assert shortened(["run_1", "run_2"]) == ["run_1", "run_2"]
    assert shortened(["", "x" * 30]) == ["", "x" * 27 + "…"]
