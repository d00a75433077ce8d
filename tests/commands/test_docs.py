"""The manual's examples run."""

import doctest
import json
import re
import shlex
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
import yaml

import ppcnet

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines]


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_task_in_a_users_own_file(cli):
    (code,), (config,) = blocks("new-task.md", "python"), blocks("new-task.md", "yaml")
    Path("mean_tilt.py").write_text(code, encoding="utf-8")
    Path("mean_tilt.yaml").write_text(config, encoding="utf-8")
    status, _, message = cli("config", "mean_tilt.yaml")
    assert (status, "--task-file" in message) == (2, True)
    assert [cli(*command)[0] for command in commands("new-task.md")] == [0] * 4
    assert json.loads(Path("runs/tilt/metrics.json").read_text())["information_loss"] < 0.01
    assert pd.read_csv("runs/tilt-fit/fits.csv")["model"].tolist() == ["optimal", "mean_x"]


@pytest.mark.parametrize("page", ["tasks.md", "reference.md"])
def test_examples(page, cli, capsys):
    assert [cli(*command)[0] for command in commands(page)] == [0]
    for config in blocks(page, "yaml"):
        assert len(ppcnet.simulate(yaml.safe_load(config), trials=5)) == 5
    for code in blocks(page, "python"):
        exec(code, {})
        assert capsys.readouterr().out


def test_the_tasks_page_lists_every_config():
    text = (ROOT / "docs/tasks.md").read_text(encoding="utf-8")
    assert [name for name in ppcnet.catalog()["configs"] if f"`{name}`" not in text] == []


@pytest.mark.parametrize(
    "module", ["analysis.formatting", "commands.predict", "experiment.reading"]
)
def test_docstring_examples(module):
    failed, tried = doctest.testmod(import_module(f"ppcnet.{module}"))
    assert (failed, tried > 0) == (0, True)
