import json

import numpy as np
import pandas as pd
import pytest

import mixrank
from mixrank.results import rankings_state


def round_trip(rankings):
    arrays, info = rankings.to_state()
    return mixrank.Rankings.from_state(arrays, json.loads(json.dumps(info, allow_nan=False)), rankings.genes)


@pytest.mark.parametrize(("precise_up_to", "error"), [(10**6, 1e-5), (0, 2e-3)])
def test_scores_and_questions_survive(tissues, monkeypatch, precise_up_to, error):
    monkeypatch.setattr(rankings_state, "PRECISE_UP_TO", precise_up_to)
    back = round_trip(tissues)
    assert list(back) == list(tissues)
    assert back.joint
    for column in ("effect", "pm", "pm_sd", "lfsr", "top_prob", "avg_expr"):
        np.testing.assert_allclose(back.wide(column), tissues.wide(column), atol=error, rtol=error / 10)
    assert back.wide("set_aside").equals(tissues.wide("set_aside"))
    for ask in (lambda rs: rs.shared(), lambda rs: rs.specific("t1"), lambda rs: rs.anywhere()):
        pd.testing.assert_frame_equal(ask(back).head(10), ask(tissues).head(10), atol=error, rtol=error)


def test_a_large_set_takes_at_most_36_bytes_a_gene_and_comparison(tissues, monkeypatch):
    monkeypatch.setattr(rankings_state, "PRECISE_UP_TO", 0)
    arrays, _ = tissues.to_state()
    assert sum(array.nbytes for name, array in arrays.items() if name != "unchanged") <= 36 * 600 * 3


def test_one_comparison_is_read_without_the_others(tissues):
    arrays, info = tissues.to_state()
    info["comparisons"][0] = info["comparisons"][2] = None
    back = mixrank.Rankings.from_state(arrays, info, tissues.genes)
    assert back["t1"].top(5).index.equals(tissues["t1"].top(5).index)


def test_a_later_format_is_refused(tissues):
    arrays, info = tissues.to_state()
    with pytest.raises(mixrank.InputError, match="Upgrade"):
        mixrank.Rankings.from_state(arrays, info | {"format_version": 99}, tissues.genes)
