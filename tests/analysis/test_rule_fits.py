"""Fitting decision rules: the simulated likelihood against plain simulation, and what it finds."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import ppcnet
from benchmarks.configs import DECISION_TASKS
from ppcnet import InputError
from ppcnet.analysis.auc import auc_by_external_noise
from ppcnet.analysis.data import displays
from ppcnet.noise import MeasurementNoise
from ppcnet.numerics.quantiles import error_at, precision_at
from ppcnet.runtime.seeds import stream
from ppcnet.spaces import CIRCLE, LINE


def subject(config, *overrides, trials=600, observer=None):
    overrides = ["task.noise.sigmas=4,10", "task.lapse=0.05", *overrides]
    return ppcnet.simulate(config, overrides, trials=trials, observer=observer)


def fit(config, data, *overrides, **options):
    overrides = ["fit.precision=equal", *overrides]
    return ppcnet.fit(config, data, overrides, progress=False, jobs=1, **options)


@pytest.mark.parametrize("kappa", [1e-5, 0.3, 4, 60, 1e5])
def test_quantiles_match_scipy(kappa):
    z = torch.linspace(-3, 3, 41)
    errors = error_at(CIRCLE, torch.full_like(z, kappa), z).numpy()
    np.testing.assert_allclose(
        stats.vonmises.cdf(np.radians(2 * errors), kappa), stats.norm.cdf(z), atol=1e-4
    )
    shape = max(kappa, 0.3)
    precision = precision_at(LINE, shape * 0.01, 0.01, z).numpy()
    np.testing.assert_allclose(
        stats.gamma.cdf(precision, shape, scale=0.01), stats.norm.cdf(z), atol=2e-4
    )


def plain_log_likelihood(task, fitted, draws):
    """By NumPy's own random draws of every measurement, with nothing shared or smoothed."""
    trials, values, rng = fitted.subject.used, fitted.values, stream(5, "plain")
    shown, names = displays.as_displays(task, trials), displays.levels(trials)[0]
    sigmas, mask = [values[f"sigma_{name}"] for name in names], shown.mask
    noise = MeasurementNoise(sigmas=sigmas, alpha=values.get("alpha", 0), tau=values.get("tau", 0))
    task, total = task.model_copy(update={"noise": noise}), 0
    for t, response in enumerate(trials["response"].astype(int)):
        rows = [t] * draws
        evidence = task.show(shown._make(part[rows] for part in shown), rng).evidence
        variable = task.variable(fitted.model.partition(":")[0], evidence).numpy()
        if task.asks_location:
            hit, guess = variable.argmax(1) == response, 1 / int(mask[t].sum())
        else:
            variable = variable + values.get("decision_noise", 0) * rng.standard_normal(draws)
            criterion = values.get(f"criterion_{int(mask[t].sum())}", values.get("criterion"))
            hit, guess = (variable > criterion) == response, 0.5
        total += np.log((1 - values["lapse"]) * hit.mean() + values["lapse"] * guess)
    return total


@pytest.mark.parametrize(
    ("config", "model", "options"),
    [
        ("search", "optimal:variable", []),
        ("change-detection", "max_x:variable", ["fit.decision_noise=true"]),
        ("categorization-homogeneous", "optimal", []),
        ("localization", "max_d", []),
    ],
)
def test_likelihood_matches_a_large_plain_simulation(config, model, options):
    table = subject(config, "task.set_sizes=2,4", "task.noise.tau=0.01", trials=150)
    fits = fit(config, table, *options, "fit.error=0.05", models=model)
    plain = plain_log_likelihood(fits.config.task, fits.fits[0], draws=12_000)
    assert fits.table["log_likelihood"][0] == pytest.approx(plain, abs=0.4)  # its own error is 0.11


