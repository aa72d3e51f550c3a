import io
from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import mixrank
from mixrank import Effects, InputError, MixturePrior, pl
from mixrank.core.comparison import Comparison

PLOTS = {
    pl.top_genes: (1, 2),
    pl.shrinkage: (1, 1),
    pl.volcano: (1, 1),
    pl.prior: (1, 1),
    pl.fit_check: (1, 1),
    pl.rpm_comparison: (2, 2),
}
PRIOR = MixturePrior([0.7, 0.2, 0.1], [0, 1.0, -1.5], [0, 0.3, 0.5])

pytestmark = pytest.mark.filterwarnings("error", "ignore::mixrank.SetAsideWarning")


def effects(n_genes=600, signal=1.0, **extra):
    rng = np.random.default_rng(1)
    component = rng.choice(3, n_genes, p=PRIOR.weights)
    se = rng.uniform(0.2, 0.6, n_genes)
    estimate = rng.normal(signal * rng.normal(PRIOR.means[component], PRIOR.sds[component]), se)
    se[:5] = np.nan
    return Effects(estimate, se, **extra)


@pytest.fixture(scope="module")
def ranking():
    return mixrank.rank(effects(), prior=PRIOR, k=30)


def line(ax, label):
    return next(artist for artist in ax.get_children() if artist.get_label().startswith(label))


def triangles(ax):
    return np.concatenate([each.get_xydata() for each in ax.lines if each.get_marker() in ("^", "v")])


@pytest.mark.parametrize(
    ("prior", "direction", "signal"),
    [
        ("adaptive", "both", 1),
        ("noma", "up", 1),
        ("normal", "down", 1),
        (MixturePrior([0.999, 0.001], [0, 0.1], [0, 0]), "down", 0),
    ],
)
def test_plots_draw_on_given_axes_and_change_nothing_else(prior, direction, signal):
    result = mixrank.rank(effects(signal=signal), prior=prior, direction=direction)
    table, settings = result.table.copy(), dict(matplotlib.rcParams)
    for plot, shape in PLOTS.items():
        figure = Figure(layout="constrained")
        given = figure.subplots(*shape)
        assert list(np.ravel(plot(result, ax=given))) == figure.axes
        figure.draw_without_rendering()
        assert all(ax.has_data() and np.isfinite(ax.viewLim.extents).all() for ax in figure.axes)
    assert not pyplot.get_fignums()
    assert dict(matplotlib.rcParams) == settings
    pd.testing.assert_frame_equal(result.table, table)


def test_top_genes_shows_the_tables_intervals_best_first(ranking):
    top = ranking.top(12)
    effect_ax, rank_ax = pl.top_genes(ranking, 12)
    assert [label.get_text() for label in effect_ax.get_yticklabels()] == list(top.index.astype(str))
    assert effect_ax.yaxis_inverted()
    for ax, columns in ((effect_ax, ["pm_low", "pm_high"]), (rank_ax, ["rank_low", "rank_high"])):
        np.testing.assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 0], top[columns])
    assert {tuple(point) for point in triangles(effect_ax)} == set(zip(top["pm"], range(12), strict=True))


def test_shared_axes_keep_the_gene_names(ranking):
    effect_ax, _ = pl.top_genes(ranking, 3, ax=Figure().subplots(1, 2, sharey=True))
    assert [label.get_text() for label in effect_ax.get_yticklabels()] == list(
        ranking.top(3).index.astype(str)
    )


@pytest.mark.parametrize(("direction", "n"), [("both", 10), ("up", 10), ("down", 30)])
def test_shrinkage_names_point_at_their_genes_and_do_not_overlap(ranking, direction, n):
    result = ranking.rerank(direction=direction)
    ax = pl.shrinkage(result, n)
    ax.figure.draw_without_rendering()
    expected = {str(gene): (row.effect, row.pm) for gene, row in result.top(n).iterrows()}
    assert {name.get_text(): name.xy for name in ax.texts} == expected
    boxes = [Text.get_window_extent(name) for name in ax.texts]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_the_volcano_colours_the_confident_genes_alone(ranking):
    for result in (ranking, ranking.rerank(direction="down")):
        ax, confident = pl.volcano(result), result.confident()
        for word, genes in (("up", confident.query("pm > 0")), ("down", confident.query("pm < 0"))):
            genes, points = genes.sort_index(), line(ax, f"confident, {word}: {len(genes)}").get_xydata()
            np.testing.assert_allclose(points, np.c_[genes["effect"], -np.log10(genes["pvalue"])])
        assert len(ax.lines[0].get_xdata()) == 595 - len(confident)


