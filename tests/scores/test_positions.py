import numpy as np
import pytest

import mixrank
from mixrank import MixturePrior

PAPER = MixturePrior([0.7, 0.15, 0.15], [0, 0.5, -0.4], [0, 0.2, 0.25], model="noma")
CENTRED = MixturePrior([0.6, 0.3, 0.1], [0, 0, 0], [0, 0.2, 1.0])
SPIKES = MixturePrior([0.8, 0.1, 0.1], [0, 0.5, -0.4], [0, 0, 0])
CASES = [
    (PAPER, 150, 0.15, "up"),
    (PAPER, 150, 0.5, "both"),
    (PAPER, 100, 0.01, "down"),
    (CENTRED, 150, 0.2, "both"),
    (CENTRED, 5, 0.3, "up"),
    (SPIKES, 100, 0.1, "both"),
]


@pytest.mark.parametrize(("prior", "n_genes", "noise", "direction"), CASES)
def test_top_prob_and_rank_intervals_match_sampling(prior, n_genes, noise, direction, oracle, draw_effects):
    effects = draw_effects(prior, n_genes, noise)
    positions = oracle(effects, prior).draw_positions(direction, 30_000)
    for k in (1, 2, 10, 40, 500):
        table = mixrank.rank(effects, prior=prior, direction=direction, k=k).table
        np.testing.assert_allclose(table["top_prob"], (positions <= k).mean(axis=0), atol=0.012)
        assert table["top_prob"].sum() <= k

    sure = table["ppde"].to_numpy() > 0.96
    positions, low, high = (
        positions[:, sure],
        table["rank_low"][sure].to_numpy(),
        table["rank_high"][sure].to_numpy(),
    )
    for end, level in ((low, 0.05), (high, 0.95)):
        assert ((positions <= end).mean(axis=0) > level - 0.012).all()
        assert ((positions < end).mean(axis=0) < level + 0.012).all()


def test_well_separated_genes_have_a_certain_position():
    effects = mixrank.Effects(np.arange(30.0, 0, -1), np.full(30, 0.001))
    table = mixrank.rank(effects, prior=MixturePrior([1], [0], [20]), k=7).table
    assert table["rank_low"].tolist() == table["rank_high"].tolist() == list(range(1, 31))
    np.testing.assert_allclose(table["top_prob"], np.arange(30) < 7, atol=0.005)


def test_a_gene_that_may_be_null_may_come_last(draw_effects):
    table = mixrank.rank(draw_effects(PAPER, 200), prior=PAPER, direction="up").table
    assert (table["rank_high"][table["ppde"] < 0.95] == 200).all()
    hopeless = table["rank_low"][table["ppde"] < 0.01]
    assert hopeless.to_numpy() == pytest.approx(table["ppde"].sum() + 1.5, abs=0.6)


@pytest.mark.parametrize(("noise", "k"), [(0.01, 1000), (0.0003, 100)])
def test_many_sharp_genes_keep_their_positions(noise, k, oracle, draw_effects):
    prior = MixturePrior([0.5, *[0.05] * 10], [0] * 11, [0, *np.linspace(0.5, 1.5, 10)])
    effects = draw_effects(prior, 10_000, noise)
    table = mixrank.rank(effects, prior=prior, k=k).table
    positions = oracle(effects, prior).draw_positions("both", 300)
    top = (table["rank"] <= 2000).to_numpy()
    covered = (table["rank_low"].to_numpy() <= positions) & (positions <= table["rank_high"].to_numpy())
    assert covered[:, top].mean() > 0.88
    assert ((table["rank_high"] - table["rank_low"]) / (table["rank"] + 30))[top].median() < 0.15
    np.testing.assert_allclose(table["top_prob"], (positions <= k).mean(axis=0), atol=0.1)
