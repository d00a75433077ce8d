"""The true rule wins, whatever its subject does with the criterion."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import ppcnet
from ppcnet import InputError
from ppcnet.analysis.models.criteria import criterion_weights
from tests.subjects import decider

CRITERIA = ["log_likelihood", "log_marginal_likelihood"]


def subject(config, rule, habit, *design, trials=1200, seed=0):
    return decider(ppcnet.read_config(config, design).task, rule, habit, trials, seed)


def fit(config, data, *overrides, models):
    overrides = ["fit.precision=equal", *overrides]
    return ppcnet.fit(config, data, overrides, models=models, progress=False, jobs=1)


def lead(fits):
    """Of the first model over the second."""
    return fits.differences[CRITERIA].iloc[1]


@pytest.mark.parametrize(
    ("rule", "sigmas"), [pytest.param("max_x", "8", marks=pytest.mark.evidence), ("max_d", "4,12")]
)
def test_a_max_rule_that_adapts_to_set_size_is_not_called_optimal(rule, sigmas):
    table = subject(
        "search", rule, "adapts", "task.set_sizes=1,2,4,8", f"task.noise.sigmas={sigmas}"
    )
    assert lead(fit("search", table, models=[rule, "optimal"])).min() > 0
    published = fit("search", table, "fit.as_published=true", models=[rule, "optimal"])
    assert lead(published).max() < -3
    assert published.table["n_parameters"].tolist() == [3 + len(sigmas.split(","))] * 2


@pytest.mark.parametrize(
    ("config", "rule", "design"),
    [
        ("categorization", "signed_max", "task.prior=0.25"),
        pytest.param("search-2afc", "max_d", "task.prior=0.3", marks=pytest.mark.evidence),
        ("change-localization", "max_x", "task.location_prior=12,6,4,3"),
    ],
)
def test_a_biased_max_rule_is_not_called_optimal(config, rule, design):
    table = subject(config, rule, "biased", design, "task.noise.sigmas=10")
    fits = fit(config, table, design, models=[rule, "optimal"])
    assert lead(fits).min() > -3
    assert fits.table["n_parameters"].tolist() == [3, 3]
    assert (
        lead(fit(config, table, design, "fit.as_published=true", models=[rule, "optimal"])).max()
        < -10
    )


def test_a_sum_adapts_far_past_any_usual_criterion():
    table = subject("search", "sum_x", "adapts", "task.set_sizes=2,8", "task.noise.sigmas=5")
    row = fit("search", table, models="sum_x").table.iloc[0]
    task = ppcnet.read_config("search", ["task.noise.sigmas=5"]).task
    assert row["criterion_8"] == pytest.approx(task.calibration("sum_x", 8).criterion, abs=8)
    assert row["criterion_8"] < -250


def test_a_vote_can_split_its_ties_in_any_proportion():
    table = subject("categorization", "max_d3", "biased", "task.set_sizes=2", "task.noise.sigmas=4")
    (only,) = fit("categorization", table, models="max_d3").fits
    assert only.predicted[0]["predicted"].mean() == pytest.approx(0.3, abs=0.03)


@pytest.mark.evidence
def test_rules_that_make_the_same_responses_have_the_same_evidence():
    """With one noise, max_d is a rising function of max_x, on another scale."""
    table = subject("search", "max_x", "holds", "task.set_sizes=2,4", "task.noise.sigmas=6")
    assert lead(fit("search", table, "fit.error=0.1", models=["max_x", "max_d"])).abs().max() < 1


@pytest.mark.evidence
def test_a_criterions_prior_makes_every_rate_of_yes_as_likely():
    table = subject("search-fixed", "max_x", "biased", "task.noise.sigmas=6", trials=400)
    fixed = ["fixed.sigma=6", "fixed.lapse=0.03", "fit.error=0.05"]
    row = fit("search-fixed", table, *fixed, models="max_x").table.iloc[0]
    criteria = np.linspace(-20, 40, 3001)[:, None, None]
    no = stats.norm.cdf(criteria, table.filter(like="stimulus").to_numpy(), 6).prod(-1)
    heights = np.log(0.015 + 0.97 * np.where(table["response"], 1 - no, no)).sum(1)
    expected = logsumexp(heights, b=np.gradient(no.mean(1)))
    assert row["log_marginal_likelihood"] == pytest.approx(expected, abs=0.25)


def test_many_set_sizes_share_a_few_criteria():
    sizes = list(range(1, 17))
    weights = criterion_weights(sizes, sizes)
    assert list(weights) == ["1", "2", "4", "8", "16"]
    assert sum(
        n * share for n, share in zip((1, 2, 4, 8, 16), weights.values(), strict=True)
    ) == pytest.approx(sizes)


def test_recover_runs_what_fit_runs():
    design = ["task.set_sizes=2,4", "task.noise.sigmas=5"]
    options = {"models": ["optimal", "max_x"], "progress": False, "jobs": 1}
    recovered = ppcnet.recover("search-fixed", design, subjects=1, trials=200, **options).table
    table = ppcnet.simulate("search-fixed", design, trials=200).assign(subject="optimal 1")
    fitted = ppcnet.fit("search-fixed", table, **options).table
    pd.testing.assert_frame_equal(recovered.head(2).drop(columns="simulated"), fitted)


@pytest.fixture(scope="module")
def small():
    return subject("search", "max_x", "holds", "task.noise.sigmas=6", trials=300).assign(
        subject="A"
    )


def test_a_fixed_criterion_holds_the_optimal_rule_alone(small):
    fits = fit("search", small, "fixed.criterion=0", models=["optimal", "max_x"])
    assert fits.table["n_parameters"].tolist() == [2, 3]
    assert fits.table["criterion"][0] == 0
    assert fits.table["criterion"][1] < -5
    assert any("optimal rule alone" in note for note in fits.notes)


@pytest.mark.parametrize(
    ("overrides", "models", "column", "expected"),
    [
        (["fixed.max_x.criterion=-9"], ["max_d", "max_x"], "n_parameters", [3, 2]),
        (
            ["fixed.max_x.criterion.A=-9", "fixed.criterion=1"],
            ["optimal", "max_x"],
            "criterion",
            [1, -9],
        ),
        (["fixed.criterion=-9"], ["max_x"], "criterion", [-9]),
        (
            ["fixed.decision_noise=1", "fit.decision_noise=true"],
            ["optimal", "max_x"],
            "n_parameters",
            [3, 4],
        ),
        (
            ["fixed.decision_noise=0", "fit.decision_noise=true"],
            ["optimal", "max_x"],
            "n_parameters",
            [3, 3],
        ),
    ],
)
def test_a_fixed_value_applies_where_it_means_the_same(small, overrides, models, column, expected):
    assert fit("search", small, *overrides, models=models).table[column].tolist() == expected


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("fixed.criterion=0", "as in fixed.max_d.criterion"),
        ("fixed.max_y.criterion=0", 'unknown model "max_y"'),
        ("fixed.max_x.criterium=0", 'did you mean "criterion"'),
        ("fixed.max_x.criterion.B=0", 'unknown subject "B"'),
    ],
)
def test_a_fixed_value_that_applies_nowhere_is_refused(small, override, message):
    with pytest.raises(InputError, match=message):
        fit("search", small, override, models=["max_d", "max_x"])


@pytest.mark.parametrize("seed", range(4))
def test_no_fit_ends_below_a_model_nested_in_it(seed):
    """Here low noise, a high criterion and many lapses make a second peak."""
    table = subject(
        "change-detection", "optimal", "holds", "task.noise.sigmas=8", trials=1000, seed=seed
    )
    simplest = fit("change-detection", table, "fixed.criterion=0", models="optimal").table
    whole = fit("change-detection", table, models="optimal:variable").table
    assert whole["log_likelihood"][0] > simplest["log_likelihood"][0] - 1.2  # two errors of 0.4
