"""What was done to an input, as typed facts. The summary and the methods paragraph are rendered from them.

A step is stored under its class's name, with its fields. So neither may change once it is released.
"""

from mixrank.core.steps import bioconductor, cells, designing, estimation, joint, modelling, reading
from mixrank.core.steps.base import Note, Step, Work

__all__ = [
    "Note",
    "Step",
    "Work",
    "bioconductor",
    "cells",
    "designing",
    "estimation",
    "joint",
    "modelling",
    "reading",
]
