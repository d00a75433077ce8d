"""``ppcnet stand-in``: a network for each fitted person."""

from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from ppcnet.analysis.data.writing import write_table
from ppcnet.analysis.inference.fit_folder import fitted, is_fit
from ppcnet.analysis.inference.fixing import rule_of
from ppcnet.analysis.inference.jobs import Job
from ppcnet.analysis.inference.table import load_fits
from ppcnet.analysis.models.stand_ins import STAND_INS
from ppcnet.commands.sweep import train_all
from ppcnet.errors import InputError
from ppcnet.experiment.honouring import read_for
from ppcnet.experiment.reading import Overrides, parse_overrides, read_config
from ppcnet.parameters import Values
from ppcnet.runtime.folders import claimed, read_label, refuse_to_overwrite
from ppcnet.runtime.jobs import Workers, report_failures
from ppcnet.runtime.seeds import stream
from ppcnet.trainers.runs import Run

OUTPUTS = ("networks.csv", "predictions.csv")
OF_THE_NETWORK = ("seed", "network", "train", "evaluate", "task.population", "task.bins")
REPLICATES = 3
"""Simulations of each likelihood, whose scatter gives its standard error."""


def stand_in(
    fit: str | PathLike[str],
    overrides: Overrides = (),
    *,
    out: str | PathLike[str],
    model: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Train a network at each fitted person's noise, and find its likelihood of their responses.

    Args:
        fit: The folder of a fit that includes the task's optimal or self-consistent observer.
        overrides: Changes to the network, its training and the neurons.
        model: Which such model to take the noise from, if the fit has several.
        out: Gets ``networks.csv``, ``predictions.csv`` and the runs. Repeat the call to go on.

    Returns:
        A row for each person, with the log likelihood of the network and of every fitted model.

    Examples:
        >>> brief = {"train.steps": 50, "evaluate.trials": 1000}
        >>> people = ppcnet.stand_in("runs/fit", brief, out="runs/people", progress=False)
        >>> people[["network", "optimal"]].shape  # two log likelihoods for one person
        (1, 2)
    """
    if not is_fit(fit):
        raise InputError(f"{fit} is not the folder of a finished fit")
    changes, folder, source = parse_overrides(overrides), Path(out), Path(fit)
    for key in changes:
        if not f"{key}.".startswith(tuple(f"{part}." for part in OF_THE_NETWORK)):
            raise InputError(f"{key} comes from the fit; change only {', '.join(OF_THE_NETWORK)}")
    experiment, fits = read_config(source / "config.yaml"), load_fits(source)
    teacher = experiment.task.observer_names[0]
    model = model or next((name for name in fits["model"] if rule_of(name) == teacher), teacher)
    if rule_of(model) != teacher:
        raise InputError(f"a network stands in for the {teacher} observer, not for {model}")
    people, family = fitted(source, experiment, model), STAND_INS[experiment.task.subject_models]
    usual = {"evaluate.figures": False, "evaluate.trials": 20_000}
    runs = {
        _run_name(i, j): read_for(
            "train",
            read_config(experiment, usual | family.changes(part, own)).with_length_open(),
            changes,
        )
        for i, (job, values, _) in enumerate(people)
        for j, (part, own) in enumerate(job.likelihood.at(values))
    }
    workers = Workers(jobs, scheduler, progress)
    was_begun = read_label(folder).get("finished") is False
    with claimed(folder, "stand-in"):
        refuse_to_overwrite(folder, () if was_begun else OUTPUTS)
        trained = train_all(runs, folder / "runs", workers)
        report_failures(trained.failures, "the others are kept; repeat the command to try again")
        scored = workers.run(
            {
                job.subject.title: partial(_score, job, values, folder.resolve() / "runs", i)
                for i, (job, values, _) in enumerate(people)
            }
        )
        report_failures(scored.failures, "the networks are kept")
        rows, by_trial = [], []
        for i, (job, _, row) in enumerate(people):
            subject, (each, se) = job.subject, scored.results[job.subject.title]
            who = {"subject": subject.name} | (
                {"experiments": subject.group} if subject.group else {}
            )
            own = fits[(fits[list(who)] == pd.Series(who)).all(axis=1)]
            rows.append(
                who
                | {"network": each.sum(), "network_se": se}
                | dict(zip(own["model"], own["log_likelihood"], strict=True))
                | {"information_loss": trained.results[_run_name(i, 0)].get("information_loss")}
                | {"run": f"runs/{_run_name(i, 0)}", "n_trials": row["n_trials"]}
            )
            trial = subject.trials.index.get_indexer(each.index) + 1
            by_trial.append(
                pd.DataFrame(who | {"trial": trial, "model": "network", "log_likelihood": each})
            )
        table = pd.DataFrame(rows)
        write_table(folder / "predictions.csv", pd.concat(by_trial))
        write_table(folder / "networks.csv", table)
    return table


def _run_name(person: int, part: int) -> str:
    """A person has several networks only if ``fit.separate`` divides their trials."""
    return f"{person + 1}" if not part else f"{person + 1}-{part + 1}"


def _score(job: Job, values: Values, runs: Path, person: int) -> tuple[pd.Series, float]:
    """The log likelihood of each trial, and the standard error of their sum."""
    family, parts = STAND_INS[job.task.subject_models], []
    for j, (part, own) in enumerate(job.likelihood.at(values)):
        config, network, _, _ = Run(runs / _run_name(person, j)).read()
        task = read_config(config).task
        rng = stream(config["seed"], "stand-in", person, j)
        p = [family.probabilities(part, own, task, network, rng) for _ in range(REPLICATES)]
        parts.append(pd.DataFrame(torch.stack(p, 1).numpy(), part.trials.index))
    p = pd.concat(parts).sort_index()
    # The log of a noisy mean is too low by half its relative variance.
    variance = p.var(axis=1) / REPLICATES / p.mean(axis=1) ** 2
    return np.log(p.mean(axis=1)) + variance / 2, float(variance.sum() ** 0.5)
