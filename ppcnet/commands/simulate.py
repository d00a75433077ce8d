"""``ppcnet simulate``."""

from collections.abc import Iterator
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator

from ppcnet.analysis.data import displays
from ppcnet.analysis.data.cells import RANKED_WORDS
from ppcnet.analysis.data.design_checks import design_fault
from ppcnet.analysis.data.designs import as_shown
from ppcnet.analysis.data.sources import Data, read_selected
from ppcnet.analysis.data.writing import write_new_csv
from ppcnet.commands.stored import open_run
from ppcnet.errors import InputError
from ppcnet.experiment.honouring import read_for
from ppcnet.experiment.reading import Overrides, Source
from ppcnet.experiment.schema import Experiment
from ppcnet.networks import Network
from ppcnet.runtime import limits
from ppcnet.runtime.seeds import stream
from ppcnet.tasks import DecisionTask
from ppcnet.tasks.base import Columns, Use
from ppcnet.trainers.runs import is_run

DECIMALS = 6


def simulate(
    source: Source,
    overrides: Overrides = (),
    *,
    trials: int | None = None,
    stimuli: Data | None = None,
    observer: str | None = None,
    out: str | PathLike[str] | None = None,
) -> pd.DataFrame | Path:
    """Trials with their responses, a row for each.

    Args:
        source: A config, or a run folder.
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
    if is_run(source):
        experiment, network, _ = open_run(str(source), overrides, use)
        responder: str | Network = network if observer in (None, "network") else str(observer)
    elif observer == "network":
        raise InputError("a config has no trained network; give a run folder")
    else:
        experiment = read_for(use, source, overrides)
        _require_nothing_fixed(experiment)
        responder = observer or experiment.task.observer_names[0]
    task, rng = experiment.task, stream(experiment.seed, "simulate")
    drawn: Iterator[Columns]
    if stimuli is None:
        drawn = task.in_chunks(partial(task.simulate, responder), int(trials or 0), rng)
    else:
        drawn = _shown_again(experiment, responder, stimuli, rng)
    frames = _frames(responder if isinstance(responder, str) else "network", drawn)
    if out is None:
        first, advice = next(frames), "give out= to write them to a file"
        cells = (trials or 0) * first.shape[1]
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
                f"simulate does not use fixed.{key}; a simulated subject's values are under task, "
                "and fixed=null leaves out those that are meant for fitting"
            )


def _frames(subject: str, drawn: Iterator[Columns]) -> Iterator[pd.DataFrame]:
    done = 0
    for columns in drawn:
        frame = pd.DataFrame({name: c.numpy().round(DECIMALS) for name, c in columns.items()})
        frame.insert(0, "trial", np.arange(done + 1, done + len(frame) + 1))
        frame.insert(0, "subject", subject)
        done += len(frame)
        yield frame


def _shown_again(
    experiment: Experiment, responder: str | Network, data: Data, rng: Generator
) -> Iterator[Columns]:
    """The table's levels of reliability become the task's, from the least to the most."""
    task = experiment.task
    if not isinstance(task, DecisionTask):
        raise InputError("this task takes its stimuli from task.stimuli, not from a table")
    tables = read_selected(
        [data], displays.COLUMNS, displays.optional_columns(task), experiment.fit
    )
    table = pd.concat(
        [displays.parse(task, displays.complete(task, cells)) for cells in tables],
        ignore_index=True,
    )
    stimuli, mask = displays.stimuli_and_mask(task, table)
    task = as_shown(task, table)
    if experiment.fit.check_design and (fault := design_fault(task, table)):
        raise InputError(fault)
    (names, level), own = displays.levels(table), sorted(set(task.reliabilities))
    if names == [displays.ANY_LEVEL]:
        reliability = task.draw_reliability(mask, rng)
    elif (
        len(names) > 1
        and not set(names) <= set(RANKED_WORDS)
        and pd.to_numeric(pd.Series(names), errors="coerce").isna().any()
    ):
        raise InputError(f"the order of {', '.join(names)} is unknown; give reliability as numbers")
    elif len(names) == len(own):
        reliability = torch.tensor(own, dtype=torch.float64)[level] * mask
    else:
        raise InputError(
            f"the table has {len(names)} levels of reliability and the task {len(own)}; select "
            "one subject with fit.where.subject, or give as many task.gains"
        )
    answer = torch.tensor(table.get("answer", 0 * table["set_size"]).to_numpy(int))
    for rows in torch.arange(len(table)).split(list(task.chunks(len(table)))):
        shown = task.show(stimuli[rows], answer[rows], reliability[rows], rng)
        columns = task.respond(responder, shown, rng)
        yield {k: v for k, v in columns.items() if k != task.answer[0] or "answer" in table}
