"""Plots of a `Ranking`. Each draws on the axes that it is given, or on a new figure, and returns the axes."""

from mixrank.pl.comparisons import effects_heatmap, sharing
from mixrank.pl.diagnostics import fit_check, prior
from mixrank.pl.genes import shrinkage, top_genes, volcano
from mixrank.pl.planning import plan
from mixrank.pl.samples import gene_values, heatmap, sample_map
from mixrank.pl.scores import rpm_comparison

__all__ = [
    "effects_heatmap",
    "fit_check",
    "gene_values",
    "heatmap",
    "plan",
    "prior",
    "rpm_comparison",
    "sample_map",
    "sharing",
    "shrinkage",
    "top_genes",
    "volcano",
]
