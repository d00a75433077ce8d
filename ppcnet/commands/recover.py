"""``ppcnet recover``."""

from collections.abc import Sequence
from os import PathLike

import pandas as pd

from ppcnet.analysis.inference.recovery import OUTPUTS, Recovery
from ppcnet.analysis.models.rules import RuleFamily
from ppcnet.commands.fit import Fitter, family_of
from ppcnet.commands.simulate import simulate
from ppcnet.errors import InputError
from ppcnet.experiment.honouring import read_for
from ppcnet.experiment.reading import Overrides, Source
from ppcnet.experiment.schema import Experiment
from ppcnet.noise import MeasurementNoise
from ppcnet.runtime import limits
from ppcnet.runtime.folders import fresh_output
from ppcnet.runtime.jobs import Workers, report_failures


def recover(
    config: Source,
    overrides: Overrides = (),
    *,
    subjects: int = 5,
    trials: int = 1000,
    models: str | Sequence[str] = (),
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Recovery:
    """Simulate subjects from each model, fit every model to each, and count who wins.

    The config is the design. Its ``task.noise`` gives the subjects' noise; without it, each gain
    stands for measurements of the same Fisher information.
    """
    experiment = read_for("recover", config, overrides)
    workers = Workers(jobs, scheduler, progress)
    family, _ = family_of(experiment)
    if not isinstance(family, RuleFamily):
        raise InputError("recover takes a decision task, such as search")
    names = family.models(models)
    if subjects < 1 or len(names) < 2:
        raise InputError("recovery needs at least one subject and two models")
    limits.require_at_most(limits.JOBS, subjects * len(names) ** 2, "fits", "lower --subjects")
    cells = subjects * len(names) * trials * (5 + 3 * max(family.task.set_sizes))
    limits.require_at_most(limits.TABLE_CELLS, cells, "simulated cells", "lower --trials")
    made_by = {f"{name} {i + 1}": name for name in names for i in range(subjects)}
    tables = [
        _simulated(experiment, family, name, seed, trials).assign(subject=subject)
        for seed, (subject, name) in enumerate(made_by.items(), experiment.seed * len(made_by))
    ]
    fitting = Fitter(experiment, pd.concat(tables, ignore_index=True), names)
    with fresh_output(out, "recover", OUTPUTS, fitting.covers) as folder:
        fits, failures = fitting.run(workers, folder)
        report_failures(failures, "no matrix was made")
        table = fits.table.assign(simulated=fits.table["subject"].map(made_by))
        recovery = Recovery(experiment, table)
        if folder:
            recovery.write(folder)
    return recovery


def _simulated(
    experiment: Experiment, family: RuleFamily, name: str, seed: int, n: int
) -> pd.DataFrame:
    task, model = family.task, family.model(name)
    sigmas = tuple((gain * task.population.information_per_gain) ** -0.5 for gain in task.gains)
    noise = task.noise or MeasurementNoise(sigmas=sigmas)
    # Unless the design says otherwise, the least reliable level gets a gamma of shape 2.
    tau = (noise.tau or max(noise.sigmas) ** -2 / 2) if model.variable_precision else 0.0
    changes = {"seed": seed, "fixed": None, "task.noise": noise.model_dump() | {"tau": tau}}
    return pd.DataFrame(simulate(experiment, changes, trials=n, observer=model.rule))
