"""``ppcnet simulate``."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from torch import nn

from ppcnet.analysis.data import displays
from ppcnet.analysis.data.sources import Data
from ppcnet.analysis.data.writing import write_new_csv
from ppcnet.analysis.inference.fit_folder import fitted, is_fit
from ppcnet.analysis.models import FAMILIES
from ppcnet.analysis.models.base import SubjectModel, as_frame
from ppcnet.commands.responders import Observer, Replay, replay, responder, subject_values
from ppcnet.errors import InputError
from ppcnet.experiment.reading import Overrides, Source, parse_overrides, read_config
from ppcnet.observers.own_rules import name_of
from ppcnet.parameters import Values
from ppcnet.responses.base import Columns
from ppcnet.runtime import limits
from ppcnet.runtime.seeds import stream


def simulate(
    source: Source | nn.Module,
    overrides: Overrides = (),
    *,
    config: Source | None = None,
    trials: int | None = None,
    stimuli: Data | None = None,
    observer: Observer = None,
    out: str | PathLike[str] | None = None,
) -> pd.DataFrame | Path:
    """Trials with their responses, a row for each.

    Args:
        source: A config, a run folder, or any module from counts to the task's output. Or the
            folder of a fit, whose subjects then answer their own trials again.
        config: For a module, the config of its task, or a run folder that has it.
        trials: How many fresh trials to draw.
        stimuli: In place of ``trials``, a table whose displays are shown again. The config's
            ``fit.columns`` and ``fit.where`` apply to it.
        observer: Who responds. The default is a run's ``network``, or a config's first observer.
        out: A new CSV file. It is written a chunk at a time, and its path is returned in place
            of a data frame.

    Examples:
        >>> trials = ppcnet.simulate("search", ["task.set_sizes=2"], observer="max_d", trials=100)
        >>> trials[["stimulus_1", "stimulus_2", "target_present", "response"]].shape
        (100, 4)
    """
    if is_fit(source):
        if not (trials is None and stimuli is None and config is None):
            raise InputError("the subjects of a fit answer their own trials; give no others")
        frames = _as_fitted(Path(str(source)), overrides, observer)
    elif (trials is None) == (stimuli is None):
        raise InputError("give either --trials or --stimuli")
    elif stimuli is not None:
        experiment, who = responder(source, config, overrides, observer, "simulate --stimuli")
        rng = stream(experiment.seed, "simulate")
        frames = _shown_again(replay(experiment, who, stimuli, rng), rng)
    else:
        assert trials is not None
        if trials < 1:
            raise InputError(f"trials must be at least 1, not {trials}")
        limits.require_at_most(limits.SIMULATED_TRIALS, trials, "trials")
        experiment, who = responder(source, config, overrides, observer, "simulate")
        model = FAMILIES[experiment.task.subject_models](experiment.task, who)
        (values,) = subject_values(experiment, [model])
        frames = fresh_trials(model, values, trials, stream(experiment.seed, "simulate"))
    if out is None:
        first, advice = next(frames), "give out= to write them to a file"
        cells = trials * first.size / first["trial"].iloc[-1] if trials else 0
        limits.require_at_most(limits.CELLS_IN_MEMORY, cells, "cells for a data frame", advice)
        return pd.concat([first, *frames], ignore_index=True)
    if Path(out).suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"simulate writes CSV; name the file {Path(out).with_suffix('.csv')}")
    write_new_csv(Path(out), frames)
    return Path(out)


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
        done += int(trial[-1])
        yield frame


def _shown_again(shown: Replay, rng: Generator) -> Iterator[pd.DataFrame]:
    """Each row keeps its subject, and what that person responded."""
    model, values, table, displays_of = shown
    kept = table.filter(regex="^(subject$|human_)")
    chunks = torch.arange(len(table)).split(list(model.task.chunks(len(table))))
    drawn = (model.sample(values, displays_of(rows), rng) for rows in chunks)
    for rows, frame in zip(chunks, _frames(model.name, drawn), strict=True):
        own = kept.iloc[rows.numpy()].reset_index(drop=True)
        yield displays.without_unknown(model.task, table, frame).assign(**own)


def _as_fitted(folder: Path, overrides: Overrides, observer: Observer) -> Iterator[pd.DataFrame]:
    """Each fitted person's own trials, answered by their model."""
    changes = parse_overrides(overrides)
    for key in changes.keys() - {"seed"}:
        raise InputError(f"the subjects of a fit are simulated as they were fitted, without {key}")
    experiment = read_config(folder / "config.yaml")
    seed, tables = read_config(experiment, changes).seed, []
    for i, (job, values, _) in enumerate(
        fitted(folder, experiment, observer and name_of(observer))
    ):
        table = job.simulate(values, int(stream(seed, "subject", i).integers(2**63)))
        tables.append(table.assign(experiment=job.subject.group) if job.subject.group else table)
    return iter([pd.concat(tables, ignore_index=True)])
