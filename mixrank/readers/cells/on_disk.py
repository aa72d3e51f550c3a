"""Open an .h5ad file or a .zarr store, leaving its matrices on disk."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import zarr

from mixrank.core.errors import InputError


def open_anndata(path: str | os.PathLike[str]) -> ad.AnnData:
    """The parts of a stored AnnData that a ranking needs.

    `read_h5ad(backed="r")` would not do: it loads every layer and graph whole, and reads no zarr.
    """
    path = Path(path)
    try:
        store: Any = zarr.open_group(path, mode="r") if path.is_dir() else h5py.File(path, "r")
        return ad.AnnData(
            **_matrix_and_genes(store),
            obs=ad.io.read_elem(store["obs"]),
            layers={name: _on_disk(store["layers"][name]) for name in store.get("layers", ())},
            raw=_matrix_and_genes(store["raw"]) if "raw/X" in store else None,
            uns={"log1p": ad.io.read_elem(store["uns/log1p"])} if "uns/log1p" in store else {},
        )
    except MemoryError:
        raise
    except Exception as error:  # HDF5, zarr and anndata each have their own errors for a damaged file.
        raise InputError(
            f"{path} cannot be read as an AnnData: {error}. If it is damaged or cut short, fetch it again; "
            "otherwise save it with AnnData.write_h5ad or write_zarr."
        ) from error


def _matrix_and_genes(group: Any) -> dict[str, Any]:
    return {"X": _on_disk(group["X"]) if "X" in group else None, "var": ad.io.read_elem(group["var"])}


def _on_disk(element: Any) -> Any:
    return element if hasattr(element, "shape") else ad.io.sparse_dataset(element)
