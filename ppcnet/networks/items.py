"""Networks that answer a question about a display of items."""

from typing import NotRequired, Unpack

import torch
from torch import Tensor, nn

from ppcnet.errors import InputError
from ppcnet.networks.base import Architecture, Network, Stage, Wiring


class DisplayWiring(Wiring):
    per_item: bool
    """Give a log posterior over items, up to a constant, in place of log odds."""
    locations: int
    """If not 0, tell each of that many items where it is."""
    outputs: NotRequired[int]
    """Units in the readout, if more than one."""


class ItemWiring(DisplayWiring):
    set_size_input: bool
    """Let the layers after the mean know the set size."""


class ItemNetwork(Network):
    """Items share weights and are pooled by a mean, so one network takes any set size."""

    def __init__(self, architecture: Architecture, **wiring: Unpack[ItemWiring]) -> None:
        super().__init__(architecture, wiring)
        units, per_item = architecture.units, wiring["per_item"]
        inputs, extra = wiring["neurons"] + wiring["locations"], 2 * wiring["set_size_input"]
        self.population = (wiring["neurons"] - wiring.get("cues", 0)) // 2
        self.displays = Stage(architecture, self.population, units, architecture.display_layers)
        inputs += 2 * (self.displays.outputs - self.population)
        self.items = Stage(architecture, inputs, units, architecture.item_layers)
        self.feedback = Stage(architecture, 2 * units + extra, units, architecture.feedback_layers)
        self.pooled = Stage(
            architecture, units + extra, units, 0 if per_item else architecture.pooled_layers
        )
        last = units if per_item else self.pooled.outputs
        self.readout = architecture.readout(last, wiring.get("outputs", 1))

    def forward(self, counts: Tensor, mask: Tensor | None = None) -> Tensor:
        """Map counts ``(trials, items, neurons)`` to the output of the task's response.

        Args:
            mask: ``(trials, items)``, False for padding, where a batch mixes set sizes.
        """
        x = self.scaled(counts, ("trials", "items"))
        mask = _beside(x, mask)
        if self.displays:
            both = x[..., : 2 * self.population].unflatten(-1, (2, -1))
            rates = self.displays(both, None if mask is None else mask[..., None].expand(-1, -1, 2))
            x = torch.cat([rates.flatten(2), x[..., 2 * self.population :]], -1)
        if locations := self.wiring["locations"]:
            _require_at_most(x, locations)
            where = torch.eye(locations, dtype=x.dtype, device=x.device)[: x.shape[1]]
            x = torch.cat([x, where.expand(x.shape[0], -1, -1)], -1)
        rates = self.items(x, mask)
        if self.feedback:
            context = self._pool(rates, mask)[:, None].expand(-1, x.shape[1], -1)
            rates = self.feedback(torch.cat([rates, context], -1), mask)
        if self.wiring["per_item"]:
            return _without_padding(self.readout(rates).squeeze(-1), mask)
        return self.readout(self.pooled(self._pool(rates, mask))).squeeze(-1)

    @property
    def outline(self) -> list[str]:
        stages = [
            *self.displays.in_words(", the same for each display"),
            *self.items.in_words(", the same for each item"),
            *self.feedback.in_words(" that also get the mean over items"),
        ]
        if self.wiring["per_item"]:
            return [*stages, "linear readout: the log posterior of each item"]
        return [*stages, "mean over items", *self.pooled.in_words(), "linear readout: the answer"]

    def values_per_trial(self, counts: int) -> int:
        return super().values_per_trial(counts) * (counts // int(self.wiring["neurons"]))

    def _pool(self, rates: Tensor, mask: Tensor | None) -> Tensor:
        if mask is None:
            size, total = torch.full_like(rates[:, 0, :1], rates.shape[1]), rates.sum(1)
        else:
            size, total = mask.sum(1, keepdim=True).to(rates), (rates * mask[..., None]).sum(1)
        mean = total / size
        return torch.cat([mean, 1 / size, size / 8], -1) if self.wiring["set_size_input"] else mean


class PlainNetwork(Network):
    """The outside baseline: every count of every item goes into one fully connected stack."""

    def __init__(self, architecture: Architecture, **wiring: Unpack[DisplayWiring]) -> None:
        super().__init__(architecture, wiring)
        a, locations, per_item = architecture, wiring["locations"], wiring["per_item"]
        inputs = locations * (wiring["neurons"] + 1)
        self.hidden = Stage(architecture, inputs, locations * a.units, a.depth)
        outputs = locations if per_item else wiring.get("outputs", 1)
        self.readout = architecture.readout(self.hidden.outputs, outputs)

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
