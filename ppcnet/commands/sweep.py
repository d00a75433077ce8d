"""``ppcnet sweep``."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ppcnet.analysis.data.writing import write_table
from ppcnet.commands.train import require_resumable, train_into
from ppcnet.errors import InputError
from ppcnet.experiment.honouring import read_for
from ppcnet.experiment.reading import Source, parse_overrides
from ppcnet.experiment.schema import Experiment
from ppcnet.runtime import formats, limits
from ppcnet.runtime.fingerprint import fingerprint
from ppcnet.runtime.folders import claimed
from ppcnet.runtime.jobs import Outcome, Workers
from ppcnet.trainers.runs import Run

Grid = Iterable[str] | Mapping[str, Sequence[Any]]


def sweep(
    config: Source,
    grid: Grid,
    *,
    out: str | PathLike[str],
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Train at every combination of some settings. Run it again to finish what is left.

    Args:
        grid: The values of each key, as ``["seed=0,1"]`` or ``{"seed": [0, 1]}``.
        out: Gets a run folder for each combination, and ``sweep.csv``.

    Returns:
        A row for each run: its settings, its scores, and in ``error`` why it failed, if it did.

    Examples:
        >>> grid = {"seed": [0, 1], "train.steps": 20, "evaluate.trials": 500}
        >>> grid["evaluate.figures"] = False
        >>> ppcnet.sweep("search", grid, out="runs/seeds", jobs=1)["run"].tolist()
        ['seed=0', 'seed=1']
    """
    axes = _axes(grid)
    size = math.prod(map(len, axes.values()))
    limits.require_at_most(limits.JOBS, size, "runs in a sweep")
    if not size:
        raise InputError("a key of the sweep has no values")
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    varied = [key for key, values in axes.items() if len(values) > 1]
    settings = {_name(point, varied): point for point in points}
    if len(settings) < len(points):
        raise InputError("a key of the sweep has the same value twice")
    folder, workers = Path(out), Workers(jobs, scheduler, progress)
    runs = {name: read_for("train", config, point) for name, point in settings.items()}
    with claimed(folder, "sweep"):
        _require_own(folder / "sweep.csv", set(runs))
        outcome = train_all(runs, folder, workers)
        table = pd.DataFrame(
            {"run": name}
            | {key: point[key] for key in varied}
            | {k: v for k, v in outcome.results.get(name, {}).items() if isinstance(v, float)}
            for name, point in settings.items()
        )
        table["error"] = [str(outcome.failures.get(name, "")) for name in settings]
        write_table(folder / "sweep.csv", table)
    table.attrs["scores"] = list(
        dict.fromkeys(s for e in runs.values() for s in e.task.response.scores)
    )
    return table


def train_all(
    runs: Mapping[str, Experiment], folder: Path, workers: Workers
) -> Outcome[dict[str, Any]]:
    """The metrics of each run in ``folder / name``. Finished runs are only read."""
    folder, left = folder.resolve(), {}
    for name, experiment in runs.items():
        if experiment.train.processes > 1:
            raise InputError("a job is one process; train.processes is for ppcnet train")
        experiment.task.require_suitable(experiment.initial_network())
        run = Run(folder / name)
        task_code = fingerprint(type(experiment.task))
        require_resumable(experiment, task_code, run)
        if not run.metrics.exists():
            left[name] = partial(_train, run, experiment, task_code, folder)
    failures = workers.run(left).failures if left else {}
    files = {name: Run(folder / name).metrics for name in runs if name not in failures}
    if missing := [str(path) for path in files.values() if not path.exists()]:
        raise InputError(f"a worker wrote {missing[0]}, but it is not here: --out must be shared")
    metrics = {name: formats.read_json(path, formats.METRICS) for name, path in files.items()}
    return Outcome(metrics, failures)


def _require_own(table: Path, runs: set[str]) -> None:
    """The table is written anew only if none of its rows would be lost."""
    if table.exists():
        with table.open(encoding="utf-8", errors="replace", newline="") as file:
            listed = {row.get("run") for row in csv.DictReader(file)}
        if not (listed and listed <= runs):
            lost = next((f" ({run} is not in the grid)" for run in listed - runs if run), "")
            raise InputError(f"{table} is not of this sweep{lost}; choose another --out")


def _train(run: Run, experiment: Experiment, task_code: str, folder: Path) -> None:
    train_into(run, experiment, task_code, resume=True, progress=False, shares_gpus_in=folder)


def _axes(grid: Grid) -> dict[str, list[Any]]:
    if not isinstance(grid, Mapping):
        texts = [grid] if isinstance(grid, str) else list(grid)
        keys = [text.partition("=")[0] for text in texts]
        if twice := next((key for key in keys if keys.count(key) > 1), None):
            raise InputError(f"{twice} is given twice; list its values once, as {twice}=a,b")
        grid = parse_overrides([re.sub("=(.+)", r"=[\1]", text, count=1) for text in texts])
    return {
        key: [values] if isinstance(values, str | int | float) else list(values)
        for key, values in grid.items()
    }


def _name(point: dict[str, Any], keys: list[str]) -> str:
    words = (f"{key}=" + re.sub(r"[^\w.+-]+", "_", str(point[key])).strip("_") for key in keys)
    return "_".join(words) or "run"
