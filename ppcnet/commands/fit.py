"""``ppcnet fit``."""

from collections.abc import Sequence
from contextlib import nullcontext
from os import PathLike
from pathlib import Path

import pandas as pd

from ppcnet.analysis.data.sources import Data
from ppcnet.analysis.figures import estimate_fits
from ppcnet.analysis.fitting.estimates import EstimateFamily
from ppcnet.analysis.fitting.jobs import Job, require_known_names
from ppcnet.analysis.fitting.results import OUTPUTS, Fits
from ppcnet.analysis.fitting.subjects import gather
from ppcnet.errors import InputError
from ppcnet.experiment.reading import Overrides, Source, read_config
from ppcnet.files import claimed, refuse_to_overwrite
from ppcnet.parallel import run_all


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
        data: A data frame, a file, ``"luu2018"`` or ``"shen2016"``; or several of these.
        overrides: Such as ``fixed.sigma_motor=3`` or ``fit.bootstrap=200``.
        models: The observers to fit. The first is the one that the others are compared with.
        out: A folder for ``fits.csv``, the report and its figures.
        jobs: How many processes to use. The default is one for each core.
    """
    experiment = read_config(config, overrides)
    family, plates = EstimateFamily(experiment.task, experiment.fit), estimate_fits.plates
    names = family.models(list(dict.fromkeys([models] if isinstance(models, str) else models)))
    sources = [data] if isinstance(data, str | PathLike | pd.DataFrame) else data
    if not sources:
        raise InputError("name the data to fit: a file, luu2018 or shen2016")
    work = [
        Job(experiment, family, subject, name)
        for subject in gather(family, sources)
        for name in names
    ]
    require_known_names(experiment, work)
    with nullcontext() if out is None else claimed(Path(out)):
        if out is not None:
            refuse_to_overwrite(Path(out), OUTPUTS)
        brief = len(work) * (1 + experiment.fit.bootstrap / 20) <= family.brief_fits
        done = run_all([job.run for job in work], jobs or (1 if brief else None), progress)
        fits = Fits(experiment, done, plates)
        if out is not None:
            fits.write(Path(out))
    return fits
