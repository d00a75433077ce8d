"""A command refuses a setting that it would otherwise ignore.

A config file describes a whole experiment, and each command reads its own part. An override is
meant for the command that it is given to, so that command must use it.
"""

from ppcnet.errors import InputError
from ppcnet.experiment.reading import Overrides, Source, parse_overrides, read_config
from ppcnet.experiment.schema import Experiment, Fitting, flatten
from ppcnet.tasks.base import Use

OF_TABLES = ("columns", "ignore", "where", "exclude", "sheets", "check_design")
"""The keys under ``fit`` that say how to read a table of displays."""
OF_THEIR_TABLES = ("columns", "responses", "ignore", "sheets")
"""Those that describe a user's own files, and so not a table that ppcnet has made."""
NOT_OF_TABLES = tuple(f"fit.{key}" for key in Fitting.model_fields if key not in OF_TABLES)
OF_NETWORKS = ("task.population", "task.feedback")
"""Keys that matter whenever a network responds."""
UNUSED: dict[Use, tuple[str, ...]] = {
    "train": ("fit", "fixed", "subject"),
    "evaluate": ("fit", "fixed", "subject"),
    "simulate": ("network", "train", "evaluate", "fit", "fixed"),
    "simulate --stimuli": ("network", "train", "evaluate", "fixed", *NOT_OF_TABLES),
    "predict": ("network", "train", "evaluate", "fixed", *NOT_OF_TABLES),
    "fit": ("network", "train", "evaluate", "subject"),
    "likelihood": (
        "network",
        "train",
        "evaluate",
        "subject",
        "fit.starts",
        "fit.bootstrap",
        "fit.posterior",
        "fit.draws",
        "fit.priors",
        "fit.folds",
        "fit.error",
    ),
    "recover": ("network", "train", "evaluate"),
}


def read_for(use: Use, source: Source, overrides: Overrides, spikes: bool = False) -> Experiment:
    """As ``read_config``, for one command.

    Args:
        spikes: A network responds, so the neurons matter whatever the task says.
    """
    changes = parse_overrides(overrides)
    experiment = read_config(source, changes)
    unused = [*UNUSED[use], *experiment.task.unused_by("fit" if use == "likelihood" else use)]
    if not (experiment.fit.posterior or experiment.fit.bootstrap):
        unused.append("fit.draws")
    train = experiment.train
    if train.targets == "labels":
        unused.append("task.stray_spikes")
    for key, value in flatten(changes):
        if key == "train.snapshots" and max(train.snapshots or [0]) > train.steps:
            raise InputError(f"train.snapshots has a step past the last, {train.steps}")
        is_usual = key.startswith("fit.") and _has_its_default(experiment.fit, key.split(".")[1])
        needed = key == "task.population.kind" or (spikes and key.startswith(OF_NETWORKS))
        if value is None or is_usual or needed:
            continue
        if any(f"{key}.".startswith(f"{part}.") for part in unused):
            raise InputError(f"{use} does not use {key}{_advice(use, key)}")
    for name, value in experiment.subject.items():
        replaced = [f"task.{name}", f"task.noise.{name}"]
        replaced += ["task.noise.sigmas", "task.gains"] if name == "sigma" else []
        for key in changes.keys() & replaced:
            if value is not None and "subject" not in unused:
                raise InputError(f"subject.{name} takes the place of {key}; give only one of them")
    return experiment


def _has_its_default(fit: Fitting, key: str) -> bool:
    return bool(getattr(fit, key) == getattr(Fitting(), key))


def _advice(use: Use, key: str) -> str:
    if use == "fit" and key.startswith("task."):
        return "; noise, lapses and priors are fitted, unless fixed.NAME holds them"
    if key == "fit.draws" and use == "fit":
        return " without fit.posterior=true"
    if key.startswith("fixed."):
        return "; fixed is for fitting, and a simulated subject's values are under subject"
    return " here; leave it out"
