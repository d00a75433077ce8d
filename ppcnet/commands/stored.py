"""A trained network, put to its own task or to a variation of it."""

from os import PathLike
from typing import NamedTuple

import torch

from ppcnet.errors import InputError
from ppcnet.experiment.honouring import read_for
from ppcnet.experiment.reading import Overrides, read_config
from ppcnet.experiment.schema import Experiment
from ppcnet.networks import Network
from ppcnet.tasks.base import Use
from ppcnet.trainers.runs import Run

MUST_MATCH = (
    "task.kind",
    "task.question",
    "task.period",
    "task.population.kind",
    "task.population.neurons",
)
WIRING_MUST_MATCH = {"bins": "task.bins", "reach": "task.alpha + task.beta"}


class Stored(NamedTuple):
    experiment: Experiment
    network: Network
    steps: int


def open_run(run: str | PathLike[str], overrides: Overrides, use: Use) -> Stored:
    """The config comes from the checkpoint, so it is the one that the network was trained on."""
    config, network, steps, _ = Run(run).read()
    experiment = read_for(use, config, overrides, spikes=True)
    trained, asked = read_config(config).flat(), experiment.flat()
    for key, value in trained.items():
        settled = key in MUST_MATCH or key.startswith(("network.", "train."))
        if settled and asked.get(key) != value:
            raise InputError(f"{key} cannot change after training: this run has {value}")
    with torch.random.fork_rng(devices=[]):
        wanted = experiment.task.network(experiment.network).wiring
    for key, name in WIRING_MUST_MATCH.items():
        if wanted.get(key) != network.wiring.get(key):
            raise InputError(f"{name} cannot change after training: it sets the posterior's grid")
    return Stored(experiment, network, steps)
