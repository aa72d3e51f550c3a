"""Every container gives the numbers of a dense float64 array, and is left alone."""

import subprocess
import sys
import tracemalloc

import anndata as ad
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import sparse

import mixrank
from mixrank.core import workers
from mixrank.readers.cells import blocks
from mixrank.readers.cells.on_disk import open_anndata

pytestmark = pytest.mark.filterwarnings("ignore::mixrank.SetAsideWarning", "ignore:Writing zarr")

MARKERS = {"group": "type", "case": "B", "reference": "rest"}
BY_DONOR = {"group": "condition", "reference": "untouched", "sample": "donor"}


def holding(adata, matrix):
    return ad.AnnData(matrix, adata.obs.copy(), adata.var.copy(), uns=dict(adata.uns))


def h5ad(adata, matrix, folder, **options):
    holding(adata, matrix).write_h5ad(folder / "cells.h5ad", **options)
    return folder / "cells.h5ad"


def zarr(adata, matrix, folder, **options):
    holding(adata, matrix).write_zarr(folder / "cells.zarr", **options)
    return folder / "cells.zarr"


def lazy(adata, path, chunks):
    with h5py.File(path) as file:
        return holding(adata, ad.experimental.read_elem_lazy(file["X"], chunks=chunks))


def halved(matrix):
    """Each value as two entries of one position, in no order."""
    entries = matrix.tocoo()
    order = np.argsort(np.tile(entries.row, 2), kind="stable")
    parts = np.concatenate([np.floor(entries.data / 2), entries.data - np.floor(entries.data / 2)])
    return sparse.csr_matrix((parts[order], np.tile(entries.col, 2)[order], 2 * matrix.indptr), matrix.shape)


CONTAINERS = {
    "float32": lambda a, _: holding(a, a.X.toarray()),
    "fortran": lambda a, _: holding(a, a.X.toarray(order="F")),
    "csr": lambda a, _: holding(a, a.X.copy()),
    "csc": lambda a, _: holding(a, a.X.tocsc()),
    "csr_array": lambda a, _: holding(a, sparse.csr_array(a.X)),
    "repeated entries": lambda a, _: holding(a, halved(a.X)),
    "backed csr": lambda a, f: ad.read_h5ad(h5ad(a, a.X, f), backed="r"),
    "backed csc": lambda a, f: ad.read_h5ad(h5ad(a, a.X.tocsc(), f), backed="r"),
    "backed dense": lambda a, f: ad.read_h5ad(h5ad(a, a.X.toarray(), f), backed="r"),
    "backed gzip": lambda a, f: ad.read_h5ad(h5ad(a, a.X.toarray(), f, compression="gzip"), backed="r"),
    "opened h5ad": lambda a, f: open_anndata(h5ad(a, a.X, f)),
    "opened zarr": lambda a, f: open_anndata(zarr(a, a.X, f)),
    "opened dense zarr": lambda a, f: open_anndata(zarr(a, a.X.toarray(), f, chunks=(400, 40))),
    "dask tiles": lambda a, _: holding(a, da.from_array(a.X.toarray(), chunks=(200, 60))),
    "dask csr": lambda a, f: lazy(a, h5ad(a, a.X, f), (90, -1)),
    "dask csc": lambda a, f: lazy(a, h5ad(a, a.X.tocsc(), f), (-1, 40)),
}


def assert_same(actual, dense, **options):
    found, expected = (mixrank.estimate_effects(adata, **options) for adata in (actual, dense))
    assert found.index.equals(expected.index)
    assert found.comparison == expected.comparison
    assert expected.usable.sum() > 50
    for name in ("estimate", "se", "df"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("kind", ["counts", "logs"])
def test_every_container_and_its_views_give_the_dense_result(
    container, kind, cells, logged, tmp_path, monkeypatch
):
    monkeypatch.setattr(blocks, "MAX_BLOCK_VALUES", 30_000)
    source = cells if kind == "counts" else holding(logged, logged.X.astype(np.float32))
    actual, dense = CONTAINERS[container](source, tmp_path), holding(source, source.X.toarray().astype(float))
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(300, 900, size=700), rng.permutation(150)[:100]
    dense.obs_names = actual.obs_names
    with pytest.warns(UserWarning, match="not unique"):
        dense_view = dense[rows, columns].copy()
    for options in [MARKERS, BY_DONOR] if kind == "counts" else [MARKERS]:
        assert_same(actual, dense, **options)
        assert_same(actual[rows, columns], dense_view, **options)


def test_small_integers_do_not_overflow(cells):
    counts = np.minimum(cells.X.toarray() * 5, 255)
    for options in (MARKERS, BY_DONOR):
        assert_same(
            holding(cells, sparse.csr_matrix(counts.astype(np.uint8))), holding(cells, counts), **options
        )


@pytest.mark.parametrize("convert", [halved, sparse.csc_matrix, lambda x: x.toarray().astype(float)])
def test_rank_changes_nothing(convert, cells):
    adata = holding(cells, convert(cells.X))
    arrays = [adata.X.data, adata.X.indices] if sparse.issparse(adata.X) else [adata.X]
    before, view = [array.copy() for array in arrays], adata[100:]
    for options in (MARKERS, BY_DONOR):
        mixrank.rank(adata, **options)
        mixrank.rank(view, **options)
    assert all(map(np.array_equal, arrays, before))
    assert view.is_view
    assert not adata.uns
    assert not adata.varm
    pd.testing.assert_frame_equal(adata.obs, cells.obs)


@pytest.mark.parametrize("container", ["csr", "csc", "backed csr", "backed csc", "opened h5ad"])
def test_neither_densified_nor_loaded_whole(container, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "MAX_THREADS", 2)
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 60_000)
    matrix = sparse.csr_matrix(np.random.default_rng(0).poisson(0.5, (3000, 2000)).astype(float))
    obs = pd.DataFrame({"type": list("ABC") * 1000}, index=np.arange(3000).astype(str))
    adata = CONTAINERS[container](ad.AnnData(matrix, obs), tmp_path)
    mixrank.estimate_effects(adata[:50], **MARKERS)  # Imports are not the matrix's memory.
    tracemalloc.start()
    try:
        mixrank.estimate_effects(adata[10:], **MARKERS)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < matrix.data.nbytes / 2


