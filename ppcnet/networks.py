"""Networks that read spike counts. Every output is a linear readout of the last layer's rates."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from ppcnet.errors import InputError
from ppcnet.layers import DivisiveNormalization, Linear, Memory, Quadratic
from ppcnet.spec import Spec

SCALED_TOTAL = 8.0
"""Counts are multiplied by one constant, so that a typical population sums to about this."""


def _rectified(inputs: int, units: int) -> nn.Module:
    return nn.Sequential(Linear(inputs, units), nn.ReLU())


LAYERS: dict[str, Callable[[int, int], nn.Module]] = {
    "lin": Linear,
    "quad": lambda inputs, units: Quadratic(inputs, units, spread=0.5),
    "ldn": lambda inputs, units: DivisiveNormalization(Linear(inputs, units, nonnegative=True)),
    "qdn": lambda inputs, units: DivisiveNormalization(Quadratic(inputs, units)),
    "relu": _rectified,
    "mlp": _rectified,
}


class Architecture(Spec):
    kind: Literal["lin", "quad", "ldn", "qdn", "relu", "mlp"] = "qdn"
    """lin, quad, ldn or qdn; or a ReLU baseline: mlp (plain) or relu (items share weights)."""
    units: int = Field(24, ge=1, le=2048)
    """Units in a layer, for each item."""
    item_layers: int = Field(2, ge=1, le=32)
    """Layers that see one item at a time; or that make the choice, before an estimate."""
    feedback_layers: int = Field(0, ge=0, le=32)
    """Further item layers, which also receive the mean rates of all the items."""
    pooled_layers: int = Field(1, ge=0, le=32)
    """Layers after the mean over items. The estimate stage has all three numbers together."""
    choice_feedback: bool = True
    """Self-consistent task: let the estimate stage see the choice."""

    @property
    def depth(self) -> int:
        return self.item_layers + self.feedback_layers + self.pooled_layers


class Stage(nn.Sequential):
    """Layers of one kind, in a row."""

    def __init__(self, kind: str, inputs: int, units: int, depth: int) -> None:
        super().__init__(*(LAYERS[kind](units if i else inputs, units) for i in range(depth)))
        self.outputs = units if depth else inputs


class Network(nn.Module):
    """A module that can be built again from its architecture and its wiring.

    Attributes:
        wiring: What the task asks of the network, as primitives.
    """

    def __init__(self, architecture: Architecture, **wiring: Any) -> None:
        super().__init__()
        self.architecture, self.wiring = architecture, wiring

    def scaled(self, counts: Tensor, axes: tuple[str, ...]) -> Tensor:
        """The counts on this network's scale. Outside training they are checked first."""
        if not (self.training or torch.jit.is_tracing()):
            counts = torch.as_tensor(counts).to(next(self.parameters()))
            neurons = self.wiring["neurons"]
            if counts.shape[len(axes) :] != (neurons,) or 0 in counts.shape[1:]:
                expected = ", ".join([*axes, f"{neurons} neurons"])
                raise InputError(f"counts have shape {tuple(counts.shape)}; expected ({expected})")
            if not counts.is_meta and not (counts.isfinite() & (counts >= 0)).all():
                raise InputError("counts must be finite and not negative")
        scale: float = SCALED_TOTAL / self.wiring["typical_total"]
        return counts * scale


class ItemNetwork(Network):
    """Items share weights and are pooled by a mean, so one network takes any set size.

    Args:
        neurons: Counts for each item; where a location is seen twice, both populations in a row.
        typical_total: The mean total count of an item.
        per_item: Give a log posterior over items, up to a constant, in place of log odds.
        set_size_input: Let the layers after the mean know the set size.
        locations: If not 0, tell each of that many items where it is.
    """

    def __init__(
        self,
        architecture: Architecture,
        *,
        neurons: int,
        typical_total: float,
        per_item: bool = False,
        set_size_input: bool = False,
        locations: int = 0,
    ) -> None:
        super().__init__(
            architecture,
            neurons=neurons,
            typical_total=typical_total,
            per_item=per_item,
            set_size_input=set_size_input,
            locations=locations,
        )
        kind, units = architecture.kind, architecture.units
        extra = 2 * set_size_input
        self.items = Stage(kind, neurons + locations, units, architecture.item_layers)
        self.feedback = Stage(kind, 2 * units + extra, units, architecture.feedback_layers)
        self.pooled = Stage(
            kind, units + extra, units, 0 if per_item else architecture.pooled_layers
        )
        self.readout = Linear(units if per_item else self.pooled.outputs, 1, spread=0)

    def forward(self, counts: Tensor, mask: Tensor | None = None) -> Tensor:
        """Map counts ``(trials, items, neurons)`` to ``(trials,)`` or ``(trials, items)``.

        Args:
            mask: ``(trials, items)``, False for padding, where a batch mixes set sizes.
        """
        x = self.scaled(counts, ("trials", "items"))
        mask = _beside(x, mask)
        if locations := self.wiring["locations"]:
            _require_at_most(x, locations)
            where = torch.eye(locations, dtype=x.dtype, device=x.device)[: x.shape[1]]
            x = torch.cat([x, where.expand(x.shape[0], -1, -1)], -1)
        rates = self.items(x)
        if self.feedback:
            context = self._pool(rates, mask)[:, None].expand(-1, x.shape[1], -1)
            rates = self.feedback(torch.cat([rates, context], -1))
        if self.wiring["per_item"]:
            return _without_padding(self.readout(rates).squeeze(-1), mask)
        return self.readout(self.pooled(self._pool(rates, mask))).squeeze(-1)

    def _pool(self, rates: Tensor, mask: Tensor | None) -> Tensor:
        if mask is None:
            size, total = torch.full_like(rates[:, 0, :1], rates.shape[1]), rates.sum(1)
        else:
            size, total = mask.sum(1, keepdim=True).to(rates), (rates * mask[..., None]).sum(1)
        mean = total / size
        return torch.cat([mean, 1 / size, size / 8], -1) if self.wiring["set_size_input"] else mean


