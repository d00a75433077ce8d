"""Evidence, flags and posteriors against brute force; the group; and what a fit's folder holds."""

import numpy as np
import pandas as pd
import pytest
import xarray
from scipy import stats
from scipy.special import logsumexp, softmax

import ppcnet
from ppcnet import InputError
from ppcnet.analysis.figures.plotted import plotted
from ppcnet.analysis.inference import anchored_search
from ppcnet.analysis.inference.draws import Draws
from ppcnet.analysis.inference.group import random_effects
from ppcnet.runtime.seeds import stream
from tests.conftest import LIGHT, AsModule

pytestmark = pytest.mark.evidence
TASK = ppcnet.read_config("search-fixed").task
SEPARATION = TASK.target.value - TASK.distractor.value


def fit(table, *overrides, config="search-fixed", models="max_x", **options):
    return ppcnet.fit(config, table, overrides, models=models, progress=False, jobs=1, **options)


def subject(*overrides, config="search-fixed", observer="max_x", trials=600):
    changes = ["task.noise.sigmas=5", "task.lapse=0.02", *overrides]
    return ppcnet.simulate(config, changes, trials=trials, observer=observer)


@pytest.fixture(scope="module")
def ridge():
    """One reliability and a fixed target give two rates, which cannot fix three parameters."""
    return subject().filter(regex="^(?!reliability)")


def brute_force(table, log_sigma, criterion, lapse):
    """The max rule has a closed form: the log likelihood, and the rate of saying no."""
    counts = pd.crosstab(table["target_present"], table["response"]).to_numpy()
    distractor, target = (
        stats.norm.cdf(criterion, mean, np.exp(log_sigma)) for mean in (0, SEPARATION)
    )
    no = [distractor**4, distractor**3 * target]
    heights = sum(
        counts[i, 0] * np.log(lapse / 2 + (1 - lapse) * no[i])
        + counts[i, 1] * np.log(1 - lapse / 2 - (1 - lapse) * no[i])
        for i in (0, 1)
    )
    return heights, np.average(no, axis=0, weights=counts.sum(1))


def test_a_ridge_is_flagged_and_its_evidence_matches_brute_force(ridge):
    row = fit(ridge).table.iloc[0]
    assert {"sigma", "lapse"} <= set(row["not_identified"].split())
    step, z = 0.05, np.linspace(-4, 4, 321)
    log_sigma = np.arange(np.log(0.1), 3, step)[:, None, None] + step / 2
    around = [mean + np.exp(log_sigma) * z[:, None] for mean in (0, SEPARATION)]
    criterion = np.sort(np.concatenate(around, 1), 1)
    heights, rate = brute_force(ridge, log_sigma, criterion, np.arange(0.005, 1, 0.01))
    expected = logsumexp(heights, b=np.gradient(rate, axis=1) * 0.01 * step / np.log(3000))
    assert row["log_marginal_likelihood"] == pytest.approx(expected, abs=0.3)


def test_a_posterior_under_stated_priors_matches_a_grid_and_is_stored(ridge, tmp_path):
    priors = {"sigma": "log-normal(4, 0.4)", "criterion": "normal(8, 3)", "lapse": "beta(1, 9)"}
    fits = fit(
        ridge,
        "fit.posterior=true",
        *(f"fit.priors.{k}={v}" for k, v in priors.items()),
        out=tmp_path,
    )
    axes = np.arange(-0.5, 3, 0.02), np.arange(0, 18, 0.1), np.arange(0.004, 0.8, 0.008)
    log_sigma, criterion, lapse = grid = np.meshgrid(*axes, indexing="ij")
    log_p = brute_force(ridge, *grid)[0] + stats.norm.logpdf(log_sigma, np.log(4), 0.4)
    log_p += stats.norm.logpdf(criterion, 8, 3) + stats.beta.logpdf(lapse, 1, 9)
    row, weights = ppcnet.load_fits(tmp_path).iloc[0], softmax(log_p)
    assert row["log_marginal_likelihood"] == pytest.approx(
        logsumexp(log_p) + np.log(0.02 * 0.1 * 0.008), abs=0.15
    )
    assert row["posterior_ok"]
    with xarray.open_datatree(tmp_path / row["posterior_file"]) as tree:
        draws = tree["posterior"].to_dataset().load()
    assert dict(draws.sizes) == {"chain": 1, "draw": 1000}
    for name, values in zip(priors, (np.exp(log_sigma), criterion, lapse), strict=True):
        mean = np.average(values, weights=weights)
        sd = np.average((values - mean) ** 2, weights=weights) ** 0.5
        assert float(draws[name].mean()) == pytest.approx(mean, abs=0.1 * sd)
        assert float(draws[name].std()) == pytest.approx(sd, rel=0.1)
    held = weights[(row["criterion_low"] <= criterion) & (criterion <= row["criterion_high"])]
    assert held.sum() == pytest.approx(0.95, abs=0.03)
    assert "posterior_1" in fits.figures
    assert "beta(1, 9)" in (tmp_path / "report.html").read_text()


