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
from matplotlib import pyplot

import ppcnet
from tests.conftest import LIGHT

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
SMALLER = {
    "train": LIGHT,
    "evaluate": ["evaluate.trials=2000"],
    "sweep": [*LIGHT[1:], "train.steps=20", "--jobs", "1"],
    "fit": ["fit.starts=1", "fit.precision=equal", "--jobs", "1"],
    "recover": ["--subjects", "1", "--trials", "100", "--jobs", "1"],
}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"))


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("ppcnet ")]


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


@pytest.mark.parametrize("page", sorted(PAGES.keys() - {"new-task.md"}))
def test_examples_and_links(page, cli, capsys, request):
    assert len(commands(page)) == 1 or page not in ("tasks.md", "configuration.md")
    for name, *words in commands(page):
        if name == "study":  # each is run in test_jobs
            assert words[0] in ppcnet.catalog()["studies"]
            continue
        if {"luu2018", "shen2016"} & set(words):
            request.getfixturevalue("human_data")
            words.append("fit.where.subject=2")
        if name == "sweep":
            words = [word for word in words if not word.startswith("train.steps")]
        status, _, message = cli(name, *words, *SMALLER.get(name, ()))
        assert status == 0, message
    for config in blocks(page, "yaml"):
        assert len(ppcnet.simulate(yaml.safe_load(config), trials=5)) == 5
    for code in blocks(page, "python"):
        if "SLURMCluster" not in code:
            exec(code, {})
            assert capsys.readouterr().out
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8"))
    for file, anchor in links:
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.is_file()
        assert not anchor or re.search(
            f"(?im)^#+ {anchor.replace('-', '.')}$", target.read_text(encoding="utf-8")
        )


def test_the_notebook():
    names = {}
    for cell in json.loads((ROOT / "docs/from-spikes.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    pyplot.close("all")
    assert (names["learned"].sigmoid() - names["optimal"].sigmoid()).abs().mean() < 0.005


def test_the_tasks_page_lists_every_config():
    text = (ROOT / "docs/tasks.md").read_text(encoding="utf-8")
    assert [name for name in ppcnet.catalog()["configs"] if f"`{name}`" not in text] == []


@pytest.mark.parametrize(
    "module",
    [
        "analysis.data.cells",
        "analysis.formatting",
        "commands.predict",
        "experiment.reading",
        "runtime.limits",
    ],
)
def test_docstring_examples(module):
    failed, tried = doctest.testmod(import_module(f"ppcnet.{module}"))
    assert (failed, tried > 0) == (0, True)
