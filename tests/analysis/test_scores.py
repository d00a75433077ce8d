import json
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.rcsetup import cycler
from scipy import stats

import ppcnet
from ppcnet.analysis.figures.charts import chart
from ppcnet.analysis.report import Section, write_report
from ppcnet.analysis.scoring.comparison import Comparison
from ppcnet.analysis.scoring.results import Result
from ppcnet.numerics import statistics
from ppcnet.runtime.cores import threads
from ppcnet.runtime.seeds import stream
from tests.conftest import AsModule


def test_auc_is_the_mann_whitney_statistic():
    rng = stream(0, "")
    truth = rng.integers(0, 2, 500)
    score = (truth + rng.normal(size=500)).round()
    u = stats.mannwhitneyu(score[truth == 1], score[truth == 0]).statistic
    assert statistics.auc(score, truth).value == pytest.approx(
        u / (truth.sum() * (1 - truth).sum())
    )
    assert np.trapezoid(*statistics.roc(score, truth)[::-1]) == pytest.approx(
        statistics.auc(score, truth).value, abs=1e-3
    )


@pytest.mark.parametrize(
    "statistic",
    [
        lambda x, y: statistics.mean(x),
        lambda x, y: statistics.rms(x),
        lambda x, y: statistics.ratio(x**2, 1 + y + x**2),
        lambda x, y: statistics.auc(x + y, y),
        lambda x, y: statistics.calibration_error(stats.norm.cdf(x), y),
    ],
)
def test_standard_errors_match_the_spread_over_repeats(statistic):
    rng = stream(1, "")
    repeats = np.array(
        [statistic(rng.normal(size=900), rng.integers(0, 2, 900)) for _ in range(500)]
    )
    assert repeats[:, 1].mean() == pytest.approx(repeats[:, 0].std(), rel=0.12)


@pytest.mark.parametrize("config", ["search", "localization"])
@pytest.mark.parametrize(("weight", "loss"), [(1, 0), (0, 1)])
def test_information_loss_runs_from_the_observer_to_the_prior(config, weight, loss):
    task = ppcnet.read_config(config).task

    def stand_in(counts, mask):
        return weight * task.optimal(task.population.decode(counts, mask))

    table = Comparison(task, AsModule(stand_in), 3000, stream(0, "")).summary
    assert table.loc["network", "information_loss"] == pytest.approx(loss, abs=1e-9)


def test_reported_loss_matches_a_plain_calculation(search_run):
    rng, network = np.random.default_rng(7), ppcnet.load(search_run.folder)
    preferred = np.arange(20) * np.pi / 10
    s = rng.uniform(0, 2 * np.pi, (40_000, 4, 1))
    s[:20_000, 0] = 0
    counts = rng.poisson(rng.choice([0.5, 3], s.shape) * np.exp(2 * (np.cos(s - preferred) - 1)))
    z = 2 * counts @ np.exp(1j * preferred)
    odds = (np.exp(z.real) / np.i0(abs(z))).mean(1)
    p = odds / (1 + odds)
    q = network(torch.tensor(counts).float()).detach().double().sigmoid().numpy()
    loss = (
        stats.entropy([p, 1 - p], [q, 1 - q]).mean()
        / (np.log(2) - stats.entropy([p, 1 - p])).mean()
    )
    assert loss < 0.003
    assert search_run.metrics["information_loss"] == pytest.approx(loss, rel=0.15)


def test_no_result_depends_on_the_number_of_threads(search_run):
    def results(n):
        with threads(n):
            scores = ppcnet.evaluate(search_run.folder, ["evaluate.trials=90000"]).metrics
            table = ppcnet.simulate(search_run.folder, trials=90_000)
            assert torch.get_num_threads() == n
        return scores, table

    (scores, table), (other_scores, other_table) = results(1), results(3)
    assert scores == other_scores
    assert table.equals(other_table)
    assert not table.filter(like="stimulus").duplicated().any()


def test_the_networks_grid_is_the_tasks(estimate_run):
    assert torch.equal(ppcnet.load(estimate_run.folder).grid, estimate_run.config.task.grid)


def test_splits_cover_all_trials(search_run):
    result = ppcnet.evaluate(search_run.folder, ["task.set_sizes=2,8"])
    assert [group["set_size"] for group in result.metrics["by_set_size"]] == [2, 8]
    assert sum(group["trials"] for group in result.metrics["by_gain"]) == 20_000
    optimal = (slice(None), "optimal"), "accuracy"
    assert search_run.breakdown.loc["gain"].loc[optimal].is_monotonic_increasing
    assert result.breakdown.loc["set_size"].loc[optimal].is_monotonic_decreasing