def test_a_bootstrap_interval_spans_the_ridge(ridge):
    row = fit(ridge, "fit.bootstrap=40", "fit.draws=300").table.iloc[0]
    assert row["sigma_low"] < 1 < 4.8 < row["sigma_high"]
    assert row["lapse_low"] < 0.05 < 0.3 < row["lapse_high"]


def test_heavy_tailed_weights_are_noticed():
    x = stream(0, "").standard_normal(2000)

    def k(width):
        log_weights = stats.norm.logpdf(x, 0, width) - stats.norm.logpdf(x)
        draws, k = Draws([], pd.DataFrame({"x": x}), 0 * x, log_weights, 0).smoothed()
        assert np.corrcoef(draws.log_weights, log_weights)[0, 1] > 0.9
        return k

    assert k(0.8) < 0.3 < 0.6 < k(10)


def test_a_search_that_stops_short_is_not_called_converged(monkeypatch):
    table = subject("task.noise.sigmas=3,12", config="search", observer="optimal")
    options = {"config": "search", "models": "optimal:equal"}
    usual = fit(table, **options).table.iloc[0]
    assert usual["converged"]
    assert usual["not_identified"] == ""

    def stays_put(search, position, draws, *_, **__):
        position = search.surface.position(
            search.surface.values(position) | {"sigma_0.111111": 9, "lapse": 0.2}
        )
        return anchored_search.Peak(position, search._anchor(position, draws), True)

    monkeypatch.setattr(anchored_search.AnchoredSearch, "_stage", stays_put)
    stalled = fit(table, **options).table.iloc[0]
    assert stalled["log_likelihood"] < usual["log_likelihood"] - 3
    assert not stalled["converged"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("fit.priors.lapse=cauchy(0, 1)", "expected one of uniform"),
        ("fit.priors.lapse=beta(-1, 2)", "no distribution"),
        ("fit.priors.lapse=uniform(2, 3)", "outside the bounds"),
        ("fit.priors.laps=beta(1, 9)", 'did you mean "lapse"'),
        ("fit.folds=1", "at least 2"),
        ("fit.draws=500", "without fit.posterior"),
    ],
)
def test_refusals(override, message, ridge):
    with pytest.raises(InputError, match=message):
        fit(ridge, override)


def test_random_effects_match_the_exact_answer_where_each_subject_is_clear():
    follows = [0] * 7 + [1] * 2 + [2]
    found = random_effects(pd.DataFrame(100.0 * np.eye(3)[follows]))
    shares = stream(0, "").dirichlet([8, 3, 2], 200_000)
    differ = np.exp(np.log(stream(1, "").dirichlet([1, 1, 1], 400_000))[:, follows].sum(1)).mean()
    alike = 3.0**-10 / (3.0**-10 + differ)
    expected = (1 - alike) * np.bincount(shares.argmax(1)) / len(shares) + alike / 3
    np.testing.assert_allclose(found["frequency"], shares.mean(0), atol=0.002)
    np.testing.assert_allclose(found["pxp"], expected, atol=0.005)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two optimal subjects, in a table with columns and codes of the user's own."""
    tables = [
        subject("task.noise.sigmas=3,12", f"seed={i}", observer="optimal").assign(subject=name)
        for i, name in enumerate(["=A", "B"])
    ]
    table = pd.concat(tables).assign(model="mine", **{"RT (s)": -0.25})
    table = table.rename(columns={"response": "Key"}).replace({"Key": {0: "z", 1: "m"}})
    table.iloc[3, table.columns.get_loc("Key")] = ""
    options = [
        "fit.columns.response=Key",
        "fit.responses={z: 0, m: 1}",
        "fit.folds=3",
        "fit.starts=1",
    ]
    return table, fit(
        table, *options, models=["optimal", "max_x"], out=tmp_path_factory.mktemp("fit")
    )


