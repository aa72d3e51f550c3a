"""AnnData: single cells, their sums, or bulk samples."""
