"""Turn other tools' result tables into `Effects`."""

from mixrank.readers.tables.headings import is_result_table, samples_beside_results
from mixrank.readers.tables.result_table import pydeseq2_effects, result_effects

__all__ = ["is_result_table", "pydeseq2_effects", "result_effects", "samples_beside_results"]
