"""The manual's examples run."""

import doctest
import json
import re
import shlex
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
import torch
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
    "stand-in": [*LIGHT, "--jobs", "1"],
    "recover": ["--subjects", "1", "--trials", "100", "--jobs", "1"],
}


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"))


def commands(block):
    lines = block.replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("ppcnet ")]


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ppcnet.runtime.jobs.cpu_count", lambda: 1)
    monkeypatch.setattr("ppcnet.analysis.models.stand_ins._draws", lambda _: 20)


def run_command(words, cli, request, as_written):
    name, *words = words
    if name == "study":  # each is run in test_jobs
        assert words[0] in ppcnet.catalog()["studies"]
        return
    if {"luu2018", "shen2016"} & set(words):
        request.getfixturevalue("human_data")
        words.append("fit.where.subject=2")
    if name in ("sweep", "stand-in"):
        words = [word for word in words if not word.startswith("train.steps")]
    smaller = SMALLER.get(name, [])
    if name == "train" and as_written:
        smaller = ["evaluate.trials=2000"]
    status, _, message = cli(name, *words, *smaller)
    assert status == 0, message


def a_task_is_learned_and_fitted(names):
    assert json.loads(Path("runs/tilt/metrics.json").read_text())["information_loss"] < 0.01
    assert pd.read_csv("runs/tilt-fit/fits.csv")["model"].tolist() == ["optimal", "mean_x"]
    assert names["result"].metrics["information_loss"] < 0.02
    assert names["fits"].table["bias_1"].tolist() == pytest.approx([0.7], abs=0.4)


def an_estimate_is_learned_and_fitted(names):
    assert names["result"].metrics["excess_error"] < 0.1
    equal, variable = names["fits"].table.itertuples()
    assert variable.aic < equal.aic - 5
    assert variable.alpha == pytest.approx(0.8, abs=0.4)  # 200 trials a set size say little of it
    assert variable.lapse == pytest.approx(0.1, abs=0.07)
    assert "errors" in names["fits"].figures


def a_module_is_learned_and_lesioned(names):
    assert names["result"].metrics["information_loss"] < 0.1
    whole, lesioned = (names[key].metrics["information_loss"] for key in ("whole", "after"))
    assert lesioned > 3 * whole


def a_rule_is_fitted(names):
    assert names["fits"].table["n_parameters"].tolist() == [3, 4]
    assert (
        names["fits"].table["log_likelihood"].diff()[1] > -1.2
    )  # the optimal rule is nested in it
    assert -names["best"].fun == pytest.approx(names["fit"].row["log_likelihood"], abs=1.5)


OUTCOMES = {
    "new-task.md": a_task_is_learned_and_fitted,
    "estimation.md": an_estimate_is_learned_and_fitted,
    "own-network.md": a_module_is_learned_and_lesioned,
    "own-rule.md": a_rule_is_fitted,
}


@pytest.mark.parametrize("page", sorted(PAGES))
def test_examples_and_links(page, cli, capsys, request):
    """A block that begins with the name of a file is saved as that file."""
    names = {"__name__": "example"}
    assert blocks(page) or page not in ("tasks.md", "configuration.md")
    for language, block in blocks(page):
        if file := re.match(r"# (\w+\.(py|yaml))\n", block):
            Path(file[1]).write_text(block, encoding="utf-8")
        elif language == "sh":
            for words in commands(block):
                run_command(words, cli, request, as_written=page == "new-task.md")
        elif language == "yaml":
            assert len(ppcnet.simulate(yaml.safe_load(block), trials=5)) == 5
        elif language == "python" and "SLURMCluster" not in block:
            if "shen2016" in block:
                request.getfixturevalue("human_data")
            exec(block, names)
            assert capsys.readouterr().out
    if page in OUTCOMES:
        OUTCOMES[page](names)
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
        "analysis.inference.group",
        "runtime.limits",
    ],
)
def test_docstring_examples(module):
    failed, tried = doctest.testmod(import_module(f"ppcnet.{module}"))
    assert (failed, tried > 0) == (0, True)


def test_every_public_name_has_an_example_in_the_reference():
    listed = re.findall(r"(?m)^::: (\S+)", PAGES["reference.md"].read_text(encoding="utf-8"))
    assert {f"ppcnet.{name}" for name in ppcnet.__all__} <= set(listed)
    names, runner = {"ppcnet": ppcnet, "torch": torch, "np": np}, doctest.DocTestRunner()
    for name in listed:
        test = doctest.DocTestParser().get_doctest(resolve_name(name).__doc__, names, name, "", 0)
        assert test.examples, name
        assert runner.run(test, clear_globs=False).failed == 0
        names = test.globs
