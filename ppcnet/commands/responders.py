"""Who responds in ``simulate`` and ``predict``, with which parameters, and to which displays."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import pandas as pd
import torch
from numpy.random import Generator
from torch import Tensor, nn

from ppcnet.analysis.data import displays
from ppcnet.analysis.data.cells import RANKED_WORDS
from ppcnet.analysis.data.designs import as_shown
from ppcnet.analysis.data.sources import Data
from ppcnet.analysis.inference.fixing import Fixing, require_known_names, rule_of
from ppcnet.analysis.models import FAMILIES, table_of
from ppcnet.analysis.models.base import SubjectModel
from ppcnet.commands.stored import open_network
from ppcnet.errors import InputError
from ppcnet.experiment.honouring import read_for
from ppcnet.experiment.reading import Overrides, Source
from ppcnet.experiment.schema import Experiment
from ppcnet.observers.own_rules import name_of
from ppcnet.parameters import Values
from ppcnet.tasks.base import Use
from ppcnet.tasks.display import DisplayTask
from ppcnet.tasks.trials import Displays
from ppcnet.trainers.runs import is_run

Observer = str | Callable[..., Tensor] | None


def responder(
    source: Source | nn.Module,
    config: Source | None,
    overrides: Overrides,
    observer: Observer,
    use: Use,
) -> tuple[Experiment, str | nn.Module]:
    """The config, and a network or the name of an observer."""
    if isinstance(source, nn.Module) or is_run(source) or config is not None:
        responds = observer in (None, "network")
        experiment, network, _ = open_network(cast(Any, source), config, overrides, use, responds)
        return experiment, network if responds else name_of(observer)
    if observer == "network":
        raise InputError("a config has no trained network; give a run folder")
    experiment = read_for(use, source, overrides)
    if use != "predict":
        _require_nothing_fixed(experiment)
    return experiment, name_of(observer) if observer else experiment.task.observer_names[0]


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


class Replay(NamedTuple):
    """A subject, ready to be shown the displays of a table.

    Attributes:
        displays: Gives those of some rows. Levels that the table lacks are drawn anew each time.
    """

    model: SubjectModel
    values: Values
    table: pd.DataFrame
    displays: Callable[[Tensor], Displays]


def replay(experiment: Experiment, who: str | nn.Module, data: Data, rng: Generator) -> Replay:
    family = FAMILIES[experiment.task.subject_models]
    table = table_of(experiment).read_displays(data)
    task: Any = as_shown(cast(DisplayTask, experiment.task), table)
    model, shown = family(task, who, trials=table), displays.as_displays(task, table)
    names = list(model.parameters.values())
    given = Fixing(experiment.subject, names, model.name).values
    drawn = False
    if not any(p.kind == "sigma" and p.name in given for p in names):
        model, drawn = (
            family(task, who, whole=table),
            displays.levels(table)[0] == [displays.ANY_LEVEL],
        )
        shown = shown if drawn else shown._replace(level=_levels(task, table, shown))

    def of_rows(rows: Tensor) -> Displays:
        own = Displays(*(part[rows] for part in shown))
        return own._replace(level=task.draw_levels(own.mask, rng)) if drawn else own

    return Replay(model, subject_values(experiment, [model])[0], table, of_rows)


def _levels(task: DisplayTask, table: pd.DataFrame, shown: Displays) -> Tensor:
    """The table's levels of reliability become the task's, from the least to the most."""
    names, own = displays.levels(table)[0], sorted(set(task.reliabilities))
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
