"""Predictions of the Luu & Stocker observers, with no simulation."""

import numpy as np
from numpy.typing import ArrayLike

from ppcnet.analysis.models import FAMILIES
from ppcnet.analysis.models.predictions import Predictions
from ppcnet.commands.simulate import subject_values
from ppcnet.errors import InputError
from ppcnet.experiment.honouring import read_for
from ppcnet.experiment.reading import Overrides, Source, parse_overrides


def predict(
    config: Source,
    overrides: Overrides = (),
    *,
    stimuli: ArrayLike,
    observer: str | None = None,
) -> Predictions:
    """Psychometric functions, densities of reports, biases and shares of inconsistent trials.

    >>> table = predict("self-consistent", ["task.sigma_motor=3.6"], stimuli=[0, 6]).table
    >>> table["p_cw"].round(2).tolist()[:2]
    [0.5, 0.95]
    """
    changes = parse_overrides(overrides)
    experiment = read_for("predict", config, changes)
    model = FAMILIES[experiment.task.subject_models](
        experiment.task, observer or experiment.task.observer_names[0]
    )
    predicted: Predictions = model.predict(subject_values(experiment, [model])[0], stimuli)
    stated = experiment.flat()["task.stimuli"]
    if changes.get("task.stimuli") is not None and set(stated) != set(np.ravel(stimuli)):
        raise InputError("predict uses its stimuli argument, and task.stimuli differs from that")
    return predicted
