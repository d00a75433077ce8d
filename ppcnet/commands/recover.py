"""``ppcnet recover``."""

from os import PathLike

import pandas as pd

from ppcnet.analysis.inference.recovery import OUTPUTS, Recovery
from ppcnet.analysis.models import FAMILIES
from ppcnet.commands.fit import Fitter, Models, model_names
from ppcnet.commands.responders import subject_values
from ppcnet.commands.simulate import fresh_trials
from ppcnet.errors import InputError
from ppcnet.experiment.honouring import read_for
from ppcnet.experiment.reading import Overrides, Source
from ppcnet.runtime import limits
from ppcnet.runtime.folders import fresh_output
from ppcnet.runtime.jobs import Workers, report_failures
from ppcnet.runtime.seeds import stream


def recover(
    config: Source,
    overrides: Overrides = (),
    *,
    subjects: int = 5,
    trials: int = 1000,
    models: Models = (),
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Recovery:
    """Simulate subjects from each model, fit every model to each, and count who wins.

    The config is the design. Its ``task.noise`` gives the subjects' noise; without it, each gain
    stands for measurements of the same Fisher information.

    Examples:
        >>> rules = ["optimal", "max_x"]
        >>> found = ppcnet.recover("search-fixed", subjects=1, trials=100, models=rules, jobs=1)
        >>> found.confusion.shape
        (2, 2)
    """
    experiment = read_for("recover", config, overrides)
    workers = Workers(jobs, scheduler, progress)
    names, family = model_names(experiment, models), FAMILIES[experiment.task.subject_models]
    if min(subjects, trials) < 1 or len(names) < 2:
        raise InputError("recovery needs at least one subject, one trial and two models")
    limits.require_at_most(limits.JOBS, subjects * len(names) ** 2, "fits", "lower --subjects")
    simulated = {name: family(experiment.task, name, experiment.fit) for name in names}
    values = dict(zip(names, subject_values(experiment, list(simulated.values())), strict=True))

    def trials_of(name: str, seed: int, n: int) -> pd.DataFrame:
        model, rng = simulated[name], stream(seed, "simulate")
        return pd.concat(fresh_trials(model, model.typical() | values[name], n, rng))

    cells = subjects * len(names) * trials * trials_of(names[0], 0, 1).shape[1]
    limits.require_at_most(limits.TABLE_CELLS, cells, "simulated cells", "lower --trials")
    made_by = {f"{name} {i + 1}": name for name in names for i in range(subjects)}
    tables = [
        trials_of(name, seed, trials).assign(subject=subject)
        for seed, (subject, name) in enumerate(made_by.items(), experiment.seed * len(made_by))
    ]
    fitting = Fitter(experiment, pd.concat(tables, ignore_index=True), names, combined=False)
    with fresh_output(out, "recover", OUTPUTS, fitting.covers) as folder:
        fits, failures = fitting.run(workers, folder)
        report_failures(failures, "no matrix was made")
        table = fits.table.assign(simulated=fits.table["subject"].map(made_by))
        recovery = Recovery(experiment, table)
        if folder:
            recovery.write(folder)
    return recovery