def test_predictions_keep_the_users_rows_and_add_up_to_the_fit(folder):
    table, fits = folder
    written = pd.read_csv(fits.folder / "predictions.csv")
    sums = written.groupby(["subject", "model"], sort=False)["log_likelihood"].sum()
    np.testing.assert_allclose(sums, fits.table["log_likelihood"])
    own = written[written["model"] == "optimal"]
    assert own["Key"].fillna("").tolist() == table["Key"].tolist()
    assert set(own["RT (s)"]) == {-0.25}
    assert set(own["model (yours)"]) == {"mine"}
    assert set(own["subject"]) == {"'=A", "B"}
    assert own["left_out"].dropna().to_dict() == {3: "no response"}
    right = own["Key"].map({"z": 0, "m": 1}) == own["target_present"]
    assert own["probability"][right].mean() > own["probability"][~right].mean() + 0.2


def test_folds_cost_about_a_unit_a_parameter_and_a_wrong_rule_is_rejected(folder):
    table, comparison = (
        folder[1].table,
        pd.read_csv(folder[1].folder / "comparison.csv", index_col="model"),
    )
    optimism = (table["log_likelihood"] - table["cv_log_likelihood"]) / table["n_parameters"]
    assert 0.3 < optimism.mean() < 3
    assert comparison.loc["max_x", "cv_log_likelihood"] > 10
    assert comparison["pxp"].sum() == pytest.approx(1)
    assert comparison["pxp"].idxmax() == "optimal"
    assert comparison["rejected"].to_dict() == {"optimal": 0, "max_x": 2}


def test_the_best_of_bad_models_is_not_taken_for_a_good_one():
    design = ["task.sigma_motor=2", "task.sigma_sensory=6", "task.stimuli=-12,-6,-2,0,2,6,12"]
    table = ppcnet.simulate("self-consistent", design, trials=900)
    options = ["fit.starts=1", "fit.as_published=true", "fit.keep_inconsistent=true"]
    right, wrong = (
        fit(table, *options, config="self-consistent", models=m)
        for m in ("self-consistent", "independent")
    )
    assert any("passes the absolute check" in note for note in right.notes)
    assert any("Even the best model fails" in note for note in wrong.notes)


def test_the_subjects_of_a_fit_answer_their_own_trials_again(folder):
    table, fits = folder
    table = table[table["Key"] != ""].reset_index(drop=True)
    again = ppcnet.simulate(fits.folder)
    assert again["subject"].tolist() == table["subject"].tolist()
    np.testing.assert_allclose(again["stimulus_2"], table["stimulus_2"])
    accuracy = (table["Key"].map({"z": 0, "m": 1}) == table["target_present"]).mean()
    assert (again["response"] == again["target_present"]).mean() == pytest.approx(
        accuracy, abs=0.04
    )
    assert not ppcnet.simulate(fits.folder, ["seed=1"]).equals(again)
    with pytest.raises(InputError, match="unknown model"):
        ppcnet.simulate(fits.folder, observer="max_d")


def test_displays_that_are_shown_again_keep_who_saw_them_and_what_they_said():
    table = subject(trials=50).assign(subject=["S1", "S2"] * 25)
    again = ppcnet.simulate("search-fixed", ["subject.sigma=5"], stimuli=table)
    assert again["subject"].tolist() == table["subject"].tolist()
    assert again["human_response"].astype(int).equals(table["response"])


def test_predictions_match_closed_forms():
    values = ["subject.sigma=5", "subject.criterion=8", "subject.lapse=0.1"]
    table = ppcnet.predict(
        "search-fixed", values, stimuli=[[0, SEPARATION], [0, np.nan]], observer="max_x"
    ).table
    no = stats.norm.cdf(8, 0, 5) * np.array([stats.norm.cdf(8, SEPARATION, 5), 1])
    np.testing.assert_allclose(table["p_0"], 0.05 + 0.9 * no, atol=0.02)
    table = ppcnet.predict("localization", stimuli=[[60, 0, -60]]).table
    assert table.idxmax(axis=1).tolist() == ["p_2"]
    assert table.sum(axis=1).tolist() == pytest.approx([1], abs=1e-4)
    table = ppcnet.predict(
        {"task": {"kind": "cue-combination"}}, ["subject.sigma=2"], stimuli=[[1, 5]]
    ).table
    assert table.iloc[0].tolist() == pytest.approx([3, 2**0.5], abs=0.1)
    table = ppcnet.predict("tracking", ["task.steps=2"], stimuli=[[1, 2]]).table
    assert table["response_mean"].tolist() == pytest.approx([0.85, 1.8], abs=0.1)
    table = ppcnet.predict("self-consistent-circuit", ["task.sigma_sensory=5"], stimuli=[5]).table
    assert table["choice_mean"].item() == pytest.approx(2 * stats.norm.cdf(1) - 1, abs=0.05)


