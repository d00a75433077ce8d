import io
import json
import subprocess
import sys
from importlib.metadata import version

import pandas as pd
import pytest

import ppcnet
from tests.conftest import BRIEF


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        ("--help", "torch"),
        ("list", "torch"),
        ("simulate search --trials 5 --out t.csv", "lightning"),
    ],
)
def test_commands_import_only_what_they_need(arguments, absent, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "ppcnet", *arguments.split()]
    imports = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stderr
    assert " typer" in imports
    assert f" {absent}" not in imports


def test_list_and_config(cli):
    listed = json.loads(cli("list", "--json")[1])
    assert {"search", "self-consistent"} <= set(listed["configs"])
    assert "0° target" in cli("list")[1]
    assert cli("config", "search")[1] == ppcnet.config("search")


def test_train_shows_progress_then_scores(cli, tmp_path):
    status, out, err = cli("train", "search", *BRIEF, "--out", tmp_path)
    assert status == 0
    assert "max_d" in out
    assert f"--logdir {tmp_path}" in out
    assert "left, loss" in err


def test_demo_takes_a_new_folder_each_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs/demo").mkdir(parents=True)
    results = ppcnet.demo(overrides=BRIEF, progress=False)
    page = (tmp_path / "runs/demo-2/report.html").read_text()
    assert page.count("<img") >= sum(len(result.figures) for result in results.values()) > 8


def test_evaluate_repeats_the_runs_own_scores(cli, search_run):
    assert json.loads(cli("evaluate", search_run.folder, "--json")[1]) == search_run.metrics
    other = json.loads(cli("evaluate", search_run.folder, "seed=1", "--json")[1])
    assert other["accuracy"] != search_run.metrics["accuracy"]


def test_simulate_writes_what_python_returns(cli, search_run, estimate_run, tmp_path):
    for i, source in enumerate(
        ["search", "self-consistent", search_run.folder, estimate_run.folder]
    ):
        out = tmp_path / f"{i}.csv"
        assert cli("simulate", source, "--trials", 30_000, "--out", out)[0] == 0
        table = ppcnet.simulate(source, trials=30_000)
        pd.testing.assert_frame_equal(pd.read_csv(out), table, check_dtype=False)
        assert table["trial"].tolist() == list(range(1, 30_001))


def test_a_network_and_an_observer_get_the_same_trials(search_run):
    network = ppcnet.simulate(search_run.folder, trials=60_000)
    optimal = ppcnet.simulate(search_run.folder, trials=60_000, observer="optimal")
    assert network["stimulus_1"].equals(optimal["stimulus_1"])
    assert 0.98 < (network["response"] == optimal["response"]).mean() < 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train serach --out new", 'did you mean "search"'),
        ("train no.yaml --out new", "no.yaml: no such file"),
        ("train search task.gains=-1 --out new", "task.gains"),
        ("train search task.noise.sigmas=3 --out new", "a network reads spike counts"),
        ("train search --out taken.csv", "a file is in the way"),
        ("train search --out new --task-file no.py", "no such Python file"),
        ("train search task.gain_distribution=uniform task.gains=1 --out new", "needs two gains"),
        ("simulate search --trials 5 --out new.xlsx", "writes CSV"),
        ("sweep search seed=1,1 --out new", "same value twice"),
        ("sweep search seed=1,-1 --out new", "seed: got -1"),
        ("sweep search seed=1 seed=2 --out new", "seed is given twice"),
        ("study ablatoin --out new", 'did you mean "ablation"'),
        ("evaluate new", "no such run folder"),
        ("evaluate {run} network.units=3", "network.units cannot change"),
        ("evaluate {run} task.population.neurons=30", "neurons cannot change"),
        ("simulate search --trials 0 --out new", "at least 1"),
        ("simulate search --trials 5 --observer maxd --out new", 'did you mean "max_d"'),
        ("simulate search --trials 5 --out taken.csv", "already exists"),
        ("demo --out {run}", "already holds"),
    ],
)
def test_bad_input_is_one_message(cli, search_run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.csv").write_text("mine")
    status, out, err = cli(*arguments.format(run=search_run.folder).split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_version_and_output_in_an_encoding_without_greek(cli, monkeypatch):
    assert cli("--version")[:2] == (0, f"ppcnet {version('ppcnet')}\n")
    written = io.BytesIO()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream := io.TextIOWrapper(written, "cp1252"))
        patch.setattr(ppcnet, "study", lambda *_, **__: "σ = 3°")
        assert cli("study", "circuit", "--out", "nowhere")[0] == 0
        stream.flush()
    assert written.getvalue().startswith("? = 3°".encode("cp1252"))
