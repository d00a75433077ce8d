"""``ppcnet fit``."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path

import pandas as pd

from ppcnet.analysis.data.sources import URLS, Data
from ppcnet.analysis.figures import estimate_fits, rule_fits
from ppcnet.analysis.fitting.estimates import EstimateFamily
from ppcnet.analysis.fitting.family import Family
from ppcnet.analysis.fitting.jobs import Job, require_known_names
from ppcnet.analysis.fitting.results import OUTPUTS, Fits, Plates
from ppcnet.analysis.fitting.rules import RuleFamily
from ppcnet.analysis.fitting.subjects import gather
from ppcnet.commands.simulate import simulate
from ppcnet.errors import InputError
from ppcnet.experiment.reading import Overrides, Source, read_config
from ppcnet.experiment.schema import Experiment
from ppcnet.files import fresh_output
from ppcnet.parallel import run_all
from ppcnet.tasks import DecisionTask

NETWORK_TRIALS = 2000


def family_of(experiment: Experiment) -> tuple[Family, Plates]:
    task, options = experiment.task, experiment.fit
    if isinstance(task, DecisionTask):
        return RuleFamily(task, options), partial(rule_fits.plates, task)
    return EstimateFamily(task, options), estimate_fits.plates


def fit(
    config: Source,
    data: Data | Sequence[Data],
    overrides: Overrides = (),
    *,
    models: str | Sequence[str] = (),
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> Fits:
    """Fit observers to trials, each subject on its own, and compare them.

    Args:
        data: A data frame, a file, ``"luu2018"``, ``"shen2016"``, or a run folder, whose network
            then responds to fresh trials; or several of these.
        overrides: Such as ``fixed.sigma_motor=3`` or ``fit.bootstrap=200``.
        models: The observers to fit. The first is the one that the others are compared with.
        out: A folder for ``fits.csv``, the report and its figures.
        jobs: How many processes to use. The default is one for each core.
    """
    experiment = read_config(config, overrides)
    family, plates = family_of(experiment)
    names = family.models(models)
    sources = [data] if isinstance(data, str | PathLike | pd.DataFrame) else data
    if not sources:
        raise InputError("name the data to fit: a file, luu2018 or shen2016")
    work = [
        Job(experiment, family, subject, name)
        for subject in gather(family, map(_as_table, sources))
        for name in names
    ]
    require_known_names(experiment, work)
    with fresh_output(out, OUTPUTS) as folder:
        brief = len(work) * (1 + experiment.fit.bootstrap / 20) <= family.brief_fits
        done = run_all([job.run for job in work], jobs or (1 if brief else None), progress)
        fits = Fits(experiment, done, plates)
        if folder:
            fits.write(folder)
    return fits


def _as_table(data: Data) -> Data:
    if isinstance(data, pd.DataFrame) or data in URLS or not Path(data).is_dir():
        return data
    return pd.DataFrame(simulate(data, trials=NETWORK_TRIALS)).assign(subject=str(data))