def test_the_reported_error_is_the_scatter_over_seeds():
    table = subject("search-fixed")
    fixed = ["fixed.sigma=6", "fixed.criterion=0", "fixed.lapse=0.05"]
    rows = pd.concat(
        [fit("search-fixed", table, *fixed, f"seed={s}", models="optimal").table for s in range(30)]
    )
    assert rows["log_likelihood_se"].max() <= 0.4
    assert rows["log_likelihood"].std() == pytest.approx(rows["log_likelihood_se"].mean(), rel=0.35)


SAMPLED = ["search-gaussian", "localization", "categorization", "change-probed"]


@pytest.mark.parametrize(
    "config",
    [pytest.param(c, marks=[pytest.mark.evidence] if c in SAMPLED else []) for c in DECISION_TASKS],
)
def test_fit_reads_what_simulate_writes(config):
    rule = ppcnet.read_config(config).task.observer_names[-1]
    table = subject(config, observer=rule, trials=400)
    fits = fit(config, table, models=["optimal", rule])
    optimal, own = fits.table.itertuples()
    assert optimal.converged
    assert own.converged
    assert own.log_likelihood > optimal.log_likelihood - 4
    predicted = fits.fits[1].predicted[0]
    assert predicted["predicted"].mean() == pytest.approx(predicted["observed"].mean(), abs=0.075)
    task = fits.config.task
    answers = task.response.columns(task.answer[0], torch.tensor(predicted["answer"].to_numpy()))
    assert all((table[name] == column.numpy()).all() for name, column in answers.items())
    assert {"model_comparison", "curves"} <= set(fits.figures)


def test_parameters_are_recovered():
    design = [
        "task.set_sizes=1,2,4",
        "task.noise={sigmas: 5, alpha: 0.8, tau: 0.02}",
        "task.prior=0.4",
    ]
    table = ppcnet.simulate("search", [*design, "task.lapse=0.05"], trials=5000)
    row = fit("search", table, models="optimal:variable").table.iloc[0]
    truth = {"sigma_0.04": 5, "alpha": 0.8, "prior": 0.4}
    assert row[list(truth)].to_dict() == pytest.approx(truth, rel=0.15)
    assert 0.01 < row["tau"] < 0.04


def test_unequal_reliabilities_tell_optimal_from_max(tmp_path):
    def margin(sigmas, **options):
        overrides, models = [f"task.noise.sigmas={sigmas}"], ["optimal", "max_x"]
        recovery = ppcnet.recover(
            "search-fixed", overrides, subjects=3, models=models, progress=False, jobs=1, **options
        )
        return recovery, recovery.margins.sum(axis=1)

    assert margin("8")[1].abs().max() < 3
    recovery, unequal = margin("4,16", out=tmp_path)
    assert unequal["max_x"].mean() > 0
    assert unequal["optimal"].min() > 30
    assert recovery.confusion.idxmax(axis=1).tolist() == ["optimal", "max_x"]
    assert "model recovery" in (tmp_path / "report.html").read_text()


def test_a_network_is_a_subject(search_run):
    table = subject("search", "task.set_sizes=2,4")
    again = ppcnet.simulate(search_run.folder, stimuli=table)
    for column in ("stimulus_2", "target_present"):
        assert (again[column] == table[column]).mean() > 0.99
    assert again["reliability_1"].equals(table["reliability_1"].map({0.01: 0.5, 0.0625: 3.0}))
    fits = fit("search", search_run.folder, models=["optimal:variable", "max_x:variable"])
    assert fits.differences["aic"].iloc[1] < -5


def test_a_criterion_for_each_set_size_keeps_the_power_law():
    table = subject("search", "task.set_sizes=2,8", "task.noise.alpha=1", trials=2000)
    table = table.rename(columns=lambda name: name.replace("reliability_", "Reliability"))
    row = fit("search", table, "fit.separate.criterion=set_size", models="optimal").table.iloc[0]
    assert row[["alpha", "criterion[2]", "criterion[8]"]].tolist() == pytest.approx(
        [1, 0, 0], abs=0.3
    )
    assert row["sigma_0.0625"] < row["sigma_0.01"]


