"""Each page of the manual opens with an example that runs as it stands. test_readme.py runs R's."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("docs/*.md"))}
OPENINGS = {
    name: block[2]
    for name, text in PAGES.items()
    if (block := re.search(r"```(\S*)\n(.*?)```", text, re.S)) and block[1] == "python"
}

# What the examples' comments and prose promise.
PROMISES = {
    "counts": lambda ranking, **_: (ranking.top(10).index < 200).all(),
    "proteomics": lambda ranking, **_: ranking.top(1).index[0] == 0,
    "repeated": lambda ranking, **_: (ranking.top(10).index < 100).all(),
    "samples": lambda ranking, **_: ranking.samples.loc["s8", "flag"] == "looks like control",
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", OPENINGS)
def test_the_opening_example_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    exec(OPENINGS[page], names := {})
    plt.close("all")
    assert page not in PROMISES or PROMISES[page](**names)


def test_only_pages_of_other_languages_or_of_reference_lack_one():
    assert PAGES.keys() - OPENINGS.keys() <= {"r", "command", "api", "accuracy", "speed", "model"}


def test_the_readme_links_to_every_page_and_has_no_dead_link():
    targets = re.findall(r"\]\(([^)#:]+)[)#]", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert [target for target in targets if not (ROOT / target).exists()] == []
    assert PAGES.keys() - {Path(target).stem for target in targets} == {"index"}
