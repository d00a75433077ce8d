"""The fitting machinery, on simulated subjects of the self-consistent observer."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import logsumexp

import ppcnet
from ppcnet import InputError
from ppcnet.analysis.inference.bootstrap import bootstrap
from ppcnet.analysis.inference.jobs import Job
from ppcnet.analysis.inference.joined import Joined
from ppcnet.analysis.inference.optimize import Surface
from ppcnet.analysis.models.conditioned import ConditionedModel
from ppcnet.analysis.models.conditions import reference_levels
from ppcnet.parameters import Parameter
from ppcnet.runtime.seeds import stream

DESIGN = [
    f"task.stimuli={list(range(-21, 22, 3))}",
    "task.sigma_motor=3",
    "task.alpha=15",
    "task.beta=12",
]
TRUTH = {
    "sigma_sensory_3.66": 3.66,
    "sigma_sensory_9.24": 9.24,
    "sigma_memory": 5.35,
    "sigma_motor": 3,
    "prior_width": 21,
}


def subject(*overrides, trials=900, name="A"):
    table = ppcnet.simulate("self-consistent", [*DESIGN, *overrides], trials=trials)
    return table.assign(subject=name)


PUBLISHED = "fit.as_published=true"


def fit(data, *overrides, models="self-consistent", **options):
    return ppcnet.fit("self-consistent", data, overrides, models=models, progress=False, **options)


@pytest.mark.parametrize(
    ("variant", "more"),
    [
        (["task.stimuli=null"], {}),
        (["task.boundary_shifts=-6,0,6"], {}),
        (["task.sigma_boundary=6", "task.lapse=0.05"], {"sigma_boundary": 6, "lapse": 0.05}),
    ],
)
def test_parameters_are_recovered(variant, more):
    row = fit(subject(*variant, trials=12_000), "fit.starts=1", PUBLISHED).table.iloc[0]
    assert row["converged"]
    assert row[list(TRUTH | more)].to_dict() == pytest.approx(TRUTH | more, rel=0.17)


def test_estimates_without_choices_count():
    table = subject("task.boundary_shifts=-6,6", trials=3000).assign(choice="")
    row = fit(table, "fixed.sigma_memory=5.35").table.iloc[0]
    assert row["n_trials"] == 3000
    assert row[list(TRUTH)].to_dict() == pytest.approx(TRUTH, rel=0.25)


def test_no_memory_noise_is_reachable_and_flagged():
    table = subject("task.sigma_memory=0", "seed=2")
    free, none = fit(table, PUBLISHED, models=["self-consistent", "no-memory"]).table.itertuples()
    assert free.log_likelihood >= none.log_likelihood - 0.01
    assert (free.n_parameters, none.n_parameters) == (7, 6)
    assert free.aic == pytest.approx(14 - 2 * free.log_likelihood)
    assert free.bic == pytest.approx(7 * np.log(free.n_trials) - 2 * free.log_likelihood)
    assert "sigma_memory" in free.at_bound


@pytest.mark.evidence
def test_a_prior_far_past_the_stimuli_is_not_identified():
    row = fit(subject("task.alpha=80", "task.sigma_sensory=3", "task.sigma_memory=2")).table.iloc[0]
    assert "beta" in row["not_identified"]
    assert "sigma_motor" not in row["not_identified"]


def test_a_resample_takes_whichever_peak_is_higher_for_it():
    class TwoPeaks:
        """Half the trials favour x = −1 by a little, and half x = 1."""

        def chunks(self, values):
            x = values["x"]
            yield -((x**2 - 1) ** 2) + 0.1 * x * torch.tensor([-1.0, 1.0]).double().repeat(50)

    surface = Surface(Joined([(TwoPeaks(), {"x": Parameter("x", -2, 2, unit=1)})]), {})
    refits = bootstrap(surface, [np.array([1.0]), np.array([-1.0])], 100, 200, stream(0, ""))
    assert np.mean([refit["x"] < 0 for refit in refits]) == pytest.approx(0.5, abs=0.15)


def test_stimuli_off_a_grid_give_the_peak_of_the_exact_search(monkeypatch):
    table = ppcnet.simulate("self-consistent", ["task.sigma_motor=3"], trials=600)
    options = {"models": "self-consistent", "progress": False}
    quick = ppcnet.fit("self-consistent", table, **options).table["log_likelihood"][0]
    monkeypatch.setattr(ConditionedModel, "rough", lambda self: self)
    exact = ppcnet.fit("self-consistent", table, **options).table["log_likelihood"][0]
    assert quick == pytest.approx(exact, abs=0.1)  # rounding decides between near-equal peaks


@pytest.mark.evidence
def test_bootstrap_intervals_are_as_wide_as_the_scatter_over_subjects():
    fixed = ["fixed.alpha=15", "fixed.beta=12", "fixed.sigma_sensory=5", "fit.starts=1", PUBLISHED]
    tables = [subject(f"seed={seed}", "task.sigma_sensory=5", trials=300) for seed in range(20)]
    estimates = [fit(table, *fixed).table["sigma_motor"][0] for table in tables]
    row = fit(tables[0], *fixed, "fit.bootstrap=100", "fit.draws=100").table.iloc[0]
    width = row["sigma_motor_high"] - row["sigma_motor_low"]
    assert width == pytest.approx(3.92 * np.std(estimates, ddof=1), rel=0.35)
    assert "alpha_low" not in row


@pytest.mark.parametrize("memory", [0, 5.35])
@pytest.mark.evidence
def test_marginal_likelihood_matches_a_grid(memory):
    table = subject("task.sigma_sensory=5", f"task.sigma_memory={memory}", trials=300)
    fits = fit(table, "fixed.alpha=15", "fixed.beta=12", "fixed.sigma_sensory=5", PUBLISHED)
    (only,), experiment = fits.fits, fits.config
    job = Job(experiment, only.subject, only.model)
    memories, motors = np.log(4) + np.arange(0.01, 1, 0.02), np.arange(1.45, 1.85, 0.02)
    heights = [
        Surface(job.likelihood, {}).total(
            only.values
            | {
                "sigma_memory": (np.exp(2 * u) - 16) ** 0.5,
                "sigma_motor": (np.exp(2 * v) - 16) ** 0.5,
            }
        )
        for u in memories
        for v in motors
    ]
    volume = np.log(np.hypot(90, 4) / 4) * np.log(np.hypot(45, 4) / np.hypot(0.5, 4))
    expected = logsumexp(heights) + np.log(0.02 * 0.02 / volume)
    assert only.row["log_marginal_likelihood"] == pytest.approx(expected, abs=0.3)


def test_fixing_by_subject_and_the_combined_subject():
    data = [subject(name="S.1", trials=300), subject("seed=1", name="S2", trials=300)]
    table = fit(
        data,
        PUBLISHED,
        "fixed.sigma_motor=4",
        "fixed.sigma_motor.S.1=2",
        "fixed.sigma_memory={S2: 0}",
    ).table
    assert table["subject"].tolist() == ["S.1", "S2", "combined"]
    assert table["sigma_motor"].tolist() == [2, 4, 4]
    assert table["n_parameters"].tolist() == [6, 5, 6]
    assert table["n_trials"][2] == table["n_trials"][:2].sum()
    in_parallel = fit(data, PUBLISHED, "fixed.sigma_motor=4", jobs=2).table
    assert in_parallel["log_likelihood"][2] == table["log_likelihood"][2]


def test_sharing_across_experiments():
    wide = subject("task.alpha=30").assign(experiment=1)
    narrow = subject("seed=1", "task.category_given=true").assign(experiment=2)
    joint = fit([wide, narrow], "fit.separate.alpha=experiment", "fixed.beta=12", PUBLISHED)
    row = joint.table.iloc[0]
    assert (row["alpha[1]"], row["alpha[2]"]) == pytest.approx((30, 15), abs=3)
    assert row["n_parameters"] == 7
    assert len(joint.figures) == 5
    assert fit([wide, narrow], "fit.groups=1,2", PUBLISHED).table["experiments"].tolist() == [
        "1",
        "2",
    ]


def test_trials_left_out_are_counted_and_a_stray_report_does_no_harm():
    table = subject("task.lapse=0.05")
    table.loc[:4, ["choice", "estimate"]] = np.nan
    table.loc[5:6, "estimate"] = np.nan
    table.loc[7, ["stimulus", "choice", "estimate"]] = 3, 1, 83
    table.loc[8, "estimate"] = -99
    fits = fit(table, "fit.keep_inconsistent=false")
    against = (table["choice"] * table["estimate"] < 0)[9:].sum()
    assert sorted(fits.left_out.iloc[0]) == [1, 2, 5, against, 892 - against]
    assert fits.table["prior_width"][0] == pytest.approx(21, abs=2)
    levels = reference_levels(fits.fits[0].subject.used)
    assert levels["chance"] < fits.table["log_likelihood"][0] < levels["data"]
    kept = fit(table).table.iloc[0]
    assert (kept["n_trials"], kept["lapse"]) == pytest.approx((892, 0.05), abs=0.025)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(choice=-t["choice"]), "backwards"),
        (lambda t: t.assign(stimulus=-t["stimulus"]), "backwards"),
        (lambda t: t.assign(estimate=-t["estimate"]), "clockwise positive"),
        (lambda t: t.assign(estimate=t["estimate"].abs()), "absolute scale"),
        (lambda t: t.assign(estimate=t["estimate"] + 45), "absolute scale"),
        (lambda t: t.assign(estimate=t["estimate"] % 180), "absolute scale"),
        (
            lambda t: t.assign(estimate=(t["trial"] * 7 - t["estimate"]) % 180 - 90),
            "absolute scale",
        ),
        (lambda t: t.assign(estimate=t["estimate"] / 57, stimulus=t["stimulus"] / 57), "radians"),
        (lambda t: t.assign(estimate=t["estimate"] + 60), "absolute scale"),
        (lambda t: t.assign(noise=t["trial"]), "too many"),
        (lambda t: t.head(5), "a fit needs 10"),
        (lambda t: [t, t], "given twice"),
        (lambda t: [t, t.assign(subject="a")], "letter case"),
        (lambda t: [t, t.assign(subject="combined")], "rename it"),
    ],
)
def test_data_that_cannot_mean_what_it_says(change, message):
    with pytest.raises(InputError, match=message):
        fit(change(subject()))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("fixed.sigma_moter=3", 'did you mean "sigma_motor"'),
        ("fixed.sigma_motor.B=3", 'unknown subject "B"'),
        ("fixed.sigma_motor=-1", "expected 0.5 to 45"),
        ("fit.separate.alfa=noise", 'did you mean "alpha"'),
        ("fit.where.noise=7", 'unknown noise "7"'),
        ("fit.exclude=A", "no trials are left"),
        ("fit.columns.stimulus=theta", 'no column "theta"'),
    ],
)
def test_bad_options(override, message):
    with pytest.raises(InputError, match=message):
        fit(subject(), override)


def test_the_command_writes_a_folder_in_which_names_stay_text(cli, tmp_path):
    names = ["=1+1", "<b>$\\frac$</b>"]
    pd.concat([subject(f"seed={i}", name=name, trials=200) for i, name in enumerate(names)]).to_csv(
        tmp_path / "t.csv"
    )
    arguments = (
        "fit",
        "self-consistent",
        tmp_path / "t.csv",
        "fixed.sigma_motor=3",
        "--model",
        "full",
        "--out",
        tmp_path / "fit",
    )
    assert cli(*arguments)[0] == 0
    table = pd.read_csv(tmp_path / "fit/fits.csv")
    assert (
        ",".join(table.columns[:8])
        == "subject,model,n_trials,n_parameters,log_likelihood,aic,bic,converged"
    )
    assert table["subject"].tolist() == ["'=1+1", names[1], "combined"]
    page = (tmp_path / "fit/report.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    status, _, message = cli(*arguments)
    assert (status, "already holds fits.csv" in message) == (2, True)
