"""What was stored opens again, and what someone else stored runs nothing."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch

import ppcnet
from ppcnet import InputError
from ppcnet.trainers.runs import Run

STORED = Path(__file__).parent / "stored"


class Trap:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture
def run(search_run, tmp_path):
    return Run(shutil.copytree(search_run.folder, tmp_path / "run"))


def test_checkpoint_is_plain_data(search_run):
    assert torch.load(Run(search_run.folder).checkpoint, weights_only=True)["format_version"] == 1
    assert ppcnet.load(search_run.folder)(torch.ones(3, 16, 20)).shape == (3,)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "has no checkpoint"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "cut off"),
        (
            lambda path: path.write_bytes(path.read_bytes().replace(b"\x3f", b"\x3e", 900)),
            "damaged",
        ),
        (lambda path: torch.save({"format_version": 1, "code": Run("x")}, path), "not a ppcnet"),
        (lambda path: torch.save({"format_version": 2}, path), "upgrade ppcnet"),
    ],
)
def test_bad_checkpoints(run, damage, message):
    damage(run.checkpoint)
    with pytest.raises(InputError, match=message):
        ppcnet.load(run.folder)
    with pytest.raises(InputError, match=message):
        ppcnet.train(run.config, out=run.folder, resume=True)


@pytest.mark.parametrize("name", ["search", "self-consistent"])
def test_runs_of_format_1_still_open_with_the_same_predictions(name):
    """These files are never made anew."""
    run = STORED / name
    table = ppcnet.simulate(run, trials=5)
    stored = json.loads((run / "predictions.json").read_text())
    counts = torch.tensor(stored["counts"])
    output = (
        ppcnet.load(run)(counts) if name == "search" else ppcnet.load(run)(counts, counts).estimate
    )
    assert output.tolist() == pytest.approx(stored["output"], abs=1e-4)
    assert len(table) == 5
    assert ppcnet.read_config(run / "config.yaml") == ppcnet.evaluate(run).config


def test_a_fit_table_of_format_1_still_opens_and_a_newer_one_is_refused(tmp_path):
    table = ppcnet.load_fits(STORED / "fit")
    assert table["subject"].tolist() == ["=1+1", "007"]
    assert table["aic"].tolist() == pytest.approx(
        2 * (table["n_parameters"] - table["log_likelihood"])
    )
    table.assign(format_version=2).to_csv(tmp_path / "fits.csv")
    with pytest.raises(InputError, match=r"has format 2.*upgrade ppcnet"):
        ppcnet.load_fits(tmp_path)


def test_a_fit_table_reads_back_as_it_was_returned(tmp_path):
    trials = ppcnet.simulate("search-fixed", trials=100).assign(subject="NA")
    fits = ppcnet.fit("search-fixed", trials, models="max_x", out=tmp_path, progress=False)
    pd.testing.assert_frame_equal(ppcnet.load_fits(tmp_path), fits.table, rtol=1e-12)


def test_a_folder_of_a_newer_format_is_refused(run, cli):
    (run.folder / "ppcnet.json").write_text('{"format_version": 2}')
    for command in (["evaluate"], ["train", run.config, "--resume", "--out"]):
        status, _, message = cli(*command, run.folder)
        assert (status, "has format 2" in message) == (2, True)


def test_a_checkpoint_runs_no_code(run, cli, tmp_path):
    stored = torch.load(run.checkpoint, weights_only=True)
    torch.save(stored | {"callbacks": Trap(tmp_path / "sprung")}, run.checkpoint)
    run.metrics.unlink()
    for command in (
        ["evaluate"],
        ["simulate", "--trials", 5, "--out", tmp_path / "new.csv"],
        ["fit", "search", "--out", tmp_path / "fit"],
        ["train", run.config, "--resume", "--out"],
    ):
        assert cli(*command, run.folder)[0] == 2
    assert not (tmp_path / "sprung").exists()
    torch.load(run.checkpoint, weights_only=False)
    assert (tmp_path / "sprung").exists()


def test_a_run_cannot_have_its_task_imported(run, cli, monkeypatch):
    (run.folder / "mine.py").write_text("open('sprung', 'w').close()")
    stored = torch.load(run.checkpoint, weights_only=True)
    monkeypatch.chdir(run.folder)
    monkeypatch.syspath_prepend(run.folder)
    for kind in ("mine", "mine.py", "mine:Task", "mine.Task"):
        stored["config"]["task"]["kind"] = kind
        torch.save(stored, run.checkpoint)
        status, _, message = cli("evaluate", ".")
        assert (status, "--task-file" in message, Path("sprung").exists()) == (2, True, False)
    cli("evaluate", ".", "--task-file", "mine.py")
    assert Path("sprung").exists()


def test_resuming_follows_no_link_out_of_the_run(run, tmp_path):
    run.metrics.unlink()
    shutil.rmtree(run.folder / "figures")
    (run.folder / "figures").symlink_to(tmp_path)
    with pytest.raises(InputError, match="is a link"):
        ppcnet.train(run.config, out=run.folder, resume=True)


def test_a_stored_config_keeps_its_network_where_its_neurons_now_need_a_grid():
    changes = {"task.kind": "change", "task.observers": None, "task.population.neurons": 8}
    experiment = ppcnet.read_config(STORED / "search/config.yaml", changes | {"task.gains": 100})
    assert not experiment.task.is_poisson_like
    assert experiment.network == ppcnet.read_config(STORED / "search/config.yaml").network
