"""``ppcnet simulate``."""

from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from torch import Tensor, nn

from ppcnet.analysis.data import displays
from ppcnet.analysis.data.cells import RANKED_WORDS
from ppcnet.analysis.data.designs import as_shown
from ppcnet.analysis.data.sources import Data
from ppcnet.analysis.data.writing import write_new_csv
from ppcnet.analysis.inference.fixing import Fixing, require_known_names, rule_of
from ppcnet.analysis.models import FAMILIES, table_of
from ppcnet.analysis.models.base import SubjectModel, as_frame
from ppcnet.commands.stored import open_network
from ppcnet.errors import InputError
from ppcnet.experiment.honouring import read_for
from ppcnet.experiment.reading import Overrides, Source
from ppcnet.experiment.schema import Experiment
from ppcnet.observers.own_rules import name_of
from ppcnet.parameters import Values
from ppcnet.responses.base import Columns
from ppcnet.runtime import limits
from ppcnet.runtime.seeds import stream
from ppcnet.tasks.base import Use
from ppcnet.tasks.display import DisplayTask
from ppcnet.tasks.trials import Displays
from ppcnet.trainers.runs import is_run


def simulate(
    source: Source | nn.Module,
    overrides: Overrides = (),
    *,
    config: Source | None = None,
    trials: int | None = None,
    stimuli: Data | None = None,
    observer: str | Callable[..., Tensor] | None = None,
    out: str | PathLike[str] | None = None,
) -> pd.DataFrame | Path:
    """Trials with their responses, a row for each.

    Args:
        source: A config, a run folder, or any module from counts to the task's output.
        config: For a module, the config of its task, or a run folder that has it.
        trials: How many fresh trials to draw.
        stimuli: In place of ``trials``, a table whose displays are shown again. The config's
            ``fit.columns`` and ``fit.where`` apply to it.
        observer: Who responds. The default is a run's ``network``, or a config's first observer.
        out: A new CSV file. It is written a chunk at a time, and its path is returned in place
            of a data frame.
    """
    if (trials is None) == (stimuli is None):
        raise InputError("give either --trials or --stimuli")
    if trials is not None and trials < 1:
        raise InputError(f"trials must be at least 1, not {trials}")
    limits.require_at_most(limits.SIMULATED_TRIALS, trials or 0, "trials")
    use: Use = "simulate" if stimuli is None else "simulate --stimuli"
    if isinstance(source, nn.Module) or is_run(source) or config is not None:
        experiment, network, _ = open_network(
            cast(Any, source), config, overrides, use, observer in (None, "network")
        )
        responder: str | nn.Module = network if observer in (None, "network") else name_of(observer)
    elif observer == "network":
        raise InputError("a config has no trained network; give a run folder")
    else:
        experiment = read_for(use, source, overrides)
        _require_nothing_fixed(experiment)
        responder = name_of(observer) if observer else experiment.task.observer_names[0]
    family, rng = FAMILIES[experiment.task.subject_models], stream(experiment.seed, "simulate")
    if stimuli is None:
        model = family(experiment.task, responder)
        frames = fresh_trials(model, subject_values(experiment, [model])[0], int(trials or 0), rng)
    else:
        frames = _shown_again(experiment, responder, stimuli, rng)
    if out is None:
        first, advice = next(frames), "give out= to write them to a file"
        cells = (trials or 0) * first.size / first["trial"].iloc[-1]
        limits.require_at_most(limits.CELLS_IN_MEMORY, cells, "cells for a data frame", advice)
        return pd.concat([first, *frames], ignore_index=True)
    if Path(out).suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"simulate writes CSV; name the file {Path(out).with_suffix('.csv')}")
    write_new_csv(Path(out), frames)
    return Path(out)


def _require_nothing_fixed(experiment: Experiment) -> None:
    """Even in a file, a fixed value looks like one that the simulated subject would have."""
    for key, value in experiment.fixed.items():
        if value is not None and getattr(experiment.task, key, None) != value:
            raise InputError(
                f"simulate does not use fixed.{key}; a simulated subject's values are under "
                "subject, and fixed=null leaves out those that are meant for fitting"
            )


def subject_values(experiment: Experiment, models: list[SubjectModel]) -> list[Values]:
    """What the config's ``subject`` says of each model."""
    among_rivals = len({rule_of(model.name) for model in models}) > 1
    fixings = [
        Fixing(experiment.subject, list(model.parameters.values()), model.name, among_rivals)
        for model in models
    ]
    require_known_names(experiment.subject, fixings)
    return [fixing.values for fixing in fixings]


def fresh_trials(
    model: SubjectModel, values: Values, trials: int, rng: Generator
) -> Iterator[pd.DataFrame]:
    def draw(n: int, rng: Generator) -> Columns:
        return model.sample(values, model.task.draw_displays(n, rng), rng)

    return _frames(model.name, model.task.in_chunks(draw, trials, rng))


def _frames(subject: str, drawn: Iterator[Columns]) -> Iterator[pd.DataFrame]:
    done = 0
    for columns in drawn:
        frame = as_frame(columns)
        # A trial in time has a row for each step.
        trial = frame.pop("trial").to_numpy() if "trial" in frame else np.arange(1, len(frame) + 1)
        frame.insert(0, "trial", done + trial)
        frame.insert(0, "subject", subject)
        done += trial[-1]
        yield frame


def _shown_again(
    experiment: Experiment, responder: str | nn.Module, data: Data, rng: Generator
) -> Iterator[pd.DataFrame]:
    family = FAMILIES[experiment.task.subject_models]
    table = table_of(experiment).read_displays(data)
    task: Any = as_shown(cast(DisplayTask, experiment.task), table)
    model, shown = family(task, responder, trials=table), displays.as_displays(task, table)
    names = list(model.parameters.values())
    given = Fixing(experiment.subject, names, model.name).values
    if not any(p.kind == "sigma" and p.name in given for p in names):
        model, shown = (
            family(task, responder),
            shown._replace(level=_levels(task, table, shown, rng)),
        )
    (values,) = subject_values(experiment, [model])
    drawn = (
        model.sample(values, Displays(*(part[rows] for part in shown)), rng)
        for rows in torch.arange(len(table)).split(list(task.chunks(len(table))))
    )
    return (displays.without_unknown(task, table, frame) for frame in _frames(model.name, drawn))


def _levels(task: DisplayTask, table: pd.DataFrame, shown: Displays, rng: Generator) -> Tensor:
    """The table's levels of reliability become the task's, from the least to the most."""
    names, own = displays.levels(table)[0], sorted(set(task.reliabilities))
    if names == [displays.ANY_LEVEL]:
        return task.draw_levels(shown.mask, rng)
    if task.gain_distribution != "levels" and not task.noise:
        raise InputError(
            "the table has levels of reliability, so set task.gain_distribution=levels"
        )
    are_words = pd.to_numeric(pd.Series(names), errors="coerce").isna().any()
    if len(names) > 1 and are_words and not set(names) <= set(RANKED_WORDS):
        raise InputError(f"the order of {', '.join(names)} is unknown; give reliability as numbers")
    if len(names) != len(own):
        raise InputError(
            f"the table has {len(names)} levels of reliability and the task {len(own)}; select "
            "one subject with fit.where.subject, or give as many task.gains"
        )
    return torch.tensor([task.reliabilities.index(value) for value in own])[shown.level]
