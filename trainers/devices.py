"""Choosing between CUDA and the CPU, and keeping a run on the CPU away from CUDA."""

import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import product
from pathlib import Path
from socket import gethostname
from unittest.mock import patch
from zlib import crc32

import torch
from filelock import FileLock, Timeout
from torch import nn

from ppcnet.errors import InputError, Interrupted
from ppcnet.experiment.schema import Experiment, Training
from ppcnet.networks.base import values_per_trial
from ppcnet.runtime.signals import stop_requested
from ppcnet.tasks.base import CPU

JOBS_A_GPU = 2
WORTH_STARTING = 7e8
"""Rates computed in a whole run. A CPU takes some seconds for so many, as a GPU does to start."""
WORTH_A_STEP = 2e6
"""The same in one step of a user's module, whose kernels are launched one at a time."""


@contextmanager
def chosen(
    experiment: Experiment, network: nn.Module, shared_in: Path | None = None
) -> Iterator[torch.device]:
    """CUDA or the CPU. Lightning's own choice would include MPS, which has no float64.

    Args:
        shared_in: The folder of some jobs that take turns at this machine's GPUs.
    """
    train = experiment.train
    if train.device == "cuda" and not torch.cuda.is_available():
        raise InputError("train.device is cuda, but PyTorch finds no CUDA device")
    pays = train.device == "cuda" or train.processes > 1 or _pays(experiment, network)
    if train.device == "cpu" or not pays or not torch.cuda.is_available():
        yield CPU  # even to try a card takes time
        return
    with _a_place(shared_in, wait=train.device == "cuda") if shared_in else nullcontext(0) as index:
        gpu = None if index is None else torch.device("cuda", index)
        yield gpu if gpu and _works(gpu, train) else CPU


def _pays(experiment: Experiment, network: nn.Module) -> bool:
    task, train = experiment.task, experiment.train
    values = max(values_per_trial(network, task.counts_per_trial), task.values_per_trial)
    if experiment.network.kind == "own":
        values = max(values, sum(p.numel() for p in network.parameters()) // 16)
        if train.trials_per_step * values < WORTH_A_STEP:
            return False
    return train.steps * train.trials_per_step * values >= WORTH_STARTING


@contextmanager
def _a_place(folder: Path, wait: bool) -> Iterator[int | None]:
    """The index of a GPU that has room for one more job, or None. Emptier ones come first."""
    # A scheduler shows each of its jobs other cards under the same indices.
    machine = crc32(f"{gethostname()} {os.environ.get('CUDA_VISIBLE_DEVICES')}".encode())
    while True:
        for place, index in product(range(JOBS_A_GPU), range(torch.cuda.device_count())):
            try:
                held = FileLock(
                    folder / f".gpu-{machine:x}-{index}-{place}.lock", timeout=0
                ).acquire()
            except Timeout:
                continue
            with held:
                yield index
            return
        if not wait:
            yield None
            return
        if number := stop_requested():
            raise Interrupted("stopped", number)
        time.sleep(0.2)


def _works(device: torch.device, train: Training) -> bool:
    if fault := _cuda_fault(device):
        if train.device == "cuda":
            raise InputError(f"train.device is cuda, but CUDA does not work here: {fault}")
        print(f"ppcnet: using the CPU, since CUDA does not work here: {fault}", file=sys.stderr)
    elif train.processes > torch.cuda.device_count():
        raise InputError(f"train.processes exceeds the {torch.cuda.device_count()} CUDA devices")
    return not fault


def _cuda_fault(device: torch.device) -> str | None:
    """Why one real operation fails, if it does.

    Once Lightning is imported, ``is_available`` only counts cards. It says nothing of a driver
    that is too old, or of a card that this build of PyTorch has no kernels for.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # they say the same as the error
            ones = torch.ones(2, device=device)
            (ones + ones).sum().item()
    except Exception as error:  # PyTorch raises several unrelated kinds
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


@contextmanager
def cuda_hidden(from_new_processes: bool) -> Iterator[None]:
    """Lightning saves the state of CUDA's generators even on the CPU, which starts CUDA.

    The environment is changed only for a DDP run: if this process looked for cards meanwhile,
    it would never find one again.
    """
    no_cards = {"CUDA_VISIBLE_DEVICES": ""} if from_new_processes else {}
    with patch("torch.cuda.is_available", lambda: False), patch.dict(os.environ, no_cards):
        yield
