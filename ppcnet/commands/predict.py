"""What an observer or a network is expected to respond to given stimuli."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from torch import nn

from ppcnet.analysis.data.sources import Data
from ppcnet.analysis.inference.fit_folder import is_fit
from ppcnet.analysis.models import FAMILIES
from ppcnet.commands.responders import Observer, replay, responder, subject_values
from ppcnet.errors import InputError
from ppcnet.experiment.honouring import OF_THEIR_TABLES
from ppcnet.experiment.reading import Overrides, Source, parse_overrides
from ppcnet.runtime.seeds import stream
from ppcnet.tasks.display import DisplayTask


def predict(
    config: Source | nn.Module,
    overrides: Overrides = (),
    *,
    stimuli: ArrayLike | Data,
    observer: Observer = None,
) -> Any:
    """Predictions in ``table``; for the self-consistent task also ``density`` and ``reports``.

    Args:
        config: A config, or a run folder.
        stimuli: Degrees. For a task of displays, ``(displays, items)`` with a last axis of 2 where
            there are two views, or a table as ``fit`` reads it. For sequences, a row for each.

    Examples:
        >>> motor = ["task.sigma_motor=3.6"]
        >>> table = ppcnet.predict("self-consistent", motor, stimuli=[0, 6]).table
        >>> table["p_cw"].round(2).tolist()[:2]
        [0.5, 0.95]
        >>> displays = [[0, 40], [60, 40]]
        >>> ppcnet.predict("search", ["subject.sigma=3"], stimuli=displays).table.round(1)
           p_0  p_1
        0  0.0  1.0
        1  1.0  0.0
    """
    if is_fit(config):
        raise InputError(
            f"{config} is the folder of a fit; give its config.yaml, and one "
            "subject's values from fits.csv as subject.NAME"
        )
    changes = parse_overrides(overrides)
    experiment, who = responder(config, None, changes, observer, "predict")
    task, rng = experiment.task, stream(experiment.seed, "predict")
    if isinstance(task, DisplayTask):
        if not isinstance(stimuli, str | PathLike | pd.DataFrame):
            for key in changes:
                if key.startswith("fit.") and key != "fit.check_design":
                    raise InputError(f"{key} is for a table, and these stimuli are an array")
            stimuli = _as_table(task, stimuli)
            experiment = experiment.without(*OF_THEIR_TABLES, "where", "exclude")
        model, values, _, displays = replay(experiment, who, stimuli, rng)
        return model.predict(values, displays, rng)
    stated = experiment.flat().get("task.stimuli")
    if changes.get("task.stimuli") is not None and set(stated or ()) != set(np.ravel(stimuli)):  # type: ignore[arg-type]
        raise InputError("predict uses its stimuli argument, and task.stimuli differs from that")
    model = FAMILIES[task.subject_models](task, who)
    return model.predict(subject_values(experiment, [model])[0], stimuli, rng)


def _as_table(task: DisplayTask, stimuli: ArrayLike) -> pd.DataFrame:
    array, views = np.asarray(stimuli, dtype=float), task.display_names
    if array.ndim != 1 + len(views) or array.shape[2:] not in ((), (2,)):
        expected = "(displays, items)" if len(views) == 1 else "(displays, items, 2)"
        raise InputError(f"stimuli have shape {array.shape}; expected {expected}")
    array = array.reshape(*array.shape[:2], -1)
    columns = {
        f"{name}_{i + 1}": array[:, i, v]
        for v, name in enumerate(views)
        for i in range(array.shape[1])
    }
    return pd.DataFrame({"set_size": np.isfinite(array[..., 0]).sum(1), **columns})
