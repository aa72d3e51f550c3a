"""AnnData: single cells, their sums, or bulk samples."""

from mixrank.readers.cells.comparisons import anndata_effect_set, anndata_effects

__all__ = ["anndata_effect_set", "anndata_effects"]
