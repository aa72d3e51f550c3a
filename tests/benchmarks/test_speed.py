import os
import subprocess
import sys
from pathlib import Path

from benchmarks.measure import from_the_shell

SPEED = Path(__file__).parents[2] / "benchmarks" / "speed.py"


def test_a_case_prints_its_table_and_names_a_missing_peer():
    without_r = os.environ | {"PATH": ""}
    output = subprocess.check_output([sys.executable, SPEED, "--small", "repeated"], env=without_r, text=True)
    head, rule, row = (line.split("|") for line in output.splitlines() if line.startswith("|"))
    assert len(head) == len(rule) == len(row)
    cells = {name.strip(): cell.strip() for name, cell in zip(head, row, strict=True)}
    assert cells["whole table"].endswith(" MB")
    assert cells["three columns"].endswith(" MB")
    assert (cells["peer"], cells["its figures"], cells["speed ratios"]) == ("voomLmFit", "missing", "")


def test_a_side_that_breaks_is_not_taken_for_a_missing_one():
    assert from_the_shell(sys.executable, "-c", "raise ValueError") == "failed"