def test_replayed_displays_keep_their_answers_and_need_ordered_levels():
    table = subject("categorization", "task.external_noise=8")
    replay = partial(ppcnet.simulate, "categorization", ["task.external_noise=8"])
    assert replay(stimuli=table)["category"].equals(table["category"])
    assert "category" not in replay(stimuli=table.drop(columns="category"))
    with pytest.raises(InputError, match="order of bright, dim is unknown"):
        replay(stimuli=table.replace({0.01: "dim", 0.0625: "bright"}))


def test_deltas_words_and_selection():
    table = subject("change-detection", trials=200)
    deltas = {f"delta_{i}": table[f"second_{i}"] - table[f"first_{i}"] for i in range(1, 5)}
    other = table.filter(regex="subject|set_size|reliability").assign(**deltas, condition="Ellipse")
    other["response"] = table["response"].map({0: "No", 1: "yes"})
    mixed = pd.concat([other, other.assign(condition="line", response="maybe")])
    one = fit("change-detection", table, models="max_d").table
    two = fit("change-detection", mixed, "fit.where.condition=ellipse", models="max_d").table
    assert two["log_likelihood"][0] == pytest.approx(one["log_likelihood"][0], abs=1.5)


@pytest.mark.parametrize(
    ("config", "change", "message"),
    [
        ("search", lambda t: t.assign(response=1 - t["response"]), "backwards"),
        ("search", lambda t: t.assign(response=t["response"] + 1), 'response is "2"'),
        ("search", lambda t: t.assign(set_size=5), 'no column "stimulus_5"'),
        ("search", lambda t: t.assign(set_size=3), "stimulus_4 is .* none past set_size"),
        ("search", lambda t: t.assign(stimulus_2=""), "row 0: stimulus_2 is empty"),
        ("search", lambda t: t.assign(**t.filter(like="stimulus") / 57), "mean spread"),
        ("search", lambda t: t.assign(**t.filter(like="stimulus") + 45), "hardly any display"),
        ("search-homogeneous", lambda t: t, "unequal distractors"),
        (
            "search-fixed",
            lambda t: t.assign(stimulus_1=10, **t.filter(regex="stimulus_[234]") + 1),
            "task.distractor allows",
        ),
        ("localization", lambda t: t, "a location from 1"),
    ],
)
def test_tables_that_do_not_fit_the_task(config, change, message):
    with pytest.raises(InputError, match=message):
        fit(config, change(subject("search")))


def test_auc_rises_with_external_noise_for_max_d_but_not_for_max_x():
    task, noise = ppcnet.read_config("search-gaussian").task, MeasurementNoise(sigmas=3)
    optimal, max_d, max_x = (
        auc_by_external_noise(task, rule, noise, [3, 10, 40])["auc"] for rule in task.observer_names
    )
    assert optimal.is_monotonic_increasing
    assert max_d.is_monotonic_increasing
    assert (optimal - max_d).between(0, 0.05).all()
    assert max_x.max() < 0.5


def test_shen_and_ma(human_data):
    fits = ppcnet.fit(
        "categorization-homogeneous",
        "shen2016",
        ["fit.where.in_paper=1", "fit.as_published=true"],
        progress=False,
        jobs=1,
    )
    assert fits.comparison.loc["signed_max", "log_likelihood"] == pytest.approx(161, abs=10)
    assert fits.table["log_likelihood_se"].max() <= 0.5
    assert "surface" in fits.figures


def test_the_auc_figure_uses_a_parameter_that_was_separated():
    design = ["task.set_sizes=2,4", "task.noise={sigmas: 4, alpha: 2}"]
    table = ppcnet.simulate("search-gaussian", design, trials=200).assign(day=[1, 2] * 100)

    def curve(*overrides):
        fixed = ["fixed.sigma=4", "fixed.alpha=2", *overrides]
        return (
            fit("search-gaussian", table, *fixed, models="optimal").figures["auc"].axes[0].lines[0]
        )

    assert curve("fit.separate.alpha=day").get_ydata() == pytest.approx(curve().get_ydata())
