"""`tl.rank_genes`, what it stores, and `get`."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mixrank
from mixrank import InputError, SetAsideWarning, get, tl

pytestmark = pytest.mark.filterwarnings("ignore:Writing zarr")

MARKERS = {kind: {f"g{5 * i + j}" for j in range(5)} for i, kind in enumerate("ABC")}


def round_trip(adata, path):
    if path.suffix == ".h5ad":
        adata.write_h5ad(path)
        return ad.read_h5ad(path)
    adata.write_zarr(path)
    return ad.read_zarr(path)


def test_each_group_against_the_rest_puts_its_markers_first(cells):
    assert tl.rank_genes(cells, "type") is None
    assert {kind: set(genes) for kind, genes in get.top_genes(cells).items()} == MARKERS
    assert cells.uns["mixrank"]["replicates"] == "cells"
    for kind in "ABC":
        alone = mixrank.rank(cells, "type", case=kind, reference="rest", direction="up")
        pd.testing.assert_frame_equal(get.ranking(cells, kind), alone.table, atol=1e-4)
        assert str(get.result(cells, kind)) == str(alone)
    assert get.ranking(cells)["group"].value_counts().to_dict() == dict.fromkeys("ABC", 150)


def test_groups_reference_key_and_copy(cells):
    settings = {"prior": "noma", "by": "rpm", "k": 5}
    copied = tl.rank_genes(cells, "type", groups=["C"], reference="A", key_added="de", copy=True, **settings)
    assert not cells.uns
    assert not cells.varm
    alone = mixrank.rank(cells, "type", case="C", reference="A", **settings)
    pd.testing.assert_frame_equal(get.ranking(copied, key="de"), alone.table, atol=1e-4)
    with pytest.raises(InputError, match="Pass one of 'de'"):
        get.ranking(copied)


def test_cells_within_strata(cells):
    tl.rank_genes(cells, "type", within="sex", joint=False)
    alone = mixrank.rank(cells[cells.obs["sex"] == "M"], "type", case="B", reference="rest", direction="up")
    pd.testing.assert_frame_equal(get.ranking(cells, "B", within="M"), alone.table, atol=1e-4)
    assert list(get.top_genes(cells))[:2] == ["A in F", "B in F"]
    assert list(get.ranking(cells).columns[:2]) == ["group", "within"]
    with pytest.raises(InputError, match="several comparisons: 'F', 'M'"):
        get.result(cells, "B")


def test_one_cell_and_empty_groups_are_skipped_and_named(cells):
    cells.obs["type"] = cells.obs["type"].cat.add_categories(["lonely", "gone"])
    cells.obs.loc["c0", "type"] = "lonely"
    with pytest.warns(SetAsideWarning, match="(?s)'lonely' has one cell.*'gone' has no cells"):
        tl.rank_genes(cells, "type")
    assert list(get.top_genes(cells)) == ["A", "B", "C"]
    assert "lonely" in cells.uns["mixrank"]["skipped"]


def test_one_warning_counts_the_genes_of_all_groups(cells):
    cells.X = sparse.csr_matrix(cells.X.toarray() * (np.arange(150) < 147))
    with pytest.warns(SetAsideWarning, match="3 of 150 genes") as caught:
        tl.rank_genes(cells, "type")
    assert len(caught) == 1
    assert get.scores(cells).shape == (3, 147)


def test_integer_labels_and_a_group_named_rest(cells):
    cells.obs["cluster"] = cells.obs["type"].cat.codes + 2
    tl.rank_genes(cells, "cluster", reference="3")
    expected = get.ranking(cells, 2)
    cells.obs["state"] = cells.obs["type"].cat.rename_categories({"B": "rest"})
    tl.rank_genes(cells, "state", reference="rest")
    pd.testing.assert_frame_equal(get.ranking(cells, "A"), expected)
    tl.rank_genes(cells, "state")
    assert "rest vs all other groups (300 against 600" in str(get.result(cells, "rest"))


@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
@pytest.mark.parametrize("use_raw", [False, True])
def test_results_survive_a_round_trip_with_any_names(suffix, use_raw, cells, tmp_path):
    names = ["CD4+/CD25 T", "../γδ", '"a\\b"']
    cells.obs["type"] = cells.obs["type"].cat.rename_categories(names)
    cells.raw = cells.copy()
    cells = cells[:, 10:].copy()
    tl.rank_genes(cells, "type", use_raw=use_raw)
    again = round_trip(round_trip(cells, tmp_path / f"a{suffix}"), tmp_path / f"b{suffix}")
    for name in names:
        pd.testing.assert_frame_equal(get.ranking(again, name), get.ranking(cells, name), check_exact=True)
        assert str(get.result(again, name)) == str(get.result(cells, name))
    assert get.ranking(again, names[0]).index.equals(cells.raw.var_names if use_raw else cells.var_names)
    tl.rank_genes(again, "type", use_raw=not use_raw)
    assert ("mixrank" in again.varm) == use_raw


def test_results_follow_their_genes(cells):
    tl.rank_genes(cells, "type")
    table = get.ranking(cells, "A")
    for genes in (cells.var_names[::-1], cells.var_names[:2:-2]):
        for adata in (cells[:, genes], cells[:, genes].copy()):
            pd.testing.assert_frame_equal(get.ranking(adata, "A"), table.loc[genes])
            assert get.top_genes(adata)["A"] == list(table.loc[genes].nsmallest(5, "rank").index)
    assert "holds 74 of the 150 genes" in str(get.result(adata, "A"))


def test_editing_a_table_leaves_the_stored_one(cells):
    tl.rank_genes(cells, "type")
    before = get.ranking(cells, "A")
    table = get.ranking(cells, "A")
    table.loc[:, "effect":"rank"] = 0
    pd.testing.assert_frame_equal(get.ranking(cells, "A"), before)


def test_a_subset_keeps_the_scores_of_all_genes_and_takes_new_names(cells):
    tl.rank_genes(cells, "type", reference="A")
    table, part = get.ranking(cells, "B"), cells[:, 100:20:-1].copy()
    part.var_names = part.var_names.str.upper()
    expected = table.iloc[100:20:-1].set_axis(part.var_names)
    pd.testing.assert_frame_equal(get.ranking(part, "B"), expected)
    pd.testing.assert_frame_equal(get.result(part, "B").table, expected, check_dtype=False)
    assert list(get.rankings(part).genes[[0, 100]]) == ["g0", "G100"]


def test_the_rankings_come_back_whole_and_are_joint_where_they_should_be(cells):
    options = {"reference": "untouched", "sample": "donor", "within": "type"}
    tl.rank_genes(cells, "condition", **options)
    stored, direct = get.rankings(cells), mixrank.rank_many(cells, "condition", **options)
    assert stored.joint
    pd.testing.assert_frame_equal(stored.wide("pm"), direct.wide("pm"), atol=1e-3)
    assert set(stored.specific("B").index[:8]) < {f"g{i}" for i in range(20, 30)}
    for reference, joint in [("A", True), (None, False)]:
        tl.rank_genes(cells, "type", reference=reference)
        assert get.rankings(cells).joint == joint


@pytest.mark.parametrize("joint", [False, True])
def test_a_screen_is_stored_in_a_quarter_of_the_room_of_its_tables(joint, cells, monkeypatch):
    monkeypatch.setattr("mixrank.results.rankings_state.PRECISE_UP_TO", 0)
    cells = ad.concat([cells] * 8, axis=1, merge="first", index_unique="-")
    tl.rank_genes(cells, np.arange(900) % 30, reference=0, joint=joint)
    record = cells.uns["mixrank"]
    size = sum(array.nbytes for array in record["arrays"].values())
    assert size < 29 * cells.n_vars * 21 * 8 / 4


@pytest.mark.filterwarnings("ignore::mixrank.SetAsideWarning")
def test_keys_do_not_depend_on_which_others_survived(cells):
    cells = cells[(cells.obs["type"] != "C") | (cells.obs["sex"] == "F")]
    cells = cells[(cells.obs["type"] != "B") | (cells.obs["sex"] == "F")].copy()
    tl.rank_genes(cells, "type", reference="A", within="sex")
    assert list(get.top_genes(cells)) == list(get.rankings(cells)) == ["B in F", "C in F"]
    assert list(get.top_genes(cells, "B")) == ["F"]
    with pytest.raises(InputError, match="'B in M' was skipped: 'B' has no cells"):
        get.ranking(cells, "B", within="M")


def test_scores_invent_nothing_for_a_gene_that_was_set_aside(cells):
    counts = cells.X.toarray()
    counts[(cells.obs["type"] == "A").to_numpy(), 20] = 0
    cells.X = counts
    with pytest.warns(SetAsideWarning):
        tl.rank_genes(cells, "condition", reference="untouched", within="type", joint=False)
    with pytest.warns(SetAsideWarning, match="Left out 1 gene"):
        assert "g20" not in get.scores(cells)
    assert get.scores(cells, within=["B", "C"]).loc["B", "g20"] > 2


def test_gene_symbols_name_the_results(cells):
    cells.var["symbol"] = cells.var_names.str.upper()
    tl.rank_genes(cells, "type")
    assert set(get.top_genes(cells, gene_symbols="symbol")["A"]) == {name.upper() for name in MARKERS["A"]}
    assert get.ranking(cells, "A")["symbol"].equals(cells.var["symbol"])
    tl.rank_genes(cells, "type", gene_symbols="symbol")
    assert list(get.scores(cells)) == list(get.result(cells, "A").table.index) == list(cells.var["symbol"])


@pytest.mark.filterwarnings("ignore:Variable names")
def test_repeated_gene_names_keep_their_rows(cells):
    cells.var_names = ["same", *cells.var_names[1:-1], "same"]
    tl.rank_genes(cells, "type")
    means = get.ranking(cells, "A")["pm"]
    assert len(means) == 150
    assert get.scores(cells).loc["A", "same"] == means.iloc[0]


@pytest.mark.filterwarnings("ignore::anndata.ImplicitModificationWarning")
@pytest.mark.parametrize("backed", [None, "r"])
def test_views_and_backed_files_take_results(backed, cells, tmp_path):
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    saved, adata = path.read_bytes(), ad.read_h5ad(path, backed=backed)
    view, expected = adata[100:, 5:], cells[100:, 5:].copy()
    for target in (view, expected):
        tl.rank_genes(target, "type")
    assert not adata.uns
    pd.testing.assert_frame_equal(get.ranking(view), get.ranking(expected), atol=1e-6)
    tl.rank_genes(adata, "type")
    assert set(get.top_genes(adata)["A"]) == MARKERS["A"]
    assert path.read_bytes() == saved


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key_added": "a/b"}, "without slashes"),
        ({"key_added": "PCs"}, "would be lost"),
        ({"key_added": "log1p"}, "would be lost"),
        ({"groups": ["D"]}, "no group 'D'"),
        ({"groups": "A", "reference": "A"}, "only the reference"),
        ({"groups": []}, "`groups` is empty"),
        ({"within": "type"}, "another column"),
        ({"within": np.linspace(0, 1, 900)}, "900 different numbers"),
        ({"prior": "flat"}, "`prior` must be"),
        ({"by": "pvalue"}, "`by` must be"),
        ({"sample": "donor"}, "raw counts"),
        ({"sample": "donor", "layer": "counts", "min_cells": 1000}, "min_cells"),
    ],
)
def test_a_failed_call_changes_nothing(options, message, logged):
    logged.varm["PCs"] = np.ones((150, 2))
    tl.rank_genes(logged, "condition")
    before = logged.copy()
    with pytest.raises(InputError, match=message):
        tl.rank_genes(logged, "type", **options)
    np.testing.assert_equal(logged.uns, before.uns)
    np.testing.assert_equal(dict(logged.varm), dict(before.varm))
    pd.testing.assert_frame_equal(logged.obs, before.obs)


def test_a_measurement_is_refused_as_groups(cells):
    cells.obs["depth"] = np.arange(900) // 3
    with pytest.raises(InputError, match="'depth' holds 300 different numbers"):
        tl.rank_genes(cells, "depth")
    tl.rank_genes(cells, cells.obs["depth"].astype("category"), groups=[7])
    assert list(get.top_genes(cells)) == ["7"]


def test_lists_choose_among_the_comparisons(cells):
    tl.rank_genes(cells, "type", within="condition")
    assert list(get.top_genes(cells, ["A", "C"], within=["treated"])) == ["A", "C"]
    assert len(get.ranking(cells, ["A", "C"])) == 4 * cells.n_vars
    for names, message in ([], "`group` is empty"), (["A", "D"], "no group 'D'"):
        with pytest.raises(InputError, match=message):
            get.ranking(cells, names)


@pytest.mark.parametrize("call", [mixrank.rank, tl.rank_genes, get.ranking])
def test_raw_itself_is_refused(call, cells):
    cells.raw = cells
    with pytest.raises(TypeError, match="use_raw=True"):
        call(cells.raw, "type")


def test_missing_and_newer_results_are_refused(cells):
    with pytest.raises(InputError, match=r"Run mixrank\.tl\.rank_genes first"):
        get.ranking(cells)
    tl.rank_genes(cells, "type")
    del cells.varm["mixrank"]
    with pytest.raises(InputError, match="removed or replaced"):
        get.ranking(cells)
    cells.uns["mixrank"]["format_version"] += 1
    with pytest.raises(InputError, match="Upgrade"):
        get.ranking(cells)


def test_top_genes_go_into_a_dotplot(logged):
    scanpy = pytest.importorskip("scanpy")
    tl.rank_genes(logged, "type")
    plot = scanpy.pl.dotplot(logged, get.top_genes(logged), "type", return_fig=True)
    assert all(gene in MARKERS[kind] for gene, kind in plot.dot_color_df.idxmax().items())


def test_scores_go_into_gseapy(cells):
    gseapy = pytest.importorskip("gseapy")
    tl.rank_genes(cells, "type")
    sets = {kind: sorted(genes) for kind, genes in MARKERS.items()}
    found = gseapy.prerank(get.scores(cells).loc["B"], sets, min_size=3, permutation_num=20, threads=1).res2d
    assert found.set_index("Term")["ES"].astype(float).idxmax() == "B"
    found = gseapy.enrich(get.top_genes(cells)["B"], sets, background=list(cells.var_names)).res2d
    assert list(found["Term"]) == ["B"]


def test_scores_go_into_decoupler(cells):
    decoupler = pytest.importorskip("decoupler")
    tl.rank_genes(cells, "type")
    net = pd.DataFrame([(k, g) for k, genes in MARKERS.items() for g in genes], columns=["source", "target"])
    activity, _ = decoupler.mt.ulm(get.scores(cells), net, tmin=3)
    assert activity.idxmax(axis=1).to_dict() == {kind: kind for kind in "ABC"}
