"""A setting is honoured or refused, and a result belongs to the code that made it."""

import textwrap
from pathlib import Path

import pytest

import ppcnet
from ppcnet import InputError
from ppcnet.runtime.fingerprint import fingerprint
from ppcnet.tasks import Search
from tests.conftest import LIGHT

TASK = """
from ppcnet.tasks import Search

SCALE = 1.0

def scaled(d):
    return SCALE * d

class Mine(Search):
    kind: str = "edited"

    def local_llr(self, evidence, side=0):
        return scaled(super().local_llr(evidence, side))
"""


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ppcnet.simulate("search-fixed", trials=60, out="t.csv")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("simulate search fixed.lapse=0.3 --trials 5", "simulate does not use fixed.lapse"),
        ("simulate fixed.yaml --trials 5", "simulate does not use fixed.lapse"),
        ("simulate search train.steps=5 --trials 5", "train.steps"),
        ("simulate search fit.where.subject=1 --trials 5", "fit.where.subject"),
        ("simulate search task.noise.sigmas=3 task.gains=9 --trials 5", "task.gains"),
        ("simulate search-fixed fit.bootstrap=50 --stimuli t.csv", "fit.bootstrap"),
        ("simulate search-fixed task.set_sizes=2 --stimuli t.csv", "task.set_sizes"),
        ("train search fixed.lapse=0", "train does not use fixed.lapse"),
        ("train search network.choice_feedback=false", "network.choice_feedback"),
        ("train search train.steps=10 train.snapshots=20", "past the last"),
        ("sweep search fit.error=0.1,0.2", "fit.error"),
        ("evaluate {run} task.lapse=0.5", "evaluate does not use task.lapse"),
        ("fit search-fixed t.csv task.lapse=0.1", "unless fixed.NAME"),
        ("fit search-fixed t.csv task.set_sizes=2", "a set size of 4"),
        ("fit search-fixed t.csv network.units=3", "network.units"),
        ("fit search-fixed t.csv fit.keep_inconsistent=true", "fit.keep_inconsistent"),
        ("fit search-fixed t.csv fit.columns.stimuli=trial", 'did you mean "stimulus"'),
        ("fit search-fixed t.csv fit.sheets=A", "for workbooks"),
        ("fit search-fixed t.csv --jobs 2 --scheduler tcp://127.0.0.1:1", "either --jobs or"),
        ("fit self-consistent t.csv task.sigma_memory=5.35", "unless fixed.NAME"),
        ("fit self-consistent t.csv fit.precision=variable", "fit.precision"),
        ("recover search evaluate.trials=500", "evaluate.trials"),
        ("simulate search-fixed task.period=360 --trials 5", "needs a population on the circle"),
        ("simulate search task.period=90 --trials 5", "180 or 360"),
        ("simulate search task.population.period=360 --trials 5", "as task.period"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(cli, command, message):
    Path("fixed.yaml").write_text("task: {kind: search}\nfixed: {lapse: 0.3}")
    stored = Path(__file__).parents[1] / "trainers/stored/search"
    status, _, said = cli(*command.format(run=stored).split(), "--out", "new")
    assert (status, said.count("\n"), Path("new").exists()) == (2, 1, False)
    assert message in said


def test_one_config_file_serves_every_command():
    config = {"task": {"kind": "search"}, "fit": {"bootstrap": 40}, "fixed": {"lapse": 0.3}}
    assert len(ppcnet.simulate(config, ["fixed=null"], trials=5)) == 5
    assert len(ppcnet.simulate(config, ["task.lapse=0.3"], trials=5)) == 5


def defined(source):
    names = {"__name__": "notebook"}
    exec(textwrap.dedent(source), names)
    return names["Mine"]


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("SCALE = 1.0", "SCALE = 0.5", True),
        ("SCALE * d", "SCALE + d", True),
        ("evidence, side))", "evidence))", True),
        ("side=0", "side=1", True),
        ("SCALE = 1.0", "# a remark\n\nSCALE = 1.0\nUNUSED = 2", False),
    ],
)
def test_the_fingerprint_follows_what_the_task_runs(old, new, changes):
    assert (fingerprint(defined(TASK.replace(old, new))) != fingerprint(defined(TASK))) == changes
    assert fingerprint(Search) == ""


@pytest.mark.parametrize(
    "value",
    [
        "types.SimpleNamespace(b=1.0)",
        "torch.distributions.Normal(1.0, 2)",
        "scipy.stats.norm(1.0)",
        "scipy.interpolate.CubicSpline([0, 2], [0, 1.0])",
        "pandas.Series([1.0], ['a'])",
        "numpy.vectorize(lambda x: x * 1.0)",
        "functools.lru_cache(lambda: 1.0)",
        "{'a': [numpy.array([1.0]), torch.nn.Softplus(1.0)]}",
    ],
)
def test_the_fingerprint_looks_inside_objects(value):
    imports = "import functools, numpy, pandas, scipy.interpolate, scipy.stats, torch, types"
    source = imports + TASK.replace("1.0", value)
    first, again, edited = (
        fingerprint(defined(s)) for s in (source, source, source.replace("1.0", "1.5"))
    )
    assert first == again != edited


def test_the_fingerprint_covers_an_import_inside_a_function(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    task, prints = (
        defined(TASK.replace("    return SCALE", "    from own import SCALE\n    return SCALE")),
        set(),
    )
    for scale in (1, 2):
        Path("own.py").write_text(f"SCALE = {scale}")
        prints.add(fingerprint(task))
    assert len(prints) == 2


def test_runs_of_other_code_are_not_resumed(cli):
    Path("mine.py").write_text(TASK)
    Path("mine.yaml").write_text("task: {kind: edited}")
    brief = ["mine.yaml", *LIGHT[1:], "train.steps=2", "--task-file", "mine.py"]
    train, sweep = ["train", *brief, "--out", "run", "--resume"], ["sweep", *brief, "--out", "all"]
    # The sweep's runs are trained in other processes, which must agree on the code.
    assert [cli(*command)[0] for command in (train, train, [*sweep, "seed=0,1"])] == [0] * 3
    assert cli(*sweep, "seed=0,1")[0] == 0
    Path("mine.py").write_text(TASK.replace("1.0", "0.5"))
    for command in (train, [*sweep, "seed=0,1,2"]):
        status, _, message = cli(*command)
        assert (status, "code of task edited has changed" in message) == (2, True)


def test_kept_fits_of_other_code_are_not_handed_back(monkeypatch):
    table = ppcnet.simulate("search", trials=200)

    def fitted(source, **options):
        task = defined(source)()
        return ppcnet.fit(task, table, models="optimal", progress=False, **options).table

    with monkeypatch.context() as patch:
        patch.setattr("ppcnet.analysis.inference.results.Fits.write", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            fitted(TASK, out="fit")
    edited = TASK.replace("1.0", "0.2")
    assert fitted(edited, out="fit").equals(fitted(edited))
    assert not fitted(edited).equals(fitted(TASK))


def test_predict_refuses_other_stimuli_than_its_own():
    with pytest.raises(InputError, match=r"task\.stimuli differs"):
        ppcnet.predict("self-consistent", ["task.sigma_motor=3", "task.stimuli=1"], stimuli=[2])
