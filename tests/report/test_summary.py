from dataclasses import replace

import numpy as np
import pytest

import mixrank
from mixrank import Effects, MixturePrior
from mixrank.core.steps import Note
from mixrank.results import summary

STUDY = mixrank.simulate(1000, 10, seed=1)
RANKING = mixrank.rank(STUDY.matrix, STUDY.group, reference="control", k=30)


@pytest.mark.parametrize("direction", ["both", "up", "down"])
def test_the_answer_comes_first_and_agrees_with_the_table(direction):
    ranking = RANKING.rerank(direction=direction)
    first, second, *rest = summary.sentences(ranking)
    pm = ranking.confident()["pm"]
    assert first.startswith(f"{len(pm)} genes are confident")
    assert (f"{(pm > 0).sum()} up, {(pm < 0).sum()} down" if direction == "both" else direction) in first
    assert second.startswith(f"About {ranking.expected_hits():.0f} of the top 30")
    assert sum("adjusted p-value" in line for line in rest) == 1


def test_a_confident_gene_is_shown_even_if_it_is_far_down_the_list():
    estimate, se = np.r_[[3.0] * 40, 0.3], np.r_[[2.0] * 40, 0.01]
    ranking = mixrank.rank(Effects(estimate, se), prior=MixturePrior([0.5, 0.5], [0, 0], [0, 2]))
    assert summary.sentences(ranking)[0].startswith("1 gene is confident")
    assert list(summary.preview(ranking)["rank"]) == [*map(str, range(1, 11)), "41"]
    assert len(summary.preview(RANKING)) == 10


def test_a_doubt_follows_the_answer_and_is_told_once():
    class Doubt(Note):
        alarming = True

    comparison = RANKING.effects.comparison.after(Note("Plain."), Doubt("Check Jane."))
    ranking = replace(RANKING, effects=replace(RANKING.effects, comparison=comparison))
    lines = summary.sentences(ranking)
    assert [i for i, line in enumerate(lines) if "Jane" in line] == [2]
    assert lines.index("Plain.") > 3
    [hidden] = summary.doubts(ranking, hide_samples=True)
    assert "Jane" not in hidden
