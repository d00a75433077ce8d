"""A run folder: its config and its checkpoint. Opening one executes nothing from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

import torch
from torch import nn

from ppcnet.configs import BUILT_IN
from ppcnet.errors import InputError
from ppcnet.experiment.reading import read_config
from ppcnet.experiment.schema import Experiment
from ppcnet.networks import NETWORKS, Architecture, Network
from ppcnet.networks.calling import OwnNetwork, built
from ppcnet.runtime import formats
from ppcnet.runtime.fingerprint import is_built_in
from ppcnet.runtime.folders import read_label
from ppcnet.runtime.seeds import stream
from ppcnet.tasks.base import TASKS
from ppcnet.trainers import own_modules


class Checkpoint(NamedTuple):
    config: dict[str, Any]
    network: nn.Module
    steps: int
    task_code: str | None
    """The fingerprint of the task's code. Checkpoints of version 0.1.0 have none."""


def is_run(source: object) -> bool:
    """Whether a command's argument names a run, and not a config or a table."""
    if not isinstance(source, str | PathLike) or source in BUILT_IN:
        return False
    return Path(source).is_dir() or Path(source).suffix == ".ckpt"


class Run:
    """Given the file of a snapshot in place of a folder, that is the checkpoint that is read."""

    def __init__(self, path: str | PathLike[str]) -> None:
        if not isinstance(path, str | PathLike):
            raise InputError(f"a run is the path of its folder, not a {type(path).__name__}")
        path = Path(path)
        snapshot = path.suffix == ".ckpt" and not path.is_dir()
        self.folder = path.absolute().parents[1] if snapshot else path
        self.config = self.folder / "config.yaml"
        self.metrics = self.folder / "metrics.json"
        self.checkpoint = path if snapshot else self.folder / "checkpoints" / "last.ckpt"

    def snapshot(self, step: int) -> Path:
        return self.folder / "checkpoints" / f"step-{step}.ckpt"

    def read(self, own: nn.Module | None = None) -> Checkpoint:
        """The checkpoint. The weights of a user's module go into ``own``, if that is given."""
        with self._opened() as stored:
            config, steps = dict(stored["config"]), int(stored["global_step"])
            return Checkpoint(config, _restore(stored, own).eval(), steps, stored.get("task_code"))

    def trained_config(self) -> dict[str, Any]:
        with self._opened() as stored:
            return dict(stored["config"])

    def changes_to(self, own: nn.Module) -> list[str]:
        """How a user's module differs from the trained one, even where only training would tell."""
        with self._opened() as stored:
            then, now = (
                stored["network"].get("own", {}).get("settings", {}),
                own_modules.settings(own),
            )
        keys = sorted(then.keys() & now.keys())
        return [
            f"{key} was {then[key]} and is now {now[key]}" for key in keys if then[key] != now[key]
        ]

    @contextmanager
    def _opened(self) -> Iterator[dict[str, Any]]:
        """Once it is known to be whole, and of a format that can be read."""
        if not self.folder.is_dir():
            raise InputError(f"{self.folder}: no such run folder")
        read_label(self.folder)
        if not self.checkpoint.is_file():
            raise InputError(f"{self.folder} has no checkpoint: {self.checkpoint} is missing")
        try:
            stored = _unpickled(self.checkpoint)
            formats.require_readable(self.checkpoint, stored["format_version"], formats.CHECKPOINT)
            yield stored
        except (InputError, PermissionError, MemoryError):
            raise
        except Exception:  # the unpickler fails in many ways
            raise InputError(
                f"{self.checkpoint} is cut off, damaged or not a ppcnet checkpoint"
            ) from None

    def require_no_links(self) -> None:
        """Resuming someone else's run must not read or write outside it."""
        for pattern in (
            "figures",
            "figures/*",
            "figures/*/*",
            "[0-9]*",
            "[0-9]*/*",
            "*.pbtxt",
            "observers",
            "observers/*",
        ):
            for link in filter(Path.is_symlink, self.folder.glob(pattern)):
                raise InputError(f"cannot resume {self.folder}: {link} is a link; remove it")


def describe(network: nn.Module, experiment: Experiment) -> dict[str, Any]:
    """What a checkpoint holds beside Lightning's entries, all in primitives and tensors."""
    task = experiment.task
    blueprint: dict[str, Any] = {"built_by_task": not is_built_in(type(task).network)}
    if experiment.network.kind == "own":
        trials = task.sample(next(task.chunks(64)), stream(0, "example"))
        blueprint = {"own": own_modules.describe(network, trials.inputs)}
    elif isinstance(network, Network):
        blueprint |= {
            "class": type(network).__name__,
            "architecture": network.architecture.model_dump(),
            "wiring": network.wiring,
        }
    return {"format_version": formats.CHECKPOINT, "network": blueprint}


def _unpickled(path: Path) -> Any:
    with ZipFile(path) as archive:
        inflates = sum(member.file_size for member in archive.infolist()) > path.stat().st_size
        if inflates or archive.testzip():  # torch itself compresses nothing, and checks no sums
            raise ValueError
    return torch.load(path, map_location="cpu", weights_only=True)


def _restore(checkpoint: dict[str, Any], own: nn.Module | None) -> nn.Module:
    blueprint, config = checkpoint["network"], dict(checkpoint["config"])
    weights = {key.removeprefix("network."): w for key, w in checkpoint["state_dict"].items()}
    if "own" in blueprint:
        return own_modules.restore(blueprint["own"], weights, own)
    if own is not None:
        raise InputError("this run trained one of ppcnet's networks, and not a module of yours")
    task = TASKS.get(config["task"]["kind"])
    # A user's task may add to its network, with noise for one, and no blueprint would show that.
    if blueprint.get("built_by_task") or (task and not is_built_in(task.network)):
        network = read_config(config).initial_network()
        if isinstance(network, Network) and network.wiring.get("outputs", 1) > blueprint[
            "wiring"
        ].get("outputs", 1):
            # Version 0.1.0 read an angle out as one number of degrees.
            network.wiring["outputs"] = 1
            network.get_submodule("readout").matrix = nn.Parameter(weights["readout.matrix"])
    else:
        with torch.random.fork_rng(devices=[]):
            architecture = Architecture(**blueprint["architecture"])
            network = NETWORKS[blueprint["class"]](architecture, **blueprint["wiring"])
    network.load_state_dict(weights)
    return network


def load(run: str | PathLike[str], *, network: OwnNetwork | None = None) -> nn.Module:
    """The network of a run, as a ``torch.nn.Module`` on the CPU.

    Args:
        network: For a run of your own module that cannot be put together again, the module to
            load its weights into.

    Examples:
        >>> network = ppcnet.load("runs/brief")
        >>> network(torch.ones(5, 4, 20)).shape  # trials, items, neurons
        torch.Size([5])
    """
    return Run(run).read(None if network is None else built(network)).network
