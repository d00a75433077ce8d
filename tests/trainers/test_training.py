import json
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ppcnet
from ppcnet import InputError
from ppcnet.errors import DivergenceError, Interrupted
from ppcnet.folders import claimed
from ppcnet.tasks import Search
from ppcnet.trainers.batches import Batches
from ppcnet.trainers.module import Learner
from ppcnet.trainers.runs import Run
from tests.conftest import BRIEF


@pytest.fixture
def train(tmp_path):
    def run(*overrides, config="search", out="run", resume=False):
        out = tmp_path / out
        return ppcnet.train(
            config,
            [*BRIEF, "evaluate.figures=false", *overrides],
            out=out,
            resume=resume,
            progress=False,
        )

    return run


def at_step(patch, step, action):
    original = Learner.training_step

    def hooked(learner, *arguments):
        if learner.global_step == step:
            action(learner)
        original(learner, *arguments)

    patch.setattr(Learner, "training_step", hooked)


def same_weights(first, second):
    pairs = zip(first.network.parameters(), second.network.parameters(), strict=True)
    return all(torch.equal(a, b) for a, b in pairs)


def test_the_seed_decides_the_run_and_the_callers_state_is_kept(train):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first = train()
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == threads
    assert same_weights(first, train(out="again"))
    assert not same_weights(first, train(f"seed={2**32}", out="other"))


def test_batches_are_fresh_for_each_step_and_rank():
    experiment = ppcnet.read_config("search")
    keys = [(0, 0), (0, 1), (0, 16), (1, 0)]
    assert (
        len({Batches(experiment, rank)[step]["counts"].numpy().tobytes() for rank, step in keys})
        == 4
    )


@pytest.mark.parametrize(
    ("config", "number"), [("search", signal.SIGTERM), ("self-consistent", signal.SIGINT)]
)
def test_a_signal_saves_and_resuming_is_bit_for_bit(train, config, number):
    with pytest.MonkeyPatch.context() as patch:
        at_step(patch, 32, lambda _: os.kill(os.getpid(), number))
        with pytest.raises(Interrupted, match=r"step 33.*--resume") as stop:
            train(config=config)
    assert stop.value.exit_status == 128 + number
    assert same_weights(train(config=config, resume=True), train(config=config, out="unbroken"))


def test_nan_stops_the_run_and_the_last_good_checkpoint_stays(train, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        at_step(
            patch, 39, lambda learner: learner.network.readout.matrix.register_hook(lambda g: g / 0)
        )
        with pytest.raises(DivergenceError, match=r"step 40.*checkpoint of step 20"):
            train("train.checkpoint_every=20")
    assert "unfinished: step 20 of 60" in ppcnet.evaluate(tmp_path / "run").verdict
    assert same_weights(train(resume=True), train(out="unbroken"))


def test_a_wrong_observer_is_refused_before_training(train, monkeypatch):
    right = Search.local_llr
    monkeypatch.setattr(Search, "local_llr", lambda *arguments: -right(*arguments))
    with pytest.raises(InputError, match="worse than its prior"):
        train()


def test_two_ranks_learn_more_than_one_from_as_many_steps(train, tmp_path):
    small = "train.batch_size=16", "train.steps=300"
    two = train(*small, "train.processes=2", out="two")
    assert two.metrics["information_loss"] < 0.8 * train(*small).metrics["information_loss"]
    assert (
        len(list((tmp_path / "two").glob("*tfevents*"))) == 2
    )  # training and test, of rank 0 alone


def test_a_run_is_never_overwritten(train, tmp_path):
    first = train()
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(InputError, match="already holds"):
        train("seed=1")
    with pytest.raises(InputError, match="seed was 0 and is now 1"):
        train("seed=1", resume=True)
    with pytest.raises(InputError, match="already holds"):
        ppcnet.evaluate(tmp_path / "run", out=tmp_path / "run")
    with claimed(tmp_path / "run", "train"), pytest.raises(InputError, match="another command"):
        train(resume=True)
    assert same_weights(first, train(resume=True))
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("kind", "bound"), [("lin", 1), ("quad", 0.9), ("ldn", 0.7), ("relu", 0.3), ("mlp", 0.9)]
)
def test_every_kind_learns(train, kind, bound):
    assert train(f"network.kind={kind}", "train.steps=200").metrics["information_loss"] < bound


def test_learning_from_labels_asks_no_observer(train, monkeypatch):
    experiment = ppcnet.read_config("search", ["train.targets=labels"])
    with monkeypatch.context() as patch:
        patch.setattr(type(experiment.task), "optimal", pytest.fail)
        assert set(Batches(experiment)[0]["target"].tolist()) == {0, 1}
    result = train("train.targets=labels", "train.steps=300", "train.batch_size=1024")
    assert result.metrics["information_loss"] < 0.05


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
def test_bad_checkpoints(search_run, tmp_path, damage, message):
    run = Run(shutil.copytree(search_run.folder, tmp_path / "run"))
    damage(run.checkpoint)
    with pytest.raises(InputError, match=message):
        ppcnet.load(run.folder)
    with pytest.raises(InputError, match=message):
        ppcnet.train(run.config, out=run.folder, resume=True)


def test_tensorboard_has_every_page_in_one_run(search_run, estimate_run):
    events = EventAccumulator(str(search_run.folder)).Reload()
    tags = events.Tags()
    assert {"loss/train", "cross_entropy/optimal", "information_loss/max_d"} <= set(tags["scalars"])
    assert set(tags["images"]) == {"posterior", "weights", "units", "local_evidence"}
    assert (search_run.folder / "projector_config.pbtxt").exists()
    assert "rates/items_1" in tags["histograms"]
    assert tags["graph"]
    assert events.PluginTagToContent("hparams")
    final = events.Scalars("test/information_loss")[0].value
    assert final == pytest.approx(search_run.metrics["information_loss"])
    assert {path.parent for path in search_run.folder.rglob("*tfevents*")} == {search_run.folder}
    assert "bias" in EventAccumulator(str(estimate_run.folder)).Reload().Tags()["images"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("config", ["search", "self-consistent"])
def test_cuda_learns_what_the_cpu_does(train, config):
    cpu, cuda = (train(f"train.device={d}", config=config, out=d) for d in ("cpu", "cuda"))
    assert cuda.metrics["information_loss"] < 2 * cpu.metrics["information_loss"]


@pytest.mark.parametrize("name", ["search", "self-consistent"])
def test_runs_of_format_1_still_open_with_the_same_predictions(name):
    """These files are never made anew."""
    run = Path(__file__).parent / "stored" / name
    table = ppcnet.simulate(run, trials=5)
    stored = json.loads((run / "predictions.json").read_text())
    counts = torch.tensor(stored["counts"])
    output = (
        ppcnet.load(run)(counts) if name == "search" else ppcnet.load(run)(counts, counts).estimate
    )
    assert output.tolist() == pytest.approx(stored["output"], abs=1e-4)
    assert len(table) == 5
    assert ppcnet.read_config(run / "config.yaml") == ppcnet.evaluate(run).config
