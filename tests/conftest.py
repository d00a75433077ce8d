import gc
import os
import sys
import time
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import ppcnet
from ppcnet.cli.main import main
from ppcnet.runtime.memory import keep_freed_memory
from ppcnet.trainers.module import Learner

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)  # tests run two at a time
gc.set_threshold(100_000)  # these two as the command line does, for speed
keep_freed_memory()

BRIEF = ["train.steps=60", "train.batch_size=128", "evaluate.trials=2000", "train.device=cpu"]
LIGHT = [*BRIEF, "evaluate.figures=false"]


class AsModule(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, counts, mask):
        return self.function(counts, mask)


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def same_weights(first, second):
    pairs = zip(first.network.parameters(), second.network.parameters(), strict=True)
    return all(torch.equal(a, b) for a, b in pairs)


def at_step(patch, step, action):
    """Do something to the learner, just before a step of training."""
    original = Learner.training_step

    def hooked(learner, *arguments):
        if learner.global_step == step:
            action(learner)
        original(learner, *arguments)

    patch.setattr(Learner, "training_step", hooked)


@pytest.fixture(autouse=True)
def _only_the_peak(request, monkeypatch):
    """Sampling takes half of a small fit's time, so a test asks for it with the mark evidence."""
    if not request.node.get_closest_marker("evidence"):
        monkeypatch.setattr(
            "ppcnet.analysis.inference.estimation.Estimation._draws", lambda *_: None
        )
        monkeypatch.setattr("ppcnet.commands.fit.BRIEF", 12_000)  # as such fits are quicker


@pytest.fixture(autouse=True)
def _empty_pdfs(monkeypatch):
    """They take as long as all the rest of a figure. The runs that tests share have real ones."""
    monkeypatch.setattr("ppcnet.analysis.figures.canvas.Figure.encoded", lambda *_: b"")


@pytest.fixture
def train(tmp_path):
    def run(*overrides, config="search", out="run", resume=False):
        changes = [*LIGHT, *overrides]
        return ppcnet.train(config, changes, out=tmp_path / out, resume=resume, progress=False)

    return run


def short_run(config, steps, out):
    overrides = {"train.steps": steps, "evaluate.trials": 20_000}
    return ppcnet.train(config, overrides, out=out, progress=False)


@pytest.fixture(scope="session")
def search_run(tmp_path_factory):
    return short_run("search", 500, tmp_path_factory.mktemp("search"))


@pytest.fixture(scope="session")
def estimate_run(tmp_path_factory):
    return short_run("self-consistent", 600, tmp_path_factory.mktemp("self-consistent"))


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line in this process, and gives its status, stdout and stderr."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ppcnet", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def human_data():
    if "PPCNET_DATA" not in os.environ:
        pytest.skip("PPCNET_DATA does not name a folder of human data")
    return Path(os.environ["PPCNET_DATA"])


@pytest.fixture(scope="session")
def reference(human_data):
    folder = human_data.parent / "reference"
    if not folder.is_dir():
        pytest.skip("there is no reference folder beside PPCNET_DATA")
    return folder
