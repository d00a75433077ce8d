"""What a fit's folder holds beside ``fits.csv``: predictions, posteriors and the parsed trials."""

import re
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

from ppcnet.analysis.data.cells import column_name
from ppcnet.analysis.data.trials import Subject
from ppcnet.analysis.inference.jobs import Fit, Job
from ppcnet.analysis.inference.table import load_fits
from ppcnet.errors import InputError
from ppcnet.experiment.schema import Experiment
from ppcnet.parameters import Values
from ppcnet.runtime.files import write_atomically
from ppcnet.runtime.folders import read_label
from ppcnet.spec import unknown

TRIALS = "trials.parquet"
POSTERIORS = "posteriors"


def predictions(fit: Fit) -> pd.DataFrame:
    """The user's own rows, each with the probability or density of the response that was made."""
    subject = fit.subject
    assert subject.own is not None
    ours = {
        "log_likelihood": fit.by_trial,
        "probability": np.exp(fit.by_trial),
        "left_out": subject.trials["left_out"],
    }
    own = subject.own[[name for name in subject.own if name and column_name(name) != "subject"]]
    own = own.rename(columns={name: f"{name} (yours)" for name in ("model", *ours)})
    return (
        pd.DataFrame({"subject": subject.name, "model": fit.model}, own.index)
        .join(own)
        .assign(**ours)
    )


def posterior_file(row: int, fit: Fit) -> str:
    """Within the folder; empty if there are no draws. The number is its row in ``fits.csv``."""
    name = re.sub(r"[^A-Za-z0-9]+", "-", f"{row} {fit.subject.name:.40} {fit.model:.40}")
    return "" if fit.draws is None else f"{POSTERIORS}/{name}.nc"


def write_posterior(path: Path, fit: Fit) -> None:
    """As NetCDF in the layout of ArviZ, with one chain."""
    import h5netcdf  # which is slow to import

    assert fit.draws is not None
    buffer = BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        group = file.create_group("posterior")
        group.dimensions = {"chain": 1, "draw": len(fit.draws)}
        for name, size in (("chain", 1), ("draw", len(fit.draws))):
            group.create_variable(name, (name,), data=np.arange(size))
        for name, values in fit.draws.items():
            group.create_variable(
                name.replace("/", "-"), ("chain", "draw"), data=values.to_numpy()[None]
            )
        for key in ("subject", "model", "effective_draws", "pareto_k"):
            group.attrs[key] = fit.row[key]
    write_atomically(path, buffer.getvalue())


def write_trials(folder: Path, subjects: list[Subject]) -> None:
    people = [s.trials.assign(group=s.group) for s in subjects if not s.pooled]
    write_atomically(folder / TRIALS, pd.concat(people).to_parquet())


def is_fit(source: object) -> bool:
    """Whether a command's argument names the folder of a fit."""
    if not isinstance(source, str | Path) or not (Path(source) / "fits.csv").is_file():
        return False
    return read_label(Path(source)).get("command", "fit") == "fit"


def fitted(
    folder: Path, experiment: Experiment, model: str | None
) -> list[tuple[Job, Values, pd.Series]]:
    """Each person under one model, by default the first, with their values and their row."""
    if not (folder / TRIALS).is_file():
        raise InputError(f"{folder} has no {TRIALS}, as fits of version 0.1.0 have none; fit again")
    table, trials = load_fits(folder), pd.read_parquet(folder / TRIALS)
    models = list(table["model"].unique())
    if (model := model or models[0]) not in models:
        raise InputError(f"{folder}: {unknown('model', model, models)}")
    table = table.assign(group=table.get("experiments", "")).set_index(
        ["subject", "group", "model"]
    )
    found = []
    for (name, group), rows in trials.groupby(["subject", "group"], sort=False):
        if (name, group, model) not in table.index:
            raise InputError(f"{folder / 'fits.csv'} has no row for subject {name} and {model}")
        job, row = Job(experiment, Subject(name, group, rows), model), table.loc[name, group, model]
        found.append((job, {p.name: float(row[p.name]) for p in job.parameters}, row))
    return found
