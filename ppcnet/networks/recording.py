"""Recording from the inside of a network."""

from typing import Any

import torch
from torch import Tensor

from ppcnet.networks.base import Network


@torch.no_grad()
def record(network: Network, *inputs: Tensor) -> tuple[Any, dict[str, Tensor]]:
    """The output, and the rates of each layer by name."""
    rates: dict[str, Tensor] = {}
    hooks = [
        layer.register_forward_hook(lambda _, __, out, name=name: rates.update({name: out}))
        for name, layer in network.layers.items()
    ]
    output = network(*inputs)
    for hook in hooks:
        hook.remove()
    return output, rates
