"""Turn other tools' result tables into `Effects`."""

from mixrank.readers.tables.headings import is_result_table, samples_beside_results
from mixrank.readers.tables.result_table import (
    object_effects,
    pydeseq2_effects,
    result_effect_set,
    result_effects,
)

__all__ = [
    "is_result_table",
    "object_effects",
    "pydeseq2_effects",
    "result_effect_set",
    "result_effects",
    "samples_beside_results",
]
