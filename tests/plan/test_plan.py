import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mixrank
from mixrank import Effects, InputError, MixturePrior, Ranking

pytestmark = pytest.mark.filterwarnings("error")


def rank(study, **options):
    return mixrank.rank(study.matrix, study.group, reference="control", **options)


PILOT = rank(mixrank.simulate(2000, 5, seed=1))


def test_the_plan_rises_with_size_and_lies_within_its_ranges():
    plan = PILOT.plan([5, 20, 80])
    assert list(plan.index) == [5, 20, 80]
    assert list(plan) == [name + end for name in ("hits", "confident") for end in ("", "_low", "_high")]
    for name, most in (("hits", 100), ("confident", 2000)):
        assert plan[name].is_monotonic_increasing
        assert plan.eval(f"0 <= {name}_low <= {name} <= {name}_high <= {most}").all()
    assert plan.loc[5, "hits_low"] < PILOT.expected_hits() < plan.loc[5, "hits_high"]


def test_a_row_depends_on_the_seed_alone_and_survives_storage():
    row = PILOT.plan([10])
    pd.testing.assert_frame_equal(PILOT.plan([30, 10]).loc[[10]], row)
    pd.testing.assert_frame_equal(Ranking.from_state(*PILOT.to_state()).plan(10), row)
    assert not PILOT.plan([10], seed=1).equals(row)


@pytest.mark.parametrize("direction", ["both", "down"])
def test_a_known_normal_prior_gives_the_bivariate_normal_answer(direction):
    """Truth and estimate are jointly normal, so a hit is a pair beyond both 90th percentiles."""
    estimate = np.random.default_rng(0).normal(0, np.sqrt(2), 4000)
    prior = MixturePrior([1.0], [0], [1])
    ranking = mixrank.rank(Effects(estimate, np.ones(4000)), prior=prior, k=400, direction=direction)
    plan = ranking.plan([4, 16], n=4)
    sides = 2 if direction == "both" else 1
    for size, hits in plan["hits"].items():
        r = (1 + 4 / size) ** -0.5
        corner = stats.multivariate_normal(cov=[[1, r], [r, 1]]).cdf([stats.norm.ppf(0.1 / sides)] * 2)
        assert hits == pytest.approx(4000 * sides * corner, rel=0.07)


@pytest.mark.parametrize("correlation", [0, 0.3])
def test_pilots_of_five_foretell_studies_of_fifteen(correlation):
    found, plans = [], []
    for seed in range(6):
        study = mixrank.simulate(3000, 15, correlation=correlation, seed=100 + seed)
        ranking = rank(study)
        hits = ranking.top(100).index.isin(study.truth.abs().nlargest(100).index).sum()
        found.append({"hits": hits, "confident": len(ranking.confident())})
        plans.append(rank(mixrank.simulate(3000, 5, correlation=correlation, seed=seed)).plan([15]))
    found, plans = pd.DataFrame(found), pd.concat(plans)
    assert (plans["hits"] - found["hits"].mean()).abs().mean() < 10
    for name in found:
        low, high = (plans[[f"{name}_{end}"]].to_numpy() for end in ("low", "high"))
        assert np.mean((low <= found[name].to_numpy()) & (found[name].to_numpy() <= high)) > 0.7


def test_a_smaller_pilot_gives_wider_ranges():
    def width(n):
        plan = rank(mixrank.simulate(3000, n, correlation=0.3, seed=1)).plan([40])
        return plan.eval("hits_high - hits_low").item()

    assert width(3) > width(30)


def test_a_pilot_with_no_signal_cannot_rule_out_that_nothing_differs():
    plan = rank(mixrank.simulate(2000, 4, prior=MixturePrior([1.0], [0], [0]), seed=1)).plan([10])
    assert plan.loc[10, "hits_low"] == plan.loc[10, "confident_low"] == 0
    assert plan.loc[10, "confident"] < 20


def test_genes_whose_errors_are_overstated_do_not_spoil_the_plan():
    """DESeq2 gives genes with one read a huge standard error, and an estimate that hardly varies."""
    rng = np.random.default_rng(0)
    estimate = rng.normal(rng.normal(size=2400) * (rng.random(2400) < 0.2), 0.3)
    clean = mixrank.rank(Effects(estimate, np.full(2400, 0.3)))
    padded = mixrank.rank(Effects(np.r_[estimate, rng.normal(0, 0.4, 600)], np.repeat([0.3, 3], [2400, 600])))
    assert padded.plan([6], n=3)["hits"].item() > 0.8 * clean.plan([6], n=3)["hits"].item()


def test_unequal_groups_count_by_their_precision():
    ranking = rank(mixrank.simulate(500, (3, 6), seed=1))
    pd.testing.assert_frame_equal(ranking.plan([10]), ranking.plan([10], n=4))


def test_a_table_asks_for_its_size():
    table = mixrank.rank(PILOT.table, estimate="effect", se="se")
    with pytest.raises(InputError, match="`n`"):
        table.plan([10])
    assert table.plan([10], n=2)["hits"].item() > table.plan([10], n=10)["hits"].item()


@pytest.mark.parametrize("prior", ["noma", "normal"])
def test_the_papers_models_are_planned_with_their_own_settings(prior):
    plan = rank(mixrank.simulate(300, 8, seed=1), prior=prior, by="rpm", direction="up", k=10).plan([4, 400])
    assert plan.loc[4, "hits"] + 1 < plan.loc[400, "hits"] <= 10


@pytest.mark.parametrize("sizes", [[], [1], [2.5], [np.nan], [np.inf], "10", [None], range(2, 10**12)])
def test_bad_sizes_are_refused(sizes):
    with pytest.raises(InputError, match="`sizes`"):
        PILOT.plan(sizes)


@pytest.mark.parametrize(("name", "value"), [("n", 0), ("n", "3"), ("n", np.nan), ("seed", -1)])
def test_other_bad_arguments_are_named(name, value):
    with pytest.raises(InputError, match=f"`{name}`"):
        PILOT.plan([10], **{name: value})