def test_the_plan_is_drawn_as_given_beside_this_study(ranking):
    table = ranking.plan([20, 5], n=3)
    now = {"hits": ranking.expected_hits(), "confident": len(ranking.confident())}
    for ax, name in zip(pl.plan(ranking, table, n=3), now, strict=True):
        rows = table.sort_index()
        np.testing.assert_allclose(line(ax, "expected").get_xydata(), np.c_[[5, 20], rows[name]])
        ranges = np.array(line(ax, "range").get_segments())[:, :, 1]
        np.testing.assert_allclose(ranges, rows[[f"{name}_low", f"{name}_high"]])
        np.testing.assert_allclose(line(ax, "this study").get_xydata(), [[3, now[name]]])
    assert line(pl.plan(ranking, [5], n=3)[0], "expected").get_ydata() == table.loc[5, "hits"]


def test_prior_counts_match_the_mixture(ranking):
    ax = pl.prior(ranking)
    counts, edges, _ = line(ax, "true effects").get_data()
    cdf = 0.2 * stats.norm.cdf(edges, 1.0, 0.3) + 0.1 * stats.norm.cdf(edges, -1.5, 0.5)
    np.testing.assert_allclose(counts, 595 * np.diff(cdf), atol=1e-3)
    assert line(ax, "no effect: 70%").get_ydata()[1] == pytest.approx(595 * 0.7)


def test_fit_check_follows_data_drawn_from_the_prior_and_not_another_prior():
    def misfit(prior):
        ax = pl.fit_check(mixrank.rank(effects(20_000), prior=prior))
        observed, predicted = line(ax, "observed").get_data().values, line(ax, "model").get_ydata()
        full = predicted > 10
        return np.mean((observed - predicted)[full] ** 2 / predicted[full])

    assert misfit(PRIOR) < 1.6
    assert misfit(MixturePrior(PRIOR.weights, -PRIOR.means, PRIOR.sds)) > 10


def test_genes_off_the_histogram_are_counted():
    near = effects()
    far = Effects(np.r_[near.estimate[:-2], 500, -500], near.se)
    ax = pl.fit_check(mixrank.rank(far, prior=PRIOR))
    assert ax.texts[0].get_text().startswith("2 beyond")
    assert line(ax, "observed").get_data().values.sum() == 593


def test_rpm_comparison_has_the_papers_four_panels(ranking):
    table = ranking.table.dropna(subset="pm")
    panels = [table["effect"], -np.log10(table["pvalue"]), table["pm"], table["tpp"]]
    for ax, expected in zip(pl.rpm_comparison(ranking), panels, strict=True):
        np.testing.assert_allclose(ax.lines[0].get_xydata(), np.c_[expected, table["rpm"]])
        assert sorted(triangles(ax)[:, 1]) == sorted(ranking.top(30)["rpm"])


@pytest.mark.parametrize("plot", [pl.top_genes, pl.shrinkage, pl.volcano])
def test_users_text_stays_text(plot):
    names = [rf"$\nope_{i}$<script>" for i in range(600)]
    result = mixrank.rank(effects(names=names, comparison=Comparison(units=r"$\per$ unit")), prior=PRIOR)
    page = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        np.ravel(plot(result))[0].figure.savefig(page, format="svg")
    assert result.top(1).index[0].replace("<script>", "&lt;script&gt;") in page.getvalue()


def test_labels_fall_back_to_the_id_and_are_cut_to_one_short_line(ranking):
    symbols = pd.Series("A\nB", range(600))
    first, second, _ = ranking.top(3).index
    symbols[first], symbols[second] = None, "x" * 1000
    result = mixrank.rank(effects(annotations=symbols.to_frame("symbol")), prior=PRIOR)
    shown = [label.get_text() for label in pl.top_genes(result, 3, labels="symbol")[0].get_yticklabels()]
    assert shown == [str(first), "x" * 27 + "…", "A B"]


def test_a_pdf_of_many_genes_stays_small():
    page = io.BytesIO()
    pl.shrinkage(mixrank.rank(effects(20_000), prior=PRIOR)).figure.savefig(page, format="pdf")
    assert page.tell() < 100_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 10**6}, "at most 200"),
        ({"n": -1}, "`n`"),
        ({"labels": "nope"}, "nope"),
        ({"ax": Figure().subplots()}, "2 matplotlib axes"),
    ],
)
def test_bad_arguments_are_named(ranking, arguments, message):
    with pytest.raises(InputError, match=message):
        pl.top_genes(ranking, **arguments)
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("plot", PLOTS)
def test_a_table_is_not_a_ranking(ranking, plot):
    with pytest.raises(TypeError, match="Ranking"):
        plot(ranking.table)


def test_the_noise_line_follows_the_bars_of_null_t_tests_that_the_model_moderated():
    rng = np.random.default_rng(0)
    tests = Effects(rng.normal(size=10_000), np.sqrt(rng.chisquare(3, 10_000) / 3), 3)
    ranking = mixrank.rank(tests)
    assert "moderated" in ranking.steps
    ax = pl.fit_check(ranking)
    observed, noise = line(ax, "observed").get_data().values, line(ax, "independent noise").get_ydata()
    assert np.mean((observed - noise)[noise > 10] ** 2 / noise[noise > 10]) < 1.6