def test_estimates_are_nearest_to_the_self_consistent_observer(estimate_run):
    table = estimate_run.table
    assert estimate_run.metrics["estimate_rmse"] < 0.5
    assert table.loc["full", "rms_from_network"] == pytest.approx(1.5, abs=0.15)
    assert table.loc["independent", "rms_from_network"] == pytest.approx(3.0, abs=0.15)
    assert table["rms_from_stimulus"].idxmin() == "full"
    assert (
        table.loc["network", "inconsistent"]
        < 0.001
        < 0.04
        < table.loc["independent", "inconsistent"]
    )


@pytest.mark.parametrize("fixture", ["search_run", "estimate_run"])
def test_run_folder_holds_metrics_and_a_self_contained_report(fixture, request):
    result = request.getfixturevalue(fixture)
    text = (result.folder / "metrics.json").read_text()
    assert json.loads(text, parse_constant=pytest.fail) == result.metrics
    page = (result.folder / "report.html").read_text()
    earlier = list(result.folder.glob("figures/training/*.png"))
    assert len(earlier) >= 5
    assert re.findall(r'src="(.{5})', page) == ["data:"] * (len(result.figures) + len(earlier))
    for link in re.findall(r'href="([^"]*)', page):
        assert f'id="{link[1:]}"' in page if link[0] == "#" else (result.folder / link).is_file()
    terms = re.findall("<dt>(.*?)</dt>", page)
    assert {"±", "qdn", "information loss"} <= set(terms)
    assert {"max_d", "full"} & set(terms) == {"max_d", "full"} & set(result.table.index)
    pdfs = {path.stem: path.read_bytes()[:4] for path in result.folder.glob("figures/*.pdf")}
    assert pdfs == dict.fromkeys(result.figures, b"%PDF")


@pytest.mark.parametrize(
    ("config", "overrides"),
    [
        ("change-localization", ["task.set_sizes=1,3"]),
        ("localization", ["task.set_sizes=1"]),
        ("search", ["network.kind=mlp", "task.gains=1"]),
        ("self-consistent", ["task.sigma_memory=0", "task.beta=0", "task.sigma_sensory=5"]),
    ],
)
def test_reports_of_unusual_runs(config, overrides, tmp_path):
    experiment = ppcnet.read_config(config, [*overrides, "evaluate.trials=100"])
    Result(experiment, experiment.task.network(experiment.network).eval(), 0).write(tmp_path)
    assert "Training is unfinished" in (tmp_path / "report.html").read_text()


def test_a_figures_data_are_saved_beside_it(search_run):
    def saved(name):
        return pd.read_csv(search_run.folder / f"figures/{name}.csv")

    rows = saved("by_gain_and_set_size").query("panel == 'accuracy_by_gain' and series == 'max_d'")
    scores = 100 * search_run.breakdown.loc["gain"].xs("max_d", level="observer")
    np.testing.assert_allclose(rows[["y", "error"]], scores[["accuracy", "accuracy_se"]])
    weights = search_run.network.items[0].drive.weight_and_bias()[0].detach()
    cell = saved("weights").query("panel == 'drive' and x == 9 and y == 3")["value"].item()
    assert cell == pytest.approx(float(weights[2, 1]))


def test_the_users_matplotlib_style_is_respected():
    table = pd.DataFrame({"x": [1, 2], "y": [3, 4]})
    with matplotlib.rc_context({"font.size": 15, "axes.prop_cycle": cycler(color=["teal"])}):
        (own,) = chart(table, "", "x", "y").axes
    (ours,) = chart(table, "", "x", "y").axes
    assert (own.xaxis.label.get_size(), own.lines[0].get_color()) == (15, "teal")
    assert (ours.xaxis.label.get_size(), ours.lines[0].get_color()) == (8.5, "#0072B2")


def test_the_verdict_names_the_observer_that_labels_teach(train):
    result = train(
        "train.targets=labels", "train.steps=700", "train.batch_size=512", config="self-consistent"
    )
    assert "the full observer, and not the self-consistent one" in result.verdict


def test_a_wide_table_is_split_and_loses_no_cell(tmp_path):
    table = pd.DataFrame([range(1000, 1060)], columns=[f"parameter_{i}" for i in range(60)])
    write_report(tmp_path, [Section("title", "verdict", tables={"wide": table})])
    page = (tmp_path / "report.html").read_text()
    assert page.count("<table>") > 4
    assert re.findall(r"<td>(\d+)", page) == list(map(str, range(1000, 1060)))
