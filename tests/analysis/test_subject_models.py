"""Whatever is fitted can be simulated, and its likelihood is a plain function."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import special, stats

import ppcnet
from ppcnet import InputError
from ppcnet.evidence import Evidence
from ppcnet.observers.conditioned import ReadoutProfile
from ppcnet.observers.own_rules import OWN_RULES
from ppcnet.spaces import LINE
from ppcnet.tasks import EstimationTask

QUIET = {"progress": False, "jobs": 1}


class Recall(EstimationTask):
    kind: str = "recall"
    period: int = 360
    set_sizes: tuple[int, ...] = (2, 3)
    gains: tuple[float, ...] = (1.0,)
    probes: int = 1

    def stimuli_and_value(self, mask, rng):
        colours = torch.from_numpy(rng.uniform(-180, 180, mask.shape))
        return colours, colours[mask]

    def optimal(self, evidence):
        return evidence.measurement[evidence.mask]


@pytest.fixture(autouse=True)
def _forget_rules():
    yield
    OWN_RULES.clear()


@pytest.fixture
def power():
    @ppcnet.rule(ppcnet.Parameter("exponent", 0.05, 20))
    def power(task, evidence, exponent):
        return (exponent * task.local_llr(evidence)).logsumexp(-1) / exponent

    return power


def test_criteria_and_decision_noise_are_simulated_as_they_are_fitted():
    """With one item the max rule has a closed form."""
    subject = {"sigma": 4, "criterion": 7, "decision_noise": 3, "lapse": 0.1}
    table = ppcnet.simulate(
        "search-fixed", {"task.set_sizes": 1, "subject": subject}, trials=20_000, observer="max_x"
    )
    yes = 0.05 + 0.9 * stats.norm.cdf(table["stimulus_1"], 7, 5)
    rates = table.assign(yes=yes).groupby("stimulus_1")[["response", "yes"]].mean()
    np.testing.assert_allclose(rates["response"], rates["yes"], atol=0.015)
    function = ppcnet.likelihood(
        "search-fixed", table[:300], ["fit.decision_noise=true"], model="max_x"
    )
    expected = np.log(np.where(table["response"], yes, 1 - yes))[:300]
    np.testing.assert_allclose(function.per_trial(list(subject.values())), expected, atol=0.005)


@pytest.mark.parametrize(
    ("config", "design", "model", "values"),
    [
        ("search", ["task.set_sizes=2,4"], "max_d:variable", [9, 5, 0.4, 0.01, 0.3, 1, 0.1]),
        ("categorization", [], "max_d3:equal", [3, 6, 0.3, 0.05]),
        ("localization", ["task.location_prior=4,3,2,1"], "max_x", [9, 5, -8, 0.1]),
        ("multiple-localization", ["task.set_sizes=3,4"], "optimal", [9, 5, 0.4, 0.2]),
        ("change-probed", ["task.probes=2"], "max_x", [9, 5, 20, 0.1]),
    ],
)
def test_simulated_responses_are_as_frequent_as_the_likelihood_says(config, design, model, values):
    table = ppcnet.simulate(config, design, trials=40)
    function = ppcnet.likelihood(config, table, design, model=model)
    many = ppcnet.likelihood(
        config, pd.concat([table] * 400), [*design, "fit.check_design=false"], model=model
    )
    again = many.simulate(values)
    same = again.filter(like="response").to_numpy() == np.tile(
        table.filter(like="response"), (400, 1)
    )
    p, frequency = np.exp(function.per_trial(values)), same.all(1).reshape(400, -1).mean(0)
    assert ((frequency - p) ** 2 / (p * (1 - p) / 400)).mean() < 1.8  # χ² for each trial
    assert function.names == ppcnet.likelihood(config, again[:40], design, model=model).names


def test_the_function_is_what_fit_maximizes_and_takes_only_what_it_uses():
    design = ["task.sigma_motor=3", "task.sigma_sensory=5", "task.stimuli=-9,-3,3,9"]
    days = [
        ppcnet.simulate("self-consistent", [*design, *more], trials=100).assign(day=day)
        for day, more in enumerate([[], ["task.category_given=true", "task.sigma_boundary=4"]])
    ]
    table = pd.concat(days).sample(frac=1, random_state=0)
    options = ["fixed.beta=7", "fit.separate.alpha=day"]
    function = ppcnet.likelihood("self-consistent", table, options)
    (fit,) = ppcnet.fit(
        "self-consistent", table, [*options, "fit.starts=1"], models="self-consistent", **QUIET
    ).fits
    assert function(fit.values) == pytest.approx(fit.row["log_likelihood"], abs=1e-6)
    backwards = ppcnet.likelihood("self-consistent", table[::-1], options).per_trial(fit.values)
    np.testing.assert_allclose(backwards[::-1], function.per_trial(fit.values), atol=1e-6)
    again = function.simulate(fit.values)
    assert again["category_given"].tolist() == table["day"].tolist()
    assert set(ppcnet.likelihood("self-consistent", again, options).names) == set(function.names)
    assert function(fit.values | {"guess": 0.9}) == -np.inf
    for wrong, message in (({"beta": 8}, "fixed at 7"), ({"tau": 1}, "unknown parameter")):
        with pytest.raises(InputError, match=message):
            function(fit.values | wrong)
    with pytest.raises(InputError, match="one subject"):
        ppcnet.likelihood("self-consistent", table.assign(subject=table["day"]))


@pytest.mark.parametrize(
    ("observer", "variant"),
    [
        ("self-consistent", []),
        ("full", ["task.category_given=true", "subject.bias_choice=null"]),
        ("readout", ["subject.readout_peak=12", "subject.readout_sharpness=2"]),
        ("readout", ["task.sigma_boundary=4", "task.boundary_shifts=5", "task.sigma_memory=1"]),
        ("readout", ["task.category_given=true", "subject.bias_choice=null"]),
    ],
)
def test_habits_and_the_readout_are_simulated_as_they_are_predicted(observer, variant):
    habits = ["subject.guess=0.2", "subject.bias_report=-5", "subject.lapse=0.05"]
    habits += [] if "subject.bias_choice=null" in variant else ["subject.bias_choice=2"]
    design = ["task.sigma_sensory=5", "task.sigma_motor=2", "task.stimuli=2", *habits]
    design += [change for change in variant if "null" not in change]
    predicted = ppcnet.predict("self-consistent", design, stimuli=[2], observer=observer)
    table = ppcnet.simulate("self-consistent", design, trials=30_000, observer=observer)
    mass = predicted.observed_density[0, 0] * predicted.step
    assert mass.sum() == pytest.approx(1, abs=1e-3)
    for side, own in zip((-1, 1), mass, strict=True):
        reports = np.sort(table["estimate"][table["choice"] == side])
        below = reports.searchsorted(predicted.reports + predicted.step / 2) / len(table)
        assert abs(below - own.cumsum()).max() < 0.012


@pytest.mark.parametrize(
    ("x", "sd", "given"), [(3, 5, None), (-20, 9, None), (-4, 6, 1), (0, 1e9, 1)]
)
def test_the_readout_reports_the_peak_of_the_weighted_activity(x, sd, given):
    theta = np.arange(-60, 60, 0.001) + 0.0005
    weighted = stats.norm.logpdf(theta, x, sd) + stats.gamma.logpdf(abs(theta), 3.5, scale=14 / 2.5)
    peak = theta[np.where(theta * (given or theta) > 0, weighted, -np.inf).argmax()]
    eta = LINE.natural(*torch.tensor([x, sd**-2]).double())
    found = ReadoutProfile(*torch.tensor([14, 2.5]).double()).estimate(eta, given)
    assert float(found) == pytest.approx(peak, abs=0.002)


def test_a_readout_subject_is_told_from_a_self_consistent_one():
    design = ["task.sigma_motor=2", "task.stimuli=-18,-9,-3,3,9,18", "task.sigma_sensory=6"]
    design += ["subject.readout.readout_peak=12", "fit.as_published=true", "fit.starts=1"]
    recovery = ppcnet.recover(
        "self-consistent", design, subjects=1, models=["self-consistent", "readout"], **QUIET
    )
    assert recovery.confusion.to_numpy().tolist() == [[1, 0], [0, 1]]
    assert recovery.table["readout_peak"].iloc[-1] == pytest.approx(12, rel=0.15)


def test_a_rules_own_parameter_is_recovered_and_counted(power):
    design = ["task.set_sizes=2,6", "subject.sigma=4", "subject.exponent=0.25"]
    table = ppcnet.simulate("search-gaussian", design, trials=1500, observer=power)
    fits = ppcnet.fit("search-gaussian", table, ["fixed.sigma=4"], models=[power, "max_d"], **QUIET)
    own, rival = fits.table.itertuples()
    assert own.exponent == pytest.approx(0.25, rel=0.6)
    assert (own.n_parameters, rival.n_parameters) == (5, 4)
    assert own.aic == pytest.approx(10 - 2 * own.log_likelihood)
    assert own.aic < rival.aic - 10


def test_an_own_rule_sees_no_padding_and_is_scored_like_any_other(power, search_run):
    task = ppcnet.read_config("search").task
    padded = Evidence.from_measurements(
        task.space, [[5.0, 40, 0]], 9, torch.tensor([[1, 1, 0]]) > 0
    )
    at_one = task.variable("power", padded, exponent=1.0)
    torch.testing.assert_close(at_one - np.log(2), task.optimal(padded))
    changes = ["task.observers=power", "evaluate.trials=3000"]
    assert ppcnet.evaluate(search_run.folder, changes).table.loc["power", "information_loss"] < 1e-3

    @ppcnet.rule
    def power(task, evidence):
        return evidence.precision.sum(-1)

    assert ppcnet.evaluate(search_run.folder, changes).table.loc["power", "information_loss"] > 0.9


def test_an_own_rule_is_fitted_in_other_processes_from_its_file(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(
        "import ppcnet\n"
        "@ppcnet.rule(ppcnet.Parameter('tilt', -2, 2), unit=10)\n"
        "def uneven(task, evidence, tilt):\n"
        "    return evidence.measurement[:, 0] * tilt + evidence.measurement.amax(-1)\n"
    )
    ppcnet.simulate("search-fixed", trials=100, out="t.csv")
    command = ["fit", "search-fixed", "t.csv", "--model", "uneven", "--model", "max_x"]
    status, _, message = cli(*command, "--out", "fit")
    assert (status, "--task-file" in message) == (2, True)
    assert cli(*command, "--task-file", "mine.py", "--jobs", 2, "--out", "fit")[0] == 0
    assert ppcnet.load_fits("fit")["tilt"].notna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("name", "parameter", "variable", "message"),
    [
        ("max_d", "k", lambda e: e.measurement[:, 0], "cannot be the name"),
        ("mine", "alpha", lambda e: e.measurement[:, 0], "a fit has its own alpha"),
        ("mine", "k", lambda e: e.measurement, r"gave shape \(5, 4\), not \(5,\)"),
        ("mine", "k", lambda e: (1e9 * e.precision).exp().sum(-1), "does it overflow"),
    ],
)
def test_a_rule_that_cannot_serve_gets_one_message(name, parameter, variable, message):
    def function(task, evidence, **values):
        return variable(evidence)

    define = ppcnet.rule(ppcnet.Parameter(parameter, 1, 2), name=name)
    with pytest.raises(InputError, match=message):
        ppcnet.simulate("search", trials=5, observer=define(function))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["subject.sigmo=3"], 'did you mean "sigma"'),
        (["subject.tau=0.1"], "give subject.sigma_0.5"),
        (["subject.lapse=2"], "expected 0.0001 to 1"),
        (["task.set_sizes=2,4", "subject.criterion_2=1"], "subject.criterion_4 too"),
        (["subject.lapse=0.1", "task.lapse=0.2"], "task.lapse"),
    ],
)
def test_a_value_that_would_not_be_used_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        ppcnet.simulate("search", changes, trials=5)


def exact_log_likelihood(table, sigma, alpha, tau, sigma_motor, bias_report, lapse):
    """Two von Mises noises in a row have a closed form, which is summed over the gamma."""
    kappas = np.geomspace(1e-6, 1e7, 4000)
    information = kappas * special.i1e(kappas) / special.i0e(kappas) * np.radians(1) ** 2
    mean = sigma**-2 * table[["set_size"]].to_numpy(float) ** -alpha
    quantiles = stats.gamma.ppf(np.arange(0.005, 1, 0.01), mean / tau, scale=tau)
    a, b = (np.interp(j, information, kappas) for j in (quantiles, sigma_motor**-2))
    error = np.radians(table["estimate"] - table["value"] - bias_report).to_numpy()[:, None]
    both = np.sqrt(a**2 + b**2 + 2 * a * b * np.cos(error))
    p = (special.i0e(both) / special.i0e(a) / special.i0e(b) * np.exp(both - a - b)).mean(1)
    return np.log(((1 - lapse) * p + lapse) / 360).sum()


RECALLER = {
    "sigma": 9,
    "alpha": 0.8,
    "tau": 0.004,
    "sigma_motor": 6,
    "bias_report": 3,
    "lapse": 0.1,
}


@pytest.mark.evidence
def test_estimates_have_their_exact_likelihood_and_a_fit_finds_its_peak():
    table = ppcnet.simulate(Recall(), {"subject": RECALLER}, trials=200)
    assert table["value"].equals(table.apply(lambda row: row[f"stimulus_{row.probe}"], axis=1))
    at_truth = exact_log_likelihood(table, **RECALLER)
    function = ppcnet.likelihood(Recall(), table, model="optimal:variable")
    assert function(list(RECALLER.values())) == pytest.approx(at_truth, abs=0.3)
    options = ["fixed.alpha=0.8", "fixed.sigma_motor=6", "fit.starts=1"]
    (fit,) = ppcnet.fit(Recall(), table, options, models="optimal:variable", **QUIET).fits
    at_fit = exact_log_likelihood(table, *fit.values.values())
    assert at_truth < at_fit == pytest.approx(fit.row["log_likelihood"], abs=1.2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(estimate=np.radians(t["estimate"])), "radians"),
        (lambda t: t.assign(estimate=-t["estimate"]), "run against"),
        (lambda t: t.assign(estimate=t["estimate"] - t["value"]), "do not follow"),
        (lambda t: t.assign(probe=1 + t["probe"] % 2), "probe"),
        (lambda t: t.assign(probe=t["probe"] - 1), "a location from 1"),
        (lambda t: t.drop(columns="probe"), 'no column "probe"'),
        (lambda t: t.assign(estimate=999), "within a turn"),
    ],
)
def test_estimates_that_cannot_mean_what_they_say(change, message):
    table = ppcnet.simulate(Recall(), {"subject": RECALLER}, trials=400)
    with pytest.raises(InputError, match=message):
        ppcnet.likelihood(Recall(), change(table))


@pytest.mark.parametrize(
    ("shown", "fitted", "message"),
    [
        ("change-probed", "change-detection", "set task.probes"),
        ("change-detection", "change-probed", "exactly 1 of its items tested"),
        ("search task.probes=2", "search", "has a probe column"),
        ("search-correlated", "search-correlated task.correlation=0", "of a display differ by"),
        ("shared-change task.shared_target=false", "shared-change", "of a display differ by"),
        ("search", "shared-target", "task.shared_target"),
        ("shared-target", "shared-target task.shared_target=false", "task.shared_target"),
        ("multiple-localization", "localization", "has response_2"),
    ],
)
def test_a_table_of_another_design_is_refused(shown, fitted, message):
    (config, *design), (other, *changes) = shown.split(), fitted.split()
    with pytest.raises(InputError, match=message):
        ppcnet.likelihood(other, ppcnet.simulate(config, design, trials=300), changes)


def test_a_code_for_a_missed_estimate_is_left_out():
    table = ppcnet.simulate(Recall(), {"subject": RECALLER}, trials=50).astype({"estimate": object})
    table.loc[:2, "estimate"] = [-1, 999, "Timeout"]
    codes = ["fit.responses={-1: null, 999: null, timeout: null}"]
    function = ppcnet.likelihood(Recall(), table, codes)
    assert function.per_trial([9, 1, 6, 0, 0.1]).index.tolist() == list(range(3, 50))
