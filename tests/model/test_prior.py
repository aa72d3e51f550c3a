import numpy as np
import pandas as pd
import pytest

import mixrank
from mixrank import InputError, MixturePrior

FORMAT_1 = """{"format_version": 1, "weights": [0.75, 0.25], "means": [0.0, 0.0], "sds": [0.0, 2.0],
"alphas": [0.0, 1.0], "noise_factors": [1.5, 1.0], "end_weights": [[0.9, 0.1], [0.6, 0.4]],
"end_means": [4.0, 10.0], "model": "adaptive"}"""


@pytest.mark.parametrize("model", ["adaptive", "noma", "normal"])
def test_a_saved_prior_gives_the_same_table(model, tmp_path):
    study = mixrank.simulate(600, 5, correlation=0.4, seed=0)
    ranking = mixrank.rank(study.matrix, study.group, reference="control", prior=model)
    ranking.prior.save(tmp_path / "prior.json")
    loaded = MixturePrior.load(tmp_path / "prior.json")
    assert loaded == ranking.prior
    for again in (
        mixrank.rank(study.matrix, study.group, reference="control", prior=loaded),
        mixrank.rank(ranking.effects, prior=loaded),
        mixrank.rank(ranking.effects, prior=model),
    ):
        pd.testing.assert_frame_equal(again.table, ranking.table)


def test_format_1_still_opens(tmp_path):
    (tmp_path / "prior.json").write_text(FORMAT_1)
    prior = MixturePrior.load(tmp_path / "prior.json")
    np.testing.assert_allclose(prior.weights_at(np.array([2.0, 7.0])), [[0.9, 0.75], [0.1, 0.25]])
    np.testing.assert_allclose(prior.sds_at(np.array([0.5])), [[0], [1]])
    assert (prior.noise_factors.tolist(), prior.model) == ([1.5, 1], "adaptive")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FORMAT_1.replace('version": 1', 'version": 3'), "Upgrade"),
        ("gene,effect", "not a saved prior"),
        ("[1, 2]", "not a saved prior"),
        ('{"colour": 1}', "not a saved prior"),
    ],
)
def test_other_files_are_refused(text, message, tmp_path):
    (tmp_path / "prior.json").write_text(text)
    with pytest.raises(InputError, match=message):
        MixturePrior.load(tmp_path / "prior.json")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0.5, 0.4], [0, 1], [0, 1]), "sum to 1"),
        (([1.5, -0.5], [0, 1], [0, 1]), "zero or more"),
        (([0.5, 0.5], [0], [0, 1]), "means"),
        (([0.5, 0.5], [0, np.nan], [0, 1]), "finite"),
        (([0.5, 0.5], [0, 1], [0, -1]), "sds"),
        (([0.5, "half"], [0, 1], [0, 1]), "numbers"),
        (([], [], []), "components"),
    ],
)
def test_a_prior_without_meaning_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        MixturePrior(*arguments)
