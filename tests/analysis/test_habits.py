"""Estimates from people who guess, are biased, or barely tell the stimuli apart."""

import numpy as np
import pandas as pd
import pytest
import torch

import ppcnet
from ppcnet.analysis.data.estimate_checks import estimate_fault
from ppcnet.analysis.models.predictions import Predictions
from ppcnet.observers.conditioned import TaperedPrior
from ppcnet.observers.reports import Design, Habits, Observer, Reports
from tests.subjects import estimator


def fit(data, *overrides, models=("self-consistent", "independent")):
    overrides = ["fit.starts=1", *overrides]
    return ppcnet.fit("self-consistent", data, overrides, models=models, progress=False, jobs=1)


@pytest.mark.parametrize(
    ("habit", "found"),
    [
        ({"guesses": 0.05}, {"guess": (0.05, 0.025)}),
        ({"blind_guesses": 0.05}, {"guess": (0.05, 0.025)}),
        ({"offset": 10, "guesses": 0.02}, {"bias_report": (10, 0.7)}),
        ({"choice_bias": -3}, {"bias_choice": (-3, 1), "bias_report": (0, 0.7)}),
        ({"misperceived": 3}, {}),
    ],
    ids=str,
)
@pytest.mark.evidence
def test_the_prior_and_the_winner_survive(habit, found):
    own, rival = (row for _, row in fit(estimator(**habit)).table.iterrows())
    assert own["prior_width"] == pytest.approx(35, rel=0.15)
    assert own["log_marginal_likelihood"] > rival["log_marginal_likelihood"] + 10
    assert own["n_left_out"] == 0
    for name, (value, within) in found.items():
        assert own[name] == pytest.approx(value, abs=within)


@pytest.mark.evidence
def test_an_independent_observer_with_habits_wins_too():
    table = fit(estimator("independent", offset=-10, guesses=0.05)).table
    assert table["log_marginal_likelihood"].diff()[1] > 10
    assert table["prior_width"][1] == pytest.approx(35, rel=0.15)


def test_the_default_does_not_end_below_the_models_nested_in_it():
    table = estimator(trials=300, seed=1)
    whole, no_memory = fit(table, models=["self-consistent", "no-memory"]).table["log_likelihood"]
    papers = ["fit.as_published=true", "fit.keep_inconsistent=true"]
    assert (
        whole
        > max(no_memory, *fit(table, *papers, models="self-consistent").table["log_likelihood"])
        - 0.02
    )


def observer(rule):
    sensory, memory, motor, none, *habits = torch.tensor([4, 5, 3, 0, 2, -6, 0.2]).double()
    return Observer(rule, sensory[None], memory, motor, none, TaperedPrior(30, 10), Habits(*habits))


@pytest.mark.parametrize("rule", ["self-consistent", "independent", "full"])
def test_the_density_matches_simulation(rule):
    habits = {"choice_bias": 2, "offset": -6, "guesses": 0.1, "blind_guesses": 0.1}
    table = estimator(rule, stimuli=[3], sigmas=[4], trials=20_000, **habits)
    predicted = Predictions(observer(rule), [3], Design())
    mass = predicted.density[0, 0] * predicted.step
    assert mass.sum() == pytest.approx(1, abs=1e-4)
    assert predicted.table["p_cw"][0] == pytest.approx(mass[1].sum(), abs=1e-4)
    for side, own in zip((-1, 1), mass, strict=True):
        reports = np.sort(table["estimate"][table["choice"] == side])
        below = reports.searchsorted(predicted.reports + predicted.step / 2) / len(table)
        assert abs(below - own.cumsum()).max() < 0.012


@pytest.mark.parametrize("given", [False, True])
def test_the_density_of_consistent_trials_adds_up_to_one(given):
    side = np.array([[1]] if given else [[-1], [1]])
    reports = Reports(Design(given), 3, 0, side, 4 + side * np.arange(0.05, 94, 0.1), 4, False)
    density = reports.log_density(observer("self-consistent"), consistent_only=True).exp()
    assert 0.1 * density.sum() == pytest.approx(1, abs=1e-3)


def test_valid_subjects_are_not_refused():
    rng, refused = np.random.default_rng(0), []
    for seed in range(300):
        reach = rng.choice([0.5, 2, 21])
        table = estimator(
            rng.choice(["self-consistent", "independent"]),
            seed=seed,
            trials=rng.choice([12, 60, 200]),
            stimuli=np.linspace(-reach, reach, 5),
            sigmas=(6, 12),
            guesses=rng.uniform(0, 0.2),
            offset=rng.uniform(-15, 15),
            choice_bias=rng.uniform(-5, 5),
        )
        refused += filter(None, [estimate_fault(table)])
    assert refused == []


def test_measured_motor_noise_is_for_the_authors_own_files(human_data, tmp_path):
    original = human_data / "luu2018/Data_experiment1.txt"
    (tmp_path / "mine.txt").write_bytes(original.read_bytes() + b"% another lab's\n")

    def motor(data, *overrides):
        row = fit(
            data, "fit.as_published=true", "fit.where.subject=2", *overrides, models="no-memory"
        )
        return row.table.loc[0, ["sigma_motor", "n_parameters"]].tolist()

    assert motor(original) == [1.8431, 5]
    assert motor(original, "fixed.sigma_motor=3") == [3, 5]
    assert motor(original, "fixed.sigma_motor=null") == motor(tmp_path / "mine.txt") != [1.8431, 5]


def test_someone_in_two_groups_counts_once():
    parts = [(0, "A", 1), (1, "A", 2), (2, "B", 1)]
    data = pd.concat(
        estimator(seed=seed, trials=150).assign(subject=name, experiment=experiment)
        for seed, name, experiment in parts
    )
    fits = fit(data, "fit.groups=1,2", "fit.as_published=true")
    leads = fits.differences.xs("independent", level="model")["log_likelihood"]
    people = pd.Series([leads["A (exp. 1)"] + leads["A (exp. 2)"], leads["B (exp. 1)"]])
    found = fits.comparison.loc["independent", ["log_likelihood", "log_likelihood_se"]]
    assert found.tolist() == pytest.approx([people.mean(), people.sem()])
