"""``ppcnet fit``."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, cast

import pandas as pd
from torch import Tensor, nn

from ppcnet.analysis.data.sources import URLS, Data
from ppcnet.analysis.data.subjects import gather
from ppcnet.analysis.data.writing import write_table
from ppcnet.analysis.inference.fixing import require_known_names, rule_of
from ppcnet.analysis.inference.jobs import Job
from ppcnet.analysis.inference.results import OUTPUTS, Fits
from ppcnet.analysis.inference.table import Record, fits_table
from ppcnet.analysis.models import FAMILIES, table_of
from ppcnet.commands.simulate import simulate
from ppcnet.errors import InputError, Interrupted
from ppcnet.experiment.honouring import OF_THEIR_TABLES, read_for
from ppcnet.experiment.reading import Overrides, Source, parse_overrides
from ppcnet.experiment.schema import Experiment
from ppcnet.networks.calling import title
from ppcnet.observers.own_rules import name_of
from ppcnet.runtime.folders import fresh_output
from ppcnet.runtime.jobs import Failure, Workers, report_failures
from ppcnet.spec import unknown
from ppcnet.trainers.runs import is_run

Subjects = Data | nn.Module
Model = str | Callable[..., Tensor]
"""A name, or a function that ``ppcnet.rule`` has made a rule."""
Models = Model | Sequence[Model]

NETWORK_TRIALS = 2000
FINISHED = "finished"
BRIEF = 2000
"""Trials, over all the fits with a gradient, that are done before other processes would start."""


def fit(
    config: Source,
    data: Subjects | Sequence[Subjects],
    overrides: Overrides = (),
    *,
    models: Models = (),
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Fits:
    """Fit observers to trials, each subject on its own, and compare them.

    Args:
        data: A data frame, a file, ``"luu2018"``, ``"shen2016"``, or a run folder or a module,
            which then responds to fresh trials; or several of these.
        overrides: Such as ``fixed.sigma_motor=3`` or ``fit.bootstrap=200``.
        models: The observers to fit. The first is the one that the others are compared with.
        out: A folder for ``fits.csv``, the report and its figures.
        jobs: How many processes to use. The default is one for each core.
        scheduler: The address of a Dask scheduler, to use in their place.

    Examples:
        >>> trials = ppcnet.simulate("search-fixed", ["subject.sigma=5"], trials=300)
        >>> fits = ppcnet.fit("search-fixed", trials, models=["optimal"], out="runs/fit")
        >>> fits.table[["model", "n_trials", "n_parameters"]]
             model  n_trials  n_parameters
        0  optimal       300             3
    """
    changes, workers = parse_overrides(overrides), Workers(jobs, scheduler, progress)
    fitting = Fitter(read_for("fit", config, changes), data, models)
    if "task.set_sizes" in changes:
        _require_set_sizes(fitting)
    with fresh_output(out, "fit", OUTPUTS, fitting.covers) as folder:
        try:
            fits, failures = fitting.run(workers, folder)
        except (Interrupted, KeyboardInterrupt):
            if folder and (records := fitting.finished_subjects(folder)):
                write_table(folder / "fits.csv", fits_table(records))
            raise
        if folder and fits.fits:
            fits.write(folder)
        kept = f"the other subjects are in {out}" if out and fits.fits else "nothing was written"
        report_failures(failures, kept)
    return fits


class Fitter:
    """Every fit that was asked for, checked and ready to run.

    Args:
        combined: Also fit all subjects as one, for a task whose paper does so.
    """

    def __init__(
        self,
        experiment: Experiment,
        data: Subjects | Sequence[Subjects],
        models: Models,
        combined: bool = True,
    ) -> None:
        self.experiment, self.family = experiment, FAMILIES[experiment.task.subject_models]
        names = model_names(experiment, models)
        sources = [data] if isinstance(data, str | PathLike | pd.DataFrame | nn.Module) else data
        are_networks = all(isinstance(own, nn.Module) or is_run(own) for own in sources)
        table = table_of(experiment.without(*OF_THEIR_TABLES) if are_networks else experiment)
        if not sources:
            raise InputError("name the data to fit: a file, luu2018 or shen2016")
        among_rivals = len(set(map(rule_of, names))) > 1
        self.jobs = {
            f"{subject.title}, {name}": Job(experiment, subject, name, among_rivals)
            for subject in gather(table, _as_tables(sources, experiment))
            if combined or not subject.pooled
            for name in names
        }
        fixings = [job.fixing for job in self.jobs.values()]
        require_known_names(experiment.fixed, fixings, experiment.fit.separate)
        possible = sorted({key for job in self.jobs.values() for key in job.prior_keys}, key=len)
        for key in experiment.fit.priors.keys() - set(possible):
            raise InputError(f"fit.priors: {unknown('free parameter', key, possible)}")

    def covers(self, folder: Path) -> bool:
        """Whether a folder holds no other fits than these."""
        kept = {path.name for path in folder.glob(f"{FINISHED}/*.json")}
        return kept <= {file for job in self.jobs.values() for file in job.files}

    def finished_subjects(self, folder: Path) -> list[Record]:
        kept = [(job.subject.title, job.kept(folder / FINISHED)) for job in self.jobs.values()]
        waiting = {title for title, record in kept if record is None}
        return [record for title, record in kept if record and title not in waiting]

    def run(self, workers: Workers, folder: Path | None) -> tuple[Fits, dict[str, Failure]]:
        """The subjects whose fits all finished, and why any others failed.

        Args:
            folder: Each fit is kept below it as it finishes, and is then not made again.
        """
        store = folder.resolve() / FINISHED if folder else None
        options = self.experiment.fit
        left = [len(job.subject.used) for job in self.jobs.values() if job.kept(store) is None]
        effort = 1 + options.bootstrap / 20 + options.folds + 5 * options.posterior
        is_small = effort * sum(left) <= BRIEF and not self.family.is_simulated
        brief = is_small or effort * len(left) <= 1
        if brief and workers.scheduler is None:
            workers = replace(workers, jobs=workers.jobs or 1)
        folds = [f", fold {fold + 1}" for fold in range(options.folds)]
        calls: dict[str, Callable[[], Any]] = {
            name: partial(job.run, store) for name, job in self.jobs.items()
        }
        for (name, job), (i, fold) in product(self.jobs.items(), enumerate(folds)):
            calls[name + fold] = partial(job.validate, i, store)
        outcome = workers.run(calls)
        broken = {
            job.subject.title
            for name, job in self.jobs.items()
            if any(name + fold in outcome.failures for fold in ["", *folds])
        }
        done = {
            name: outcome.results[name]
            for name, job in self.jobs.items()
            if job.subject.title not in broken
        }
        for name, fit in done.items() if folds else ():
            fit.row["cv_log_likelihood"] = sum(outcome.results[name + fold] for fold in folds)
        return Fits(self.experiment, list(done.values())), outcome.failures


def model_names(experiment: Experiment, models: Models) -> list[str]:
    """The models that were asked for, each once; or the usual ones if none was."""
    task, one = experiment.task, isinstance(models, str) or callable(models)
    names = list(map(name_of, [models] if one else cast(Sequence[object], models)))
    return list(dict.fromkeys(FAMILIES[task.subject_models].named(task, experiment.fit, names)))


def _require_set_sizes(fitting: Fitter) -> None:
    """A fit takes its set sizes from the table, so it can only agree with those it is given."""
    found = {
        size for job in fitting.jobs.values() for size in job.subject.trials["set_size"].unique()
    }
    if others := found - set(fitting.experiment.flat()["task.set_sizes"]):
        raise InputError(
            f"the table has a set size of {min(others)}, and task.set_sizes does not; leave that "
            "out, or select trials with fit.where.set_size"
        )


def _as_tables(sources: Sequence[Subjects], experiment: Experiment) -> Iterator[Data]:
    """A network responds to fresh trials: a run's to its own task, and a module to this one."""
    for place, data in enumerate(sources, 1):
        if isinstance(data, nn.Module):
            name = f"{title(data)} {place}" if len(sources) > 1 else title(data)
            table = simulate(data, config=experiment, trials=NETWORK_TRIALS)
            yield pd.DataFrame(table).assign(subject=name)
        elif is_run(data) and data not in URLS:
            yield pd.DataFrame(simulate(data, trials=NETWORK_TRIALS)).assign(subject=str(data))
        else:
            yield data
