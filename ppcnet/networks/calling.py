"""Calling any module as a network, whatever its mode, its precision and its own noise."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from inspect import Parameter, signature

import torch
from torch import Tensor, nn

from ppcnet.errors import InputError
from ppcnet.networks.base import Network
from ppcnet.runtime.fingerprint import is_built_in

OwnNetwork = nn.Module | Callable[[], nn.Module]
"""A module, or a class or a function that makes one."""

_TURN = threading.RLock()


def built(own: OwnNetwork) -> nn.Module:
    try:
        network = own if isinstance(own, nn.Module) else own()
    except TypeError as error:
        raise InputError(f"a network is a module, or what makes one unaided: {error}") from error
    if not isinstance(network, nn.Module):
        raise InputError(f"a network must be a torch.nn.Module, not {type(network).__name__}")
    return network


def is_plain(network: nn.Module) -> bool:
    """Whether it is wholly ours. It then has no noise and no state, and threads can share it."""
    return (
        isinstance(network, Network)
        and not (network.architecture.spikes or network.architecture.noise)
        and all(
            (is_built_in(type(part)) or type(part) in (nn.Sequential, nn.ReLU))
            and not (part._forward_hooks or part._forward_pre_hooks)
            for part in network.modules()
        )
    )


def title(network: nn.Module) -> str:
    return network.architecture.kind if isinstance(network, Network) else type(network).__name__


def on_cpu(network: nn.Module) -> nn.Module:
    """The module itself if it is there, or else a copy."""
    return network if all(p.is_cpu for p in network.parameters()) else deepcopy(network).cpu()


def arguments(network: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """In the module's own precision, and without the mask unless it asks for one."""
    dtype = next((p.dtype for p in network.parameters() if p.is_floating_point()), torch.float32)
    if inputs[-1].dtype == torch.bool and not takes_mask(network):
        inputs = inputs[:-1]
    return tuple(x if x.dtype == torch.bool else x.to(dtype) for x in inputs)


def takes_mask(network: nn.Module) -> bool:
    second = list(signature(network.forward).parameters.values())[1:2]
    return any(
        p.kind == Parameter.POSITIONAL_OR_KEYWORD and (p.name == "mask" or p.default is p.empty)
        for p in second
    )


@contextmanager
def testing(network: nn.Module, seed: int) -> Iterator[None]:
    """In evaluation mode, one caller at a time, and with any noise of its own from a seed."""
    with _TURN, torch.no_grad(), torch.random.fork_rng(devices=[]):
        modes = {part: part.training for part in network.modules()}
        torch.default_generator.manual_seed(seed)
        network.eval()
        try:
            yield
        finally:
            for part, training in modes.items():
                part.training = training
