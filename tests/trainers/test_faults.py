"""Signals, kills, failing disks, and commands that get in each other's way."""

import errno
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from tensorboard.summary.writer.record_writer import RecordWriter

import ppcnet
from ppcnet import InputError
from ppcnet.analysis.inference.jobs import Job
from ppcnet.errors import DivergenceError, Interrupted
from ppcnet.runtime.folders import claimed
from ppcnet.trainers.runs import Run
from tests.conftest import LIGHT, at_step, same_weights, wait_for

ENDLESS = [*LIGHT[1:], "train.steps=1000000", "train.checkpoint_every=20"]


@contextmanager
def started(*arguments):
    line = [sys.executable, "-m", "ppcnet", *map(str, arguments)]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refuse(number):
    raise OSError(number, os.strerror(number))


@pytest.fixture
def stopped(train, tmp_path):
    """A run that was stopped at step 21."""
    with pytest.MonkeyPatch.context() as patch:
        at_step(patch, 20, lambda _: os.kill(os.getpid(), signal.SIGINT))
        with pytest.raises(Interrupted):
            train()
    return Run(tmp_path / "run")


@pytest.mark.parametrize("kills", [6, pytest.param(20, marks=pytest.mark.slow)])
def test_sigkill_at_random_moments_then_resume(train, tmp_path, kills):
    changes = ["train.steps=100", "train.checkpoint_every=3", "task.observers=optimal"]
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["ppcnet.commands.train", "ppcnet.trainers.loop"])

    def run(name, seconds):
        options = {"out": tmp_path / name, "progress": False}
        process = context.Process(None, ppcnet.train, None, ("search", LIGHT + changes), options)
        process.start()
        wait_for((tmp_path / name).exists)
        start = time.monotonic()
        process.join(seconds)
        process.kill()
        process.join()
        return time.monotonic() - start

    whole, moments, steps = run("unbroken", None), random.Random(0), set()
    unbroken = train(*changes, out="unbroken", resume=True)
    for i in range(kills):
        run(str(i), whole * (i + moments.random()) / kills)
        killed = Run(tmp_path / str(i))
        steps.add(killed.read().steps if killed.checkpoint.exists() else None)
        resumed = train(*changes, out=str(i), resume=True)
        assert same_weights(resumed, unbroken)
        assert resumed.metrics == unbroken.metrics
    assert len(steps) > kills / 5
    assert not list(tmp_path.rglob("*partial"))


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


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_running_command_holds_its_folder_and_saves_on_a_signal(cli, tmp_path, number, status):
    command, run = ["train", "search", *ENDLESS, "--out", tmp_path], Run(tmp_path)
    with started(*command) as process:
        wait_for(lambda: run.checkpoint.exists() and run.read().steps)
        second = cli(*command, "--resume")
        process.send_signal(number)
        message = process.communicate(timeout=60)[1]
    assert second == (2, "", f"ppcnet: another command is writing to {tmp_path}\n")
    assert process.returncode == status
    assert message.endswith(
        f"step {run.read().steps}; to go on, repeat the command with --resume\n"
    )
    assert "Traceback" not in message


def test_sigterm_to_a_sweep_saves_the_runs_of_its_workers(tmp_path):
    rare = "train.checkpoint_every=1000000"
    runs = [Run(tmp_path / f"seed={seed}") for seed in (0, 1)]
    command = ["sweep", "search", *ENDLESS[:-1], rare, "seed=0,1,2", "--jobs", 2, "--out", tmp_path]
    with started(*command) as process:
        wait_for(lambda: all(run.checkpoint.exists() for run in runs))
        process.terminate()
        message = process.communicate(timeout=60)[1]
    assert (process.returncode, "Traceback" in message) == (143, False)
    assert "to go on, repeat the command\n" in message
    assert all(run.read().steps > 0 for run in runs)
    assert not (tmp_path / "seed=2").exists()


def test_an_interrupted_fit_keeps_its_finished_subjects(cli, tmp_path, monkeypatch):
    table = ppcnet.simulate("search-fixed", trials=200).assign(subject=["a", "b"] * 100)
    table.to_csv(tmp_path / "trials.csv", index=False)
    made, original = [], Job._fit

    def stopped_at_the_last(job):
        made.append(job.subject.name)
        if made == list("aabb"):
            os.kill(os.getpid(), signal.SIGTERM)
        return original(job)

    monkeypatch.setattr(Job, "_fit", stopped_at_the_last)
    command = ["fit", "search-fixed", tmp_path / "trials.csv", "--out", tmp_path / "fit"]
    command += ["--model", "optimal", "--model", "max_x", "--jobs", 1]
    status, _, message = cli(*command)
    assert (status, "repeat the command" in message) == (143, True)
    assert ppcnet.load_fits(tmp_path / "fit")["subject"].tolist() == list("aa")
    assert cli(*command, "seed=1")[0] == 2
    assert cli(*command)[0] == 0
    assert ppcnet.load_fits(tmp_path / "fit")["subject"].tolist() == list("aabb")
    assert made == list("aabbb")


def test_a_write_that_runs_out_of_room_leaves_the_last_checkpoint_whole(stopped, train):
    resource, before = pytest.importorskip("resource"), stopped.checkpoint.read_bytes()
    with started("train", "search", *LIGHT, "--out", stopped.folder, "--resume") as process:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (len(before) // 2,) * 2)
        message = process.communicate(timeout=90)[1]
    assert (process.returncode, message.count("\n")) == (1, 1)
    assert str(stopped.checkpoint) in message
    assert contents(stopped.checkpoint.parent) == {stopped.checkpoint: before}
    assert same_weights(train(resume=True), train(out="unbroken"))


@pytest.mark.parametrize(
    ("writer", "name", "number"),
    [
        (os, "fsync", errno.ENOSPC),
        (RecordWriter, "write", errno.ENOSPC),
        (Path, "replace", errno.EROFS),
    ],
)
def test_a_disk_that_fails_during_training(stopped, train, cli, writer, name, number):
    with pytest.MonkeyPatch.context() as patch:
        at_step(patch, 30, lambda _: patch.setattr(writer, name, lambda *_: refuse(number)))
        status, _, err = cli("train", "search", *LIGHT, "--out", stopped.folder, "--resume")
    assert (status, "Traceback" in err) == (1, False)
    assert f"{os.strerror(number)}: '{stopped.folder}" in err.splitlines()[-1]
    assert stopped.read().steps >= 21
    assert same_weights(train(resume=True), train(out="unbroken"))


def test_a_run_is_never_overwritten(train, tmp_path):
    first = train()
    before = contents(tmp_path)
    with pytest.raises(InputError, match="already holds"):
        train("seed=1")
    with pytest.raises(InputError, match="seed was 0 and is now 1"):
        train("seed=1", resume=True)
    with pytest.raises(InputError, match="already holds"):
        ppcnet.evaluate(tmp_path / "run", out=tmp_path / "run")
    with claimed(tmp_path / "run", "train"), pytest.raises(InputError, match="another command"):
        train(resume=True)
    assert same_weights(first, train(resume=True))
    assert before == contents(tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        "train search seed=1",
        "train search seed=1 --resume",
        "demo",
        "evaluate {run}",
        "fit search {run}",
        "recover search-fixed --subjects 1 --trials 100",
        "sweep search seed=0,1",
        "study ablation",
    ],
)
def test_no_command_touches_an_unfinished_run(stopped, cli, command):
    before = contents(stopped.folder)
    assert cli(*command.format(run=stopped.folder).split(), "--out", stopped.folder)[0] == 2
    assert contents(stopped.folder) == before