class PlainNetwork(Network):
    """The outside baseline: every count of every item goes into one fully connected stack."""

    def __init__(
        self,
        architecture: Architecture,
        *,
        neurons: int,
        typical_total: float,
        per_item: bool,
        locations: int,
    ) -> None:
        super().__init__(
            architecture,
            neurons=neurons,
            typical_total=typical_total,
            per_item=per_item,
            locations=locations,
        )
        a = architecture
        self.hidden = Stage(a.kind, locations * (neurons + 1), locations * a.units, a.depth)
        self.readout = Linear(self.hidden.outputs, locations if per_item else 1, spread=0)

    def forward(self, counts: Tensor, mask: Tensor | None = None) -> Tensor:
        """As ``ItemNetwork.forward``, up to the largest set size that it was built for."""
        x = self.scaled(counts, ("trials", "items"))
        mask = _beside(x, mask)
        _require_at_most(x, self.wiring["locations"])
        shown = torch.ones_like(x[..., :1]) if mask is None else mask[..., None].to(x)
        missing = self.wiring["locations"] - x.shape[1]
        padded = nn.functional.pad(torch.cat([x * shown, shown], -1), (0, 0, 0, missing))
        output = self.readout(self.hidden(padded.flatten(1)))
        if self.wiring["per_item"]:
            return _without_padding(output[:, : x.shape[1]], mask)
        return output.squeeze(-1)


class ChoiceAndEstimate(NamedTuple):
    log_odds: Tensor
    """Of clockwise, ``(trials,)``."""
    choice: Tensor
    """+1 for clockwise or −1, ``(trials,)``."""
    log_posterior: Tensor
    """Over the network's ``grid``, up to a constant, ``(trials, bins)``."""
    estimate: Tensor
    """Degrees from the boundary, ``(trials,)``."""


class SequentialNetwork(Network):
    """Chooses a side, then estimates from the remembered population and its own choice.

    Args:
        bins, reach: The posterior covers ``±reach`` degrees in this many bins.
        memory: Standard deviation of the shift in memory, in neurons.
    """

    def __init__(
        self,
        architecture: Architecture,
        *,
        neurons: int,
        typical_total: float,
        bins: int,
        reach: float,
        memory: float,
    ) -> None:
        super().__init__(
            architecture,
            neurons=neurons,
            typical_total=typical_total,
            bins=bins,
            reach=reach,
            memory=memory,
        )
        a = architecture
        self.sensory = Stage(a.kind, neurons, a.units, a.item_layers)
        self.choice_readout = Linear(a.units, 1, spread=0)
        self.memory = Memory(memory)
        self.recall = Stage(a.kind, neurons + 2, a.units, a.depth)
        self.readout = Linear(self.recall.outputs, 1 + bins, spread=0)

    @property
    def grid(self) -> Tensor:
        return bin_centres(self.wiring["reach"], self.wiring["bins"])

    def forward(
        self, counts: Tensor, remembered: Tensor | None = None, category: Tensor | None = None
    ) -> ChoiceAndEstimate:
        """Respond to counts ``(trials, neurons)``.

        Args:
            remembered: The population after memory noise. If None, the network draws the noise.
            category: ±1 for each trial, to stand in for the choice where the side is given.
        """
        x = self.scaled(counts, ("trials",))
        log_odds = self.choice_readout(self.sensory(x)).squeeze(-1)
        clockwise = ((log_odds if category is None else category.to(x)) > 0).to(x)
        held = self.memory(x) if remembered is None else self.scaled(remembered, ("trials",))
        choice_units = torch.stack([1 - clockwise, clockwise], -1) * float(
            self.architecture.choice_feedback
        )
        output = self.readout(self.recall(torch.cat([held, choice_units], -1)))
        estimate = output[:, 0] * (self.wiring["reach"] / 2)
        return ChoiceAndEstimate(log_odds, 2 * clockwise - 1, output[:, 1:], estimate)


NETWORKS: dict[str, type[Network]] = {
    network.__name__: network for network in (ItemNetwork, PlainNetwork, SequentialNetwork)
}


def bin_centres(reach: float, bins: int) -> Tensor:
    return (torch.arange(bins, dtype=torch.float64) - (bins - 1) / 2) * (2 * reach / bins)


def _beside(x: Tensor, mask: Tensor | None) -> Tensor | None:
    if mask is None or torch.jit.is_tracing():
        return mask
    if mask.shape != x.shape[:2]:
        raise InputError(f"the mask has shape {tuple(mask.shape)}; expected {tuple(x.shape[:2])}")
    return torch.as_tensor(mask, dtype=torch.bool, device=x.device)


def _require_at_most(x: Tensor, items: int) -> None:
    if not torch.jit.is_tracing() and x.shape[1] > items:
        raise InputError(f"this network was built for at most {items} items, not {x.shape[1]}")


def _without_padding(log_posterior: Tensor, mask: Tensor | None) -> Tensor:
    return log_posterior if mask is None else log_posterior.masked_fill(~mask, -torch.inf)
