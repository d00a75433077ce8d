"""Predictions of the Luu & Stocker observers, with no simulation."""

import numpy as np
from numpy.typing import ArrayLike

from ppcnet.analysis.models.predictions import Predictions
from ppcnet.errors import InputError
from ppcnet.experiment.honouring import read_for
from ppcnet.experiment.reading import Overrides, Source, parse_overrides
from ppcnet.observers.reports import Design
from ppcnet.tasks import SelfConsistent


def predict(
    config: Source,
    overrides: Overrides = (),
    *,
    stimuli: ArrayLike,
    observer: str = "self-consistent",
) -> Predictions:
    """Psychometric functions, densities of reports, biases and shares of inconsistent trials.

    >>> table = predict("self-consistent", ["task.sigma_motor=3.6"], stimuli=[0, 6]).table
    >>> table["p_cw"].round(2).tolist()[:2]
    [0.5, 0.95]
    """
    changes = parse_overrides(overrides)
    task = read_for("predict", config, changes).task
    if not isinstance(task, SelfConsistent):
        raise InputError(f"predict is for the self-consistent task; simulate {task.kind} instead")
    if len(task.boundary_shifts) > 1:
        raise InputError("predict takes one of task.boundary_shifts at a time")
    if changes.get("task.stimuli") is not None and set(task.stimuli or ()) != set(
        np.ravel(stimuli)
    ):
        raise InputError("predict uses its stimuli argument, and task.stimuli differs from that")
    design = Design(task.category_given, task.sigma_boundary > 0)
    return Predictions(
        task.observer(observer), stimuli, design, task.boundary_shifts[0], task.lapse
    )