def test_a_network_explains_a_person_about_as_well_as_their_observer(tmp_path, monkeypatch):
    monkeypatch.setattr("ppcnet.analysis.models.stand_ins.MOST", 3000)
    people = {
        "search-fixed": (
            subject(
                "task.noise.sigmas=6,12",
                "task.set_sizes=2",
                "subject.criterion=1",
                observer="optimal",
            ),
            "optimal",
            3,
        ),
        "self-consistent": (
            ppcnet.simulate(
                "self-consistent",
                [
                    "task.sigma_sensory=5",
                    "task.sigma_motor=3",
                    "task.stimuli=-9,-3,3,9",
                    "subject={guess: 0.05, bias_choice: 3, bias_report: -2, lapse: 0.05}",
                ],
                trials=400,
            ),
            "self-consistent",
            8,
        ),
    }
    for config, (table, model, within) in people.items():
        fits = fit(table, "fit.starts=1", config=config, models=model, out=tmp_path / config)
        out = tmp_path / f"{config} networks"
        (row,) = ppcnet.stand_in(
            fits.folder, [*LIGHT, "train.steps=300"], out=out, progress=False
        ).to_dict("records")
        assert row["network"] == pytest.approx(row[model], abs=within)
        assert pd.read_csv(out / "predictions.csv")["log_likelihood"].sum() == pytest.approx(
            row["network"]
        )
    with pytest.raises(InputError, match="comes from the fit"):
        ppcnet.stand_in(fits.folder, ["task.alpha=3"], out=tmp_path / "other")


def test_names_for_a_users_table_do_not_apply_to_tables_that_ppcnet_makes():
    theirs = {"fit.columns": {"subject": "obs"}, "fit.responses": {"z": 0, "m": 1}}
    experiment, stimuli = ppcnet.read_config("search-fixed", theirs), [[10, 0], [0, 0]]
    with_names, plain = (ppcnet.predict(c, stimuli=stimuli) for c in (experiment, "search-fixed"))
    pd.testing.assert_frame_equal(with_names.table, plain.table)
    with pytest.raises(ppcnet.InputError, match="is for a table"):
        ppcnet.predict("search-fixed", ["fit.columns.subject=obs"], stimuli=stimuli)
    observer = AsModule(
        lambda counts, mask: experiment.task.optimal(experiment.task.decode(counts))
    )
    assert len(ppcnet.likelihood(experiment, observer).per_trial([5, 5, 0, 0.1])) == 2000


@pytest.mark.evidence
def test_pairing_gives_the_evidence_that_plain_simulations_do(monkeypatch):
    trials = ppcnet.simulate("search", ["task.noise.sigmas=5", "task.lapse=0.1"], trials=1500)
    found = []
    for costly in (0, np.inf):
        monkeypatch.setattr("ppcnet.analysis.inference.paired.COSTLY", costly)
        (fit,) = ppcnet.fit("search", trials, models="optimal:equal", progress=False).fits
        found.append(fit.row["log_marginal_likelihood"])
    assert 0 < abs(found[0] - found[1]) < 1


def test_a_stray_trial_gets_no_dot_of_its_own():
    trials = ppcnet.simulate("categorization-homogeneous", trials=300)
    trials.loc[0, "stimulus_1"] = 0.0
    trials.loc[0, ["stimulus_2", "stimulus_3", "stimulus_4"]] = 0.0
    fits = ppcnet.fit("categorization-homogeneous", trials, models="signed_max", progress=False)
    dots = plotted(fits.figures["curves"]).query("series == 'data'")
    assert len(dots) >= 18
    assert (dots["error"] > 0).all()
