"""The bounds, against draws from the posteriors."""

import numpy as np
import pytest

import mixrank


@pytest.fixture(scope="module")
def draws(tissues):
    """Comparisons x draws x genes, independent between comparisons; for the genes that all have."""
    rng, result = np.random.default_rng(0), []
    for ranking in tissues.values():
        posterior = ranking.fit.posterior
        u = rng.random((4000, len(posterior.null)))
        normals = rng.normal(posterior.means[:, None], posterior.sds[:, None], (2, *u.shape))
        effects = np.where(u < posterior.weights[0], *normals) * (u < 1 - posterior.null)
        result.append(effects[:, -590:])
    return np.array(result)


def test_specific_is_the_probability_of_being_largest(tissues, draws):
    table = tissues.specific("t1").loc[tissues.genes[10:]]
    wins = np.sign(table["pm"].to_numpy()) * draws[1] > np.abs(draws[[0, 2]]).max(axis=0)
    np.testing.assert_allclose(table["error_prob"], 1 - wins.mean(axis=0), atol=0.08)


@pytest.mark.parametrize("at_least", [1, 2, 3])
def test_shared_bounds_its_error_however_the_posteriors_depend(tissues, draws, at_least):
    table = tissues.shared(at_least).loc[tissues.genes[10:]]
    for coupled in (draws, np.sort(draws, axis=1)):
        holds = np.sum(np.sign(table["pm"].to_numpy()) * coupled > 0, axis=0) >= at_least
        assert (table["error_prob"] > 1 - holds.mean(axis=0) - 0.035).all()


def test_anywhere_names_the_largest_effect(tissues):
    table, pm = tissues.anywhere().loc[tissues.genes], tissues.wide("pm")
    assert table["comparison"].tolist() == pm.abs().idxmax(axis=1).tolist()
    assert (table["error_prob"] <= 3 * tissues.wide("lfsr").min(axis=1) + 1e-3).all()


def test_answers_are_ranked_and_leave_out_genes_that_cannot_have_one(tissues):
    for table, n_genes in ((tissues.shared(), 600), (tissues.shared(3), 590), (tissues.specific("t0"), 590)):
        assert table["rank"].tolist() == list(range(1, n_genes + 1))


def test_direction_and_order_carry_over(draw):
    rng = np.random.default_rng(0)
    rankings = mixrank.rank_many(**draw.tables(rng, draw.alike(rng, 500, 3)), direction="down", by="svalue")
    for table in (rankings.shared(), rankings.specific("t0"), rankings.anywhere()):
        assert table["svalue"].round(9).is_monotonic_increasing
        assert (table["pm"].head(3) < 0).all()


def test_refusals(tissues, draw):
    rng = np.random.default_rng(0)
    alone = mixrank.rank_many(**draw.tables(rng, np.zeros((200, 2))), joint=False)
    with pytest.raises(mixrank.InputError, match="joint=True"):
        alone.shared()
    with pytest.raises(mixrank.InputError, match="from 1 to 3; got 4"):
        tissues.shared(4)
    with pytest.raises(mixrank.InputError, match="no comparison 'liver'"):
        tissues.specific("liver")
