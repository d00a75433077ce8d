import os
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import ppcnet
from ppcnet.cli.main import main

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)  # tests run two at a time

BRIEF = ["train.steps=60", "train.batch_size=128", "evaluate.trials=2000", "train.device=cpu"]


@pytest.fixture(scope="session")
def search_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("search")
    overrides = ["train.steps=500", "evaluate.trials=20000"]
    return ppcnet.train("search", overrides, out=out, progress=False)


@pytest.fixture(scope="session")
def estimate_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("self-consistent")
    overrides = ["train.steps=600", "evaluate.trials=20000"]
    return ppcnet.train("self-consistent", overrides, out=out, progress=False)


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
