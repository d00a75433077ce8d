"""A trained network, put to its own task or to a variation of it."""

from os import PathLike
from typing import Any, NamedTuple

import torch
from torch import nn

from ppcnet.errors import InputError
from ppcnet.experiment.honouring import read_for
from ppcnet.experiment.reading import Overrides, Source, parse_overrides, read_config
from ppcnet.experiment.schema import Experiment, flatten
from ppcnet.networks import Architecture, Network
from ppcnet.networks.calling import on_cpu
from ppcnet.tasks.base import Use
from ppcnet.trainers.runs import Run, is_run

MUST_MATCH = (
    "task.kind",
    "task.question",
    "task.period",
    "task.population.kind",
    "task.population.neurons",
)
WIRING_MUST_MATCH = {
    "bins": "task.bins cannot change after training: it sets the posterior's grid",
    "reach": "task.alpha + task.beta cannot change after training: it sets the posterior's grid",
    "widths": "task.alpha cannot change after training: the circuit has learned what its cues mean",
    "cues": "task.probes cannot change to or from 0 after training",
}


class Stored(NamedTuple):
    experiment: Experiment
    network: nn.Module
    steps: int | None


def open_network(
    source: str | PathLike[str] | nn.Module,
    config: Source | None,
    overrides: Overrides,
    use: Use,
    responds: bool = True,
) -> Stored:
    """That of a run, with the config from its checkpoint; or a module, with a config or a run's."""
    steps, of_run = None, True
    if not isinstance(source, nn.Module):
        if config is not None:
            raise InputError("a run has its own config; change it with overrides")
        config, network, steps, _ = Run(source).read()
    elif config is None:
        raise InputError('say which task the module is for, as in config="search"')
    else:
        network, of_run = on_cpu(source), is_run(config)
        config = Run(str(config)).trained_config() if of_run else config
    experiment = read_for(use, config, overrides, spikes=responds)
    trained, asked = read_config(config), experiment.flat()
    given = dict(flatten(parse_overrides(overrides)))
    for key, value in trained.flat().items():
        # A network's defaults follow the neurons, and those may change.
        trains = key.startswith(("network.", "train.")) and key in given
        settled = (of_run and key in MUST_MATCH) or trains
        if settled and asked.get(key) != value:
            raise InputError(f"{key} cannot change after training: it is {value}")
    wiring = (
        network.wiring if isinstance(network, Network) else _wiring(trained) if of_run else None
    )
    wanted = _wiring(experiment)
    for key, message in WIRING_MUST_MATCH.items():
        if wiring and wanted and wanted.get(key) != wiring.get(key):
            raise InputError(message)
    experiment.task.require_suitable(network)
    if not isinstance(network, Network) and isinstance(source, nn.Module):
        experiment = with_own_network(experiment, ())
    return Stored(experiment, network, steps)


def with_own_network(experiment: Experiment, overrides: Overrides) -> Experiment:
    """The config's ``network`` then describes nothing, and must not seem to."""
    for key, value in flatten(parse_overrides(overrides)):
        if key.partition(".")[0] == "network" and value != "own":
            raise InputError(f"{key} is for ppcnet's networks, and you gave your own")
    return experiment.model_copy(update={"network": Architecture(kind="own")})


def _wiring(experiment: Experiment) -> dict[str, Any] | None:
    """What one of our networks would need for the task."""
    with torch.random.fork_rng(devices=[]):
        network = experiment.task.network(Architecture())
    return network.wiring if isinstance(network, Network) else None
