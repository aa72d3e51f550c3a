"""Each page of the manual opens with an example that runs as it stands, and its links lead somewhere."""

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


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", OPENINGS)
def test_the_opening_example_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    exec(OPENINGS[page], {})
    plt.close("all")


def test_only_pages_of_other_languages_or_of_reference_lack_one():
    assert PAGES.keys() - OPENINGS.keys() <= {
        "r",
        "command",
        "api",
        "accuracy",
        "speed",
        "model",
        "joint-model",
    }


def test_the_readme_links_to_every_page_and_to_nothing_else():
    targets = re.findall(r"\]\(([^)#:]+)[)#]", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert [target for target in targets if not (ROOT / target).exists()] == []
    assert PAGES.keys() - {Path(target).stem for target in targets} == {"index"}
