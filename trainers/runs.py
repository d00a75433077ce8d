"""A run folder: its config and its checkpoint. Opening one executes nothing from it."""

from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch

from ppcnet.configs import BUILT_IN
from ppcnet.errors import InputError
from ppcnet.networks import NETWORKS, Architecture, Network

CHECKPOINT_FORMAT = 1


def is_run(source: object) -> bool:
    """Whether a command's argument names a run, and not a config or a table."""
    if not isinstance(source, str | PathLike) or source in BUILT_IN:
        return False
    return Path(source).is_dir() or Path(source).suffix == ".ckpt"


class Run:
    """Given the file of a snapshot in place of a folder, that is the checkpoint that is read."""

    def __init__(self, path: str | PathLike[str]) -> None:
        path = Path(path)
        snapshot = path.suffix == ".ckpt" and not path.is_dir()
        self.folder = path.absolute().parents[1] if snapshot else path
        self.config = self.folder / "config.yaml"
        self.metrics = self.folder / "metrics.json"
        self.checkpoint = path if snapshot else self.folder / "checkpoints" / "last.ckpt"

    def snapshot(self, step: int) -> Path:
        return self.folder / "checkpoints" / f"step-{step}.ckpt"

    def read(self) -> dict[str, Any]:
        """The checkpoint, once it is known to be whole and of a format that can be read."""
        if not self.folder.is_dir():
            raise InputError(f"{self.folder}: no such run folder")
        if not self.checkpoint.is_file():
            raise InputError(f"{self.folder} has no checkpoint: {self.checkpoint} is missing")
        try:
            with ZipFile(self.checkpoint) as archive:
                whole = archive.testzip() is None  # torch itself checks no sums
            stored = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
            version = int(stored["format_version"])
        except PermissionError:
            raise
        except Exception:  # the unpickler fails in many ways
            whole = False
        if not whole:
            raise InputError(f"{self.checkpoint} is cut off, damaged or not a ppcnet checkpoint")
        if version > CHECKPOINT_FORMAT:
            raise InputError(
                f"{self.checkpoint} has format {version}, and this ppcnet reads up to "
                f"{CHECKPOINT_FORMAT}; upgrade ppcnet"
            )
        return dict(stored)


def describe(network: Network) -> dict[str, Any]:
    """What a checkpoint holds beside Lightning's entries, all in primitives."""
    blueprint = {
        "class": type(network).__name__,
        "architecture": network.architecture.model_dump(),
        "wiring": network.wiring,
    }
    return {"format_version": CHECKPOINT_FORMAT, "network": blueprint}


def restore(checkpoint: dict[str, Any]) -> Network:
    blueprint = checkpoint["network"]
    with torch.device("meta"):  # draws no initial weights from the caller's generator
        architecture = Architecture(**blueprint["architecture"])
        network = NETWORKS[blueprint["class"]](architecture, **blueprint["wiring"])
    weights = {key.removeprefix("network."): w for key, w in checkpoint["state_dict"].items()}
    network.load_state_dict(weights, assign=True)
    return network.eval()


def load(run: str | PathLike[str]) -> Network:
    """The network of a run, as a ``torch.nn.Module`` on the CPU."""
    return restore(Run(run).read())
