from mixrank.readers.cells.comparisons import anndata_effects  # noqa: F401
