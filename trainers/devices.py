"""Choosing between CUDA and the CPU, and keeping a run on the CPU away from CUDA."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import torch

from ppcnet.errors import InputError
from ppcnet.experiment.schema import Training


def accelerator(train: Training) -> str:
    """CUDA or the CPU. Lightning's own choice would include MPS, which has no float64."""
    if train.device == "cpu":
        return "cpu"
    if not torch.cuda.is_available():
        if train.device == "cuda":
            raise InputError("train.device is cuda, but PyTorch finds no CUDA device")
        return "cpu"
    if fault := _cuda_fault():
        if train.device == "cuda":
            raise InputError(f"train.device is cuda, but CUDA does not work here: {fault}")
        print(f"ppcnet: using the CPU, since CUDA does not work here: {fault}", file=sys.stderr)
        return "cpu"
    if train.processes > torch.cuda.device_count():
        raise InputError(f"train.processes exceeds the {torch.cuda.device_count()} CUDA devices")
    return "cuda"


def _cuda_fault() -> str | None:
    """Why one real operation fails, if it does.

    Once Lightning is imported, ``is_available`` only counts cards. It says nothing of a driver
    that is too old, or of a card that this build of PyTorch has no kernels for.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # they say the same as the error
            ones = torch.ones(2, 2, device="cuda")
            (ones @ ones).sum().item()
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
