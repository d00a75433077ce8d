"""Sweeps and studies, here and on a Dask cluster."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pandas as pd
import pytest
import torch

import ppcnet
from ppcnet import InputError
from ppcnet.analysis.inference.jobs import Job
from ppcnet.errors import PpcnetError
from ppcnet.experiment.reading import parse_overrides
from ppcnet.studies import STUDIES
from ppcnet.studies.running import Study
from tests.conftest import LIGHT, wait_for


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two workers, on loopback."""
    file, processes = tmp_path / "scheduler.json", []
    common = [
        "--scheduler-file",
        file,
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]

    def start(*arguments):
        line = [sys.executable, "-m", "dask", *arguments, *common]
        options = {"cwd": tmp_path, "stderr": subprocess.DEVNULL, "start_new_session": True}
        processes.append(subprocess.Popen(line, **options))

    try:
        start("scheduler", "--port", "0")
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        for _ in range(2):
            start("worker", "--nthreads", "1")
        yield json.loads(file.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # a nanny and its worker
            process.wait()


def test_a_failed_run_is_reported_and_finished_ones_are_not_run_again(cli, tmp_path):
    grid = [
        *LIGHT,
        "network.kind=quad",
        "train.learning_rate=0.003,1e6",
        "task.set_sizes=[2],[2,4]",
    ]
    status, out, err = cli("sweep", "search", *grid, "--out", tmp_path, "--jobs", 1)
    assert (status, "2 of the jobs failed" in err, "sweep.csv" in out) == (1, True, True)
    table = pd.read_csv(tmp_path / "sweep.csv")
    assert (
        table["information_loss"].notna().tolist()
        == table["error"].isna().tolist()
        == [True, True, False, False]
    )
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*0.003*/**/*")}
    ppcnet.sweep("search", grid, out=tmp_path, jobs=1, progress=False)
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.glob("*0.003*/**/*")}
    with pytest.raises(InputError, match="seed was 0 and is now 1"):
        ppcnet.sweep("search", [*grid, "seed=1"], out=tmp_path)
    with pytest.raises(InputError, match="not of this sweep"):
        ppcnet.sweep("search", ["seed=0,1"], out=tmp_path)


@pytest.mark.evidence
def test_a_cluster_saves_on_sigterm_survives_a_killed_worker_and_equals_local_jobs(
    cluster, tmp_path
):
    address, workers = cluster
    grid = [*LIGHT[1:], "train.steps=600", "train.checkpoint_every=10000", "seed=0,1"]
    checkpoints = [tmp_path / f"dask/seed={seed}/checkpoints/last.ckpt" for seed in (0, 1)]

    def steps():
        return [torch.load(file, weights_only=True)["global_step"] for file in checkpoints]

    line = [sys.executable, "-m", "ppcnet", "sweep", "search", *grid, "--scheduler", address]
    with subprocess.Popen([*line, "--out", tmp_path / "dask"], stderr=subprocess.DEVNULL) as sweep:
        wait_for(lambda: all(file.exists() for file in checkpoints))
        sweep.terminate()
    assert sweep.returncode == 143
    assert 0 < min(steps()) < 600
    assert len(list(tmp_path.glob("dask/*/metrics.json"))) < 2
    with ThreadPoolExecutor() as pool:
        remote = pool.submit(
            ppcnet.sweep, "search", grid, out=tmp_path / "dask", scheduler=address, progress=False
        )
        time.sleep(0.5)
        assert len(list(tmp_path.glob("dask/*/metrics.json"))) < 2
        os.killpg(workers[0].pid, signal.SIGKILL)
        table = remote.result(timeout=120)
    local = ppcnet.sweep("search", grid, out=tmp_path / "local", jobs=2, progress=False)
    assert table["error"].tolist() == ["", ""]
    pd.testing.assert_frame_equal(table, local, check_exact=True)
    trials = ppcnet.simulate("search-fixed", trials=200)
    there, here = (
        ppcnet.fit(
            "search-fixed", trials, ["fit.folds=2"], models="max_x", progress=False, **where
        ).table
        for where in ({"scheduler": address}, {"jobs": 1})
    )
    pd.testing.assert_frame_equal(there, here)


def test_a_failed_fit_loses_no_other_and_none_is_made_twice(tmp_path, monkeypatch):
    data = [
        ppcnet.simulate("search-fixed", [f"seed={i}"], trials=100).assign(subject=i) for i in (1, 2)
    ]
    made, original = [], Job._fit

    def flaky(job):
        made.append(job.subject.name)
        if made == ["1", "2"]:
            raise MemoryError("too big")
        return original(job)

    monkeypatch.setattr(Job, "_fit", flaky)
    with pytest.raises(PpcnetError, match="2, optimal: MemoryError: too big"):
        ppcnet.fit("search-fixed", data, models="optimal", out=tmp_path, jobs=1, progress=False)
    assert pd.read_csv(tmp_path / "fits.csv")["subject"].tolist() == [1]
    ppcnet.fit("search-fixed", data, models="optimal", out=tmp_path, jobs=1, progress=False)
    assert pd.read_csv(tmp_path / "fits.csv")["subject"].tolist() == [1, 2]
    assert made == ["1", "2", "2"]


@pytest.mark.parametrize("name", STUDIES)
def test_every_study_runs(name, tmp_path, monkeypatch, request):
    """With far fewer steps and subjects than even the quick form."""
    if name in ("self-consistency", "circuit", "luu2018", "ma2015"):
        request.getfixturevalue("human_data")
    train, fit = Study.train, Study.fit

    def briefly(study, runs):
        fewer = {"evaluate.trials": 1000} | ({} if name == "which-rule" else {"train.steps": 8})
        return train(
            study, {key: (config, {**changes, **fewer}) for key, (config, changes) in runs.items()}
        )

    def few(study, config, data, overrides=(), models=(), combined=True):
        less = {
            "luu2018": ["fit.where.subject=2,5,7,8"],
            "circuit": ["fit.check_design=false", "fit.exclude=eq-5-noise 0 0,eq-5-noise 0 12"],
            "ma2015": ["fit.where.subject=1", "fit.starts=1", "fit.error=2"],
            "which-rule": ["fit.precision=equal", "fit.starts=1", "fit.error=2"],
        }
        changes = parse_overrides(overrides) | parse_overrides(less.get(name, ()))
        return fit(study, config, data, changes, models, combined)

    monkeypatch.setattr(Study, "train", briefly)
    monkeypatch.setattr(Study, "fit", few)
    study = ppcnet.study(name, out=tmp_path, quick=True, jobs=1, progress=False)
    assert (tmp_path / "report.html").read_text().count("<img") == len(study.figures) > 0
    assert {path.stem for path in tmp_path.glob("*.csv")} == set(study.tables)
    assert not re.search(r"\bnan\b", repr(study))
    with pytest.raises(InputError, match="holds the study"):
        ppcnet.study(name, out=tmp_path)
