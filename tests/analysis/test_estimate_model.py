"""The Luu & Stocker observers, against brute force, simulation and the authors' own program."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import integrate, stats

import ppcnet
from ppcnet.analysis.data.subjects import gather
from ppcnet.analysis.inference.jobs import Job
from ppcnet.analysis.inference.optimize import Surface
from ppcnet.analysis.models import table_of
from ppcnet.analysis.models.conditioned import ConditionedModel
from ppcnet.observers import conditioned
from ppcnet.runtime.seeds import stream

VARIANTS = [
    [],
    ["task.category_given=true", "task.lapse=0.1"],
    ["task.sigma_boundary=6", "task.lapse=0.1"],
    ["task.boundary_shifts=6", "task.taper=quarter-cosine", "task.beta=20"],
    ["task.category_given=true", "task.sigma_boundary=4", "task.boundary_shifts=-6"],
    ["task.sigma_memory=0.3", "task.sigma_motor=0.5", "task.alpha=12"],
]


@pytest.mark.parametrize("rule", ["self-consistent", "independent", "full"])
@pytest.mark.parametrize(
    ("m", "sigma_s", "sigma_m", "power"),
    [(3, 3.66, 5.35, 2), (-9, 9, 5, 1), (44, 1, 0.5, 2), (-1, 0.5, 2, 2), (20, 300, 9, 1)],
)
def test_estimates_match_brute_force(rule, m, sigma_s, sigma_m, power):
    theta = np.linspace(-40, 40, 16_001)[:-1] + 0.0025
    weight = np.cos(np.pi / 2 * np.clip((abs(theta) - 30) / 10, 0, 1)) ** power
    if rule == "full":  # integrate over the sensory measurement that gave a clockwise choice
        sensed = np.linspace(0, abs(m) + 8 * sigma_m, 601)
        joint = stats.norm.pdf(sensed, theta[:, None], sigma_s) * stats.norm.pdf(m, sensed, sigma_m)
        weight = weight * integrate.simpson(joint, x=sensed)
    else:
        weight = weight * stats.norm.pdf(m, theta, np.hypot(sigma_s, sigma_m))
        weight = weight * (theta > 0 if rule == "self-consistent" else 1)
    prior = conditioned.TaperedPrior(30, 10, power)
    for side in (1, -1):
        eta = torch.tensor([[side * m], [1.0]], dtype=torch.float64) / sigma_s**2
        estimate = conditioned.estimate(rule, eta, side, sigma_m, prior)
        assert side * float(estimate) == pytest.approx(np.average(theta, weights=weight), abs=1e-4)


def test_choice_log_odds_and_posterior_are_calibrated_on_spikes():
    task = ppcnet.read_config("self-consistent").task
    trials = task.sample(50_000, stream(0, ""))
    p, clockwise = task.log_odds(trials).sigmoid(), (trials.theta > 0).double()
    for rows in p.argsort().chunk(10):
        assert abs((clockwise - p)[rows].sum()) <= 4 * (p * (1 - p))[rows].sum().sqrt() + 1
    side = trials.theta.sign()
    estimate = task.estimate("self-consistent", trials, side)
    assert abs((side * (estimate - trials.theta)).mean()) < 0.1
    mean = task.log_posterior(trials.remembered, side).exp() @ task.grid
    assert (mean - estimate).abs().max() < 0.1
    for sigma in task.sigma_sensory:
        assert trials.sensory[1, trials.sigma == sigma].mean() ** -0.5 == pytest.approx(
            sigma, rel=0.01
        )


@pytest.mark.parametrize("power", [1, 2])
def test_half_height_of_the_prior(power):
    prior = conditioned.TaperedPrior(20, 9, power)
    assert float(prior.log_height(torch.tensor(prior.half_height)).exp()) == pytest.approx(0.5)


@pytest.mark.parametrize("observer", ["self-consistent", "independent", "no-memory", "full"])
@pytest.mark.parametrize("variant", VARIANTS, ids=" ".join)
def test_density_integrates_to_one_and_matches_simulation(observer, variant):
    overrides = ["task.sigma_sensory=5.5", "task.sigma_motor=3", "task.stimuli=4", *variant]
    predicted = ppcnet.predict("self-consistent", overrides, stimuli=[4], observer=observer)
    mass = predicted.observed_density[0, 0] * predicted.step
    assert mass.sum() == pytest.approx(1, abs=1e-4)
    table = ppcnet.simulate("self-consistent", overrides, trials=30_000, observer=observer)
    edges = predicted.reports + predicted.step / 2
    for side, own in zip((-1, 1), mass, strict=True):
        below = np.sort(table["estimate"][table["choice"] == side]).searchsorted(edges)
        assert abs(below / len(table) - own.cumsum()).max() < 0.012
    row, away = predicted.table.iloc[0], table["choice"] * (table["estimate"] - predicted.shift)
    assert (table["choice"] == 1).mean() == pytest.approx(row["p_cw"], abs=0.01)
    assert (away < 0).mean() == pytest.approx(
        row["inconsistent_lapse"] + row["inconsistent_motor"], abs=0.01
    )
    right = table["estimate"][(table["choice"] == 1) & (away > 0)]
    assert right.mean() - 4 == pytest.approx(row["bias"], abs=0.2)


def test_inconsistency_without_conditioning_is_the_independent_observers():
    expected = ppcnet.predict("self-consistent", ["task.sigma_motor=1"], stimuli=[0, 6]).table
    table = ppcnet.simulate(
        "self-consistent", ["task.stimuli=0,6"], trials=120_000, observer="independent"
    )
    against = (
        (table["choice"] * table["estimate"] < 0)
        .groupby([table["noise"], table["stimulus"]])
        .mean()
    )
    np.testing.assert_allclose(against, expected["inconsistent_unconditioned"], atol=0.012)


@pytest.mark.parametrize("model", ["self-consistent", "independent", "full", "readout"])
@pytest.mark.parametrize("variant", VARIANTS[:5], ids=" ".join)
def test_gradient_matches_finite_differences(model, variant):
    experiment = ppcnet.read_config("self-consistent", ["task.sigma_motor=3", *variant])
    table = ppcnet.simulate(experiment, trials=120)
    table["choice"] = table["choice"].mask(table["trial"] % 7 == 0)
    family = table_of(experiment)
    surface = Surface(Job(experiment, gather(family, [table])[0], model).likelihood, {})
    at = surface.starts(1, stream(0, ""))[0]
    slopes = [(surface(at + h)[0] - surface(at - h)[0]) / 2e-5 for h in 1e-5 * np.eye(len(at))]
    np.testing.assert_allclose(surface(at)[1], slopes, rtol=1e-3, atol=0.02)


@pytest.mark.parametrize("variant", ["task.category_given=true", "task.sigma_boundary=5"])
def test_network_learns_the_variants(variant, tmp_path):
    overrides = [
        variant,
        "task.boundary_shifts=-6,6",
        "train.steps=500",
        "evaluate.trials=5000",
        "evaluate.figures=false",
    ]
    result = ppcnet.train("self-consistent", overrides, out=tmp_path, progress=False)
    assert result.metrics["estimate_rmse"] < 0.8
    network = ppcnet.simulate(tmp_path, trials=3000)
    observer = ppcnet.simulate(
        tmp_path, ["task.observer_input=spikes"], trials=3000, observer="self-consistent"
    )
    assert (network["estimate"] - observer["estimate"]).abs().median() < 0.5


def test_predictions_match_the_authors_program(reference):
    table = pd.read_csv(reference / "self_consistent_predictions.csv")
    keys = ["category_given", "sigma_sensory", "sigma_memory", "sigma_motor", "alpha", "beta"]
    for values, rows in table.groupby(keys):
        overrides = {f"task.{key}": float(value) for key, value in zip(keys, values, strict=True)}
        ours = ppcnet.predict("self-consistent", overrides, stimuli=rows["theta"]).table
        if not values[0]:
            np.testing.assert_allclose(ours["p_cw"], rows["p_cw"], atol=0.001)
        np.testing.assert_allclose(ours["mean_cw"], rows["mean_estimate_cw_consistent"], atol=0.05)
        np.testing.assert_allclose(ours["sd_cw"], rows["sd_estimate_cw_consistent"], atol=0.05)


@pytest.mark.parametrize(
    "names", ["1,2,7", pytest.param(None, marks=pytest.mark.slow)], ids=["three people", "all 36"]
)
def test_the_fits_match_the_reference(reference, names):
    expected = pd.read_csv(
        reference / "luu2018_fits.csv", dtype={"experiments": str, "subject": str}
    )
    changes = ["fit.as_published=true"]
    if names:
        expected = expected[expected["subject"].isin(names.split(","))]
        changes.append(f"fit.where.subject={names}")
    fits = ppcnet.fit("self-consistent", "luu2018", changes, progress=False, jobs=1)
    table = expected.merge(fits.table, on=["model", "experiments", "subject", "n_trials"])
    assert len(table) == len(expected) == (12 if names else 36)
    assert table["sigma_motor_x"].equals(table["sigma_motor_y"])
    assert table["converged"].all()
    assert (-table["log_likelihood"] <= table["nll_best"] + 0.1).all()
    heights = table.pivot(
        index=["experiments", "subject"], columns="model", values="log_likelihood"
    )
    assert (heights["self-consistent"] > heights["independent"]).all()
    lead = (heights["self-consistent"] - heights["independent"]).groupby("subject").sum()
    people = lead.drop("combined", errors="ignore")
    assert len(people) == fits.comparison["best_by_aic"].sum() == (3 if names else 9)
    assert fits.comparison.loc[
        "independent", ["log_likelihood", "log_likelihood_se"]
    ].tolist() == pytest.approx([people.mean(), people.sem()])
    subjects = {(fit.subject.name, fit.subject.group): fit.subject for fit in fits.fits}
    for _, row in expected.iterrows():
        values = {k.removeprefix("authors_").replace("_s", "_sensory_"): v for k, v in row.items()}
        trials = subjects[row["subject"], row["experiments"]].used
        likelihood = ConditionedModel(fits.config.task, row["model"], fits.config.fit, trials)
        at_authors = likelihood.log_prob({k: values[k] for k in likelihood.parameters}).sum()
        assert -at_authors == pytest.approx(row["nll_at_authors"], abs=0.1)
