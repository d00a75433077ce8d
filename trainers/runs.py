"""A run folder: its config and its checkpoint. Opening one executes nothing from it."""

from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

import torch

from ppcnet.configs import BUILT_IN
from ppcnet.errors import InputError
from ppcnet.experiment.reading import read_config
from ppcnet.networks import NETWORKS, Architecture, Network
from ppcnet.runtime import formats
from ppcnet.runtime.fingerprint import is_built_in
from ppcnet.runtime.folders import read_label
from ppcnet.tasks.base import TASKS, Task


class Checkpoint(NamedTuple):
    config: dict[str, Any]
    network: Network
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

    def read(self) -> Checkpoint:
        """The checkpoint, once it is known to be whole and of a format that can be read."""
        if not self.folder.is_dir():
            raise InputError(f"{self.folder}: no such run folder")
        read_label(self.folder)
        if not self.checkpoint.is_file():
            raise InputError(f"{self.folder} has no checkpoint: {self.checkpoint} is missing")
        try:
            stored = _unpickled(self.checkpoint)
            formats.require_readable(self.checkpoint, stored["format_version"], formats.CHECKPOINT)
            config, steps = dict(stored["config"]), int(stored["global_step"])
            return Checkpoint(config, _restore(stored), steps, stored.get("task_code"))
        except (InputError, PermissionError, MemoryError):
            raise
        except Exception:  # the unpickler fails in many ways
            raise InputError(
                f"{self.checkpoint} is cut off, damaged or not a ppcnet checkpoint"
            ) from None

    def require_no_links(self) -> None:
        """Resuming someone else's run must not read or write outside it."""
        for pattern in ("figures", "figures/*", "figures/*/*", "[0-9]*", "[0-9]*/*", "*.pbtxt"):
            for link in filter(Path.is_symlink, self.folder.glob(pattern)):
                raise InputError(f"cannot resume {self.folder}: {link} is a link; remove it")


def describe(network: Network, task: Task) -> dict[str, Any]:
    """What a checkpoint holds beside Lightning's entries, all in primitives."""
    blueprint = {
        "class": type(network).__name__,
        "architecture": network.architecture.model_dump(),
        "wiring": network.wiring,
        "built_by_task": not is_built_in(type(task).network),
    }
    return {"format_version": formats.CHECKPOINT, "network": blueprint}


def _unpickled(path: Path) -> Any:
    with ZipFile(path) as archive:
        inflates = sum(member.file_size for member in archive.infolist()) > path.stat().st_size
        if inflates or archive.testzip():  # torch itself compresses nothing, and checks no sums
            raise ValueError
    return torch.load(path, map_location="cpu", weights_only=True)


def _restore(checkpoint: dict[str, Any]) -> Network:
    blueprint, config = checkpoint["network"], dict(checkpoint["config"])
    task = TASKS.get(config["task"]["kind"])
    # A user's task may add to its network, with noise for one, and no blueprint would show that.
    if blueprint.get("built_by_task") or (task and not is_built_in(task.network)):
        network = read_config(config).initial_network()
    else:
        with torch.random.fork_rng(devices=[]):
            architecture = Architecture(**blueprint["architecture"])
            network = NETWORKS[blueprint["class"]](architecture, **blueprint["wiring"])
    weights = {key.removeprefix("network."): w for key, w in checkpoint["state_dict"].items()}
    network.load_state_dict(weights)
    return network.eval()


def load(run: str | PathLike[str]) -> Network:
    """The network of a run, as a ``torch.nn.Module`` on the CPU."""
    return Run(run).read().network