def test_all_groups_share_one_pass(cells):
    reads = []

    def watch(chunk, block_id=None):
        reads.append(block_id[0])
        return chunk

    chunks = da.from_array(cells.X.toarray(), chunks=(100, -1))
    mixrank.tl.rank_genes(holding(cells, chunks.map_blocks(watch, meta=np.empty((0, 0), "f4"))), "type")
    assert sorted(reads) == [0, *range(9)]  # The first chunk is also looked at beforehand.


def test_a_cluster_gives_the_same_result(cells, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(workers, "PROGRESS_AFTER_SECONDS", 0)
    adata = lazy(cells, h5ad(cells, cells.X, tmp_path), (50, -1))
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
        mixrank.tl.rank_genes(adata, "type")
        assert "Reading cells" in capsys.readouterr().err
        assert_same(adata[100:], cells[100:], **BY_DONOR)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 18
    mixrank.tl.rank_genes(cells, "type")
    np.testing.assert_allclose(mixrank.get.scores(adata), mixrank.get.scores(cells), atol=1e-6)


@pytest.mark.parametrize("container", ["csr", "dask tiles"])
def test_only_long_passes_show_progress(container, cells, tmp_path, monkeypatch, capsys):
    adata = CONTAINERS[container](cells, tmp_path)
    for seconds, shown in [(1e6, False), (0, True)]:
        monkeypatch.setattr(workers, "PROGRESS_AFTER_SECONDS", seconds)
        mixrank.estimate_effects(adata, **MARKERS)
        assert ("Reading cells" in capsys.readouterr().err) == shown


def test_files_are_ranked_without_dask(cells, tmp_path):
    code = (
        "import sys; sys.modules['dask'] = sys.modules['distributed'] = None; import mixrank\n"
        "for path in sys.argv[1:]:\n"
        "    print(*mixrank.rank(path, 'type', case='A', reference='rest').top(1).index)"
    )
    paths = [h5ad(cells, cells.X, tmp_path), zarr(cells, cells.X, tmp_path)]
    done = subprocess.run([sys.executable, "-c", code, *paths], capture_output=True, text=True, check=True)
    best = mixrank.rank(cells, "type", case="A", reference="rest").top(1).index[0]
    assert done.stdout.split() == [best, best]


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_an_opened_file_leaves_layers_and_raw_on_disk(suffix, logged, tmp_path):
    logged.raw = logged.copy()
    logged = logged[:, :100].copy()
    getattr(logged, f"write_{suffix}")(path := tmp_path / f"cells.{suffix}")
    opened = open_anndata(path)
    assert all(isinstance(x, ad.abc.CSRDataset) for x in (opened.X, opened.raw.X, opened.layers["counts"]))
    for options in (MARKERS, MARKERS | {"use_raw": True}, BY_DONOR | {"layer": "counts"}):
        assert_same(opened, logged, **options)


def test_other_files_are_refused(tmp_path):
    (tmp_path / "text.h5ad").write_text("gene,a,b")
    h5py.File(tmp_path / "empty.h5ad", "w").close()
    (tmp_path / "empty.zarr").mkdir()
    for path in tmp_path.iterdir():
        with pytest.raises(mixrank.InputError, match="cannot be read as an AnnData"):
            open_anndata(path)


@pytest.mark.parametrize("damage", ["cut short", "indices", "indptr", "compressed"])
def test_a_damaged_file_gets_an_error_that_says_so(damage, cells, tmp_path):
    path = h5ad(cells, cells.X, tmp_path, compression="gzip")
    with h5py.File(path, "r+") as file:
        start = file["X/data"].id.get_chunk_info(1).byte_offset
        if damage in file["X"]:
            file["X"][damage][400] = 2**30
    content = path.read_bytes()
    if damage == "cut short":
        path.write_bytes(content[: len(content) // 2])
    elif damage == "compressed":
        path.write_bytes(content[:start] + bytes(64) + content[start + 64 :])
    with pytest.raises(mixrank.InputError, match="damaged"):
        mixrank.rank(path, **MARKERS)
