"""Gains and error rates, on simulations whose effects are known."""

import numpy as np
import pytest
from scipy import stats

import mixrank


def both(arguments):
    return mixrank.rank_many(**arguments), mixrank.rank_many(**arguments, joint=False)


@pytest.mark.parametrize("design", ["strata", "screen", "tables"])
def test_shared_effects_gain_calls_and_an_idle_comparison_stays_empty(draw, design):
    rng = np.random.default_rng(1)
    truth = draw.alike(rng, n=6) * [1, 1, 1, 1, 0, 0]
    together, alone = both(getattr(draw, design)(rng, truth))
    true, false = draw.calls(together, truth)
    assert true.sum() > 1.3 * draw.calls(alone, truth)[0].sum()
    assert false.sum() < 0.07 * true.sum()
    assert false[4:].tolist() == [0, 0]


def test_unrelated_comparisons_lose_next_to_nothing(draw):
    rng = np.random.default_rng(2)
    truth = draw.sparse(rng, 2000, 4)
    together, alone = both(draw.tables(rng, truth))
    assert draw.calls(together, truth)[0].sum() > 0.93 * draw.calls(alone, truth)[0].sum()
    errors = [np.mean((each.wide("pm").to_numpy() - truth) ** 2) for each in (together, alone)]
    assert errors[0] < 1.02 * errors[1]


@pytest.mark.parametrize(
    ("design", "shared_noise"), [("strata", 0.7), ("screen", 0.7), ("tables", 0.5), ("tables", 0.8)]
)
def test_shared_noise_is_not_taken_for_shared_effects(draw, design, shared_noise):
    rng = np.random.default_rng(3)
    rankings = mixrank.rank_many(**getattr(draw, design)(rng, np.zeros((2000, 5)), shared_noise))
    assert rankings.wide("svalue").min(axis=None) > 0.05
    assert rankings.anywhere()["svalue"].min() > 0.05


def test_intervals_cover(draw):
    rng = np.random.default_rng(4)
    truth = draw.alike(rng)
    rankings = mixrank.rank_many(**draw.strata(rng, truth))
    inside = (rankings.wide("pm_low") <= truth) & (truth <= rankings.wide("pm_high"))
    assert inside.to_numpy()[rankings.wide("rank") <= 100].mean() > 0.9


@pytest.mark.parametrize("design", ["strata", "screen", "tables"])
def test_the_questions_keep_their_error_rates(draw, design):
    rng = np.random.default_rng(5)
    truth = draw.alike(rng, 4000, 4)
    rankings = mixrank.rank_many(**getattr(draw, design)(rng, truth))
    claims = [
        (rankings.shared(), lambda effects: (effects > 0).sum(axis=1) >= 3),
        (rankings.shared(4), lambda effects: (effects > 0).all(axis=1)),
        (rankings.specific("t0"), lambda effects: effects[:, 0] > np.abs(effects[:, 1:]).max(axis=1)),
        (rankings.anywhere(), lambda effects: effects.any(axis=1)),
    ]
    for table, holds in claims:
        called = table[table["svalue"] < 0.1]
        signed = truth[rankings.genes.get_indexer(called.index)] * np.sign(called[["pm"]].to_numpy())
        assert len(called) > 15
        assert holds(signed).mean() > 0.87


def test_anywhere_finds_changes_of_any_shape(draw):
    rng = np.random.default_rng(6)
    truth = (rng.random((2000, 1)) < 0.1) * rng.normal(0, 1, (2000, 8))
    together = mixrank.rank_many(**draw.tables(rng, truth))
    found = together.anywhere().query("svalue < 0.05").index
    assert truth[together.genes.get_indexer(found)].any(axis=1).mean() > 0.92
    pvalues = stats.chi2.sf(np.sum((together.wide("effect") / together.wide("se")) ** 2, axis=1), 8)
    assert len(found) > 0.6 * np.sum(stats.false_discovery_control(pvalues) < 0.05)


def test_a_screen_borrows_through_a_few_factors(draw):
    rng = np.random.default_rng(7)
    truth = draw.sparse(rng, 500, 3, size=1) @ (rng.normal(size=(3, 110)) * (np.arange(110) < 100))
    true, false = draw.calls(mixrank.rank_many(**draw.tables(rng, truth)), truth)
    assert true.sum() > 0.3 * np.count_nonzero(truth)
    assert false.sum() < 0.07 * true.sum()
    assert np.count_nonzero(false[100:]) <= 1
