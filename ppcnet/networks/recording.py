"""Recording from the layers of a network, and silencing their units."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from ppcnet.errors import InputError
from ppcnet.layers import DivisiveNormalization, Linear, Spiking
from ppcnet.networks.base import Network
from ppcnet.networks.calling import arguments, on_cpu, testing
from ppcnet.networks.recurrent import RecurrentNetwork
from ppcnet.recurrence import Recurrent, SpikingInTime
from ppcnet.spec import unknown


def activity(network: nn.Module, counts: ArrayLike, *more: ArrayLike) -> dict[str, Tensor]:
    """The rates of each layer by name, with trials along the first axis and units along the last.

    Our layers are named like ``items_1``, and those of any other module as ``named_modules`` names
    them. One that is called several times has an entry for each call, from ``name[0]``. In our
    recurrent networks, every layer's rates are ``(trials, steps, units)``.

    Args:
        more: Further arguments of the network, such as the mask.

    Examples:
        >>> rates = ppcnet.activity(ppcnet.load("runs/brief"), torch.ones(5, 4, 20))
        >>> {name: tuple(layer.shape) for name, layer in rates.items()}
        {'items_1': (5, 4, 24), 'items_2': (5, 4, 24), 'pooled_1': (5, 24)}
    """
    network = on_cpu(_as_module(network))
    with testing(network, seed=0), recorded(network) as calls:
        network(*arguments(network, tuple(torch.as_tensor(x).cpu() for x in (counts, *more))))
    if isinstance(network, RecurrentNetwork):
        return {name: along_time(own) for name, own in calls.items()}
    return {
        name if len(own) == 1 else f"{name}[{i}]": rates
        for name, own in calls.items()
        for i, rates in enumerate(own)
    }


@contextmanager
def recorded(network: nn.Module) -> Iterator[dict[str, list[Tensor]]]:
    """Fills with the rates of each layer by name, at each of its calls."""
    calls: dict[str, list[Tensor]] = {}

    def keep(name: str, output: Any) -> None:
        if isinstance(rates := _rates(output), Tensor):
            calls.setdefault(name, []).append(rates.clone())  # the next layer may work in place

    hooks = [
        layer.register_forward_hook(lambda _, __, output, name=name: keep(name, output))
        for name, layer in layers(network).items()
    ]
    try:
        yield calls
    finally:
        for hook in hooks:
            hook.remove()


def along_time(calls: list[Tensor]) -> Tensor:
    """``(trials, steps, units)``, from calls that each took one step or several."""
    return torch.cat([rates[:, None] if rates.ndim == 2 else rates for rates in calls], 1)


def lesion(
    network: nn.Module, layer: str, units: ArrayLike | slice, axis: int | None = None
) -> nn.Module:
    """A copy of a network in which some units of one layer send nothing on.

    Args:
        layer: A name that ``activity`` gives.
        units: Their indices, or a boolean for each unit.
        axis: Where the units lie in the layer's output: last, or for a convolution second.

    Examples:
        >>> network = ppcnet.lesion(ppcnet.load("runs/brief"), "items_1", [0, 1])
        >>> rates = ppcnet.activity(network, torch.ones(1, 4, 20))
        >>> rates["items_1"][0, 0, :2].tolist()
        [0.0, 0.0]
    """
    lesioned = deepcopy(_as_module(network))
    if (part := layers(lesioned).get(layer)) is None:
        raise InputError(unknown("layer", layer, layers(lesioned)))
    if isinstance(part, nn.RNNBase):
        raise InputError(
            f"the units of {layer} drive each other within one call, and cannot be silenced; "
            "step through time with a cell, such as nn.GRUCell"
        )
    if axis is None:
        axis = 1 if isinstance(part, nn.Conv1d | nn.Conv2d | nn.Conv3d) else -1
    silence = _Silence(layer, units, axis)
    part.register_forward_hook(silence)
    lesioned.register_forward_hook(_Confirm(silence))
    return lesioned


def layers(network: nn.Module) -> dict[str, nn.Module]:
    if isinstance(network, Network) and network.layers:
        return network.layers
    found = dict(_parts(network, ""))
    return {name: found[name] for name, _ in network.named_modules() if name in found}  # each once


def _parts(module: nn.Module, prefix: str) -> Iterator[tuple[str, nn.Module]]:
    for name, part in module.named_children():
        if not isinstance(part, nn.Sequential | nn.ModuleList | nn.ModuleDict):
            yield prefix + name, part
        if not isinstance(
            part, DivisiveNormalization | Linear | Spiking | Recurrent | SpikingInTime
        ):
            yield from _parts(part, f"{prefix}{name}.")


class _Silence(nn.Module):
    """A hook. As a module it can be stored in a run."""

    def __init__(self, layer: str, units: Any, axis: int) -> None:
        super().__init__()
        self.layer, self.axis, self.calls = layer, axis, 0
        self.span = (units.start, units.stop, units.step) if isinstance(units, slice) else None
        self.units = [] if self.span else torch.as_tensor(units).flatten().tolist()

    def forward(self, _: nn.Module, __: Any, output: Any) -> Any:
        rates, self.calls = _rates(output), self.calls + 1
        silent = torch.zeros(rates.shape[self.axis], dtype=torch.bool)
        try:
            silent[slice(*self.span) if self.span else self.units] = True
        except IndexError as error:
            raise InputError(f"{self.layer} has {len(silent)} units: {error}") from None
        left = rates.movedim(self.axis, -1).masked_fill(silent.to(rates.device), 0)
        left = left.movedim(-1, self.axis)
        return left if rates is output else (left, *output[1:])


class _Confirm(nn.Module):
    """Some modules use a layer's weights and never call it, which a hook would not notice."""

    def __init__(self, silence: _Silence) -> None:
        super().__init__()
        self.silence = silence

    def forward(self, *_: Any) -> None:
        if not self.silence.calls:
            raise InputError(f"the network never calls {self.silence.layer}, so it is not lesioned")


def _rates(output: Any) -> Any:
    """A recurrent or an attention layer gives its state or its weights too."""
    return output[0] if isinstance(output, tuple) else output


def _as_module(network: object) -> nn.Module:
    if not isinstance(network, nn.Module):
        raise InputError("expected a torch.nn.Module; ppcnet.load(run) gives that of a run")
    return network
