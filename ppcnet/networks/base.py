"""What all networks share: the kinds of layer, and how counts come in."""

from collections.abc import Callable
from typing import Any, Literal, NotRequired, Self, TypedDict

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from ppcnet.errors import InputError
from ppcnet.layers import DivisiveNormalization, ExcitedAndInhibited, Linear, Quadratic, Spiking
from ppcnet.recurrence import GatedRecurrentUnit, Recurrent, SpikingInTime
from ppcnet.runtime import limits
from ppcnet.spec import Spec

SCALED_TOTAL = 8.0
"""Counts are multiplied by one constant, so that a typical population sums to about this."""
PIECE = 2**21
"""Inputs and outputs of layers that ``respond`` works on at once."""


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
    kind: Literal["lin", "quad", "ldn", "qdn", "relu", "mlp", "gru", "own"] = "qdn"
    """lin, quad, ldn or qdn; or a ReLU baseline: mlp (plain) or relu (items share weights).
    In time, gru takes the place of mlp. own stands for a module that you give to train."""
    units: int = Field(24, ge=1, le=2048)
    """Units in a layer, for each item. If left out, the task chooses, as it does the layers."""
    display_layers: int = Field(0, ge=0, le=32)
    """Where an item is seen twice: first layers that each display goes through alone."""
    item_layers: int = Field(2, ge=0, le=32)
    """Layers that see one item or step at a time; or that make the choice, before an estimate."""
    feedback_layers: int = Field(0, ge=0, le=32)
    """Further item layers, which also receive the mean rates of all the items."""
    recurrent_layers: int = Field(1, ge=1, le=32)
    """For a task in time: layers in the loop. The last one's rates are carried to the next step."""
    pooled_layers: int = Field(1, ge=0, le=32)
    """Layers after the mean over items, or after the loop. The estimate stage of self-consistent
    has as many as all the others together."""
    choice_feedback: bool = True
    """Self-consistent task: let the estimate stage see the choice."""
    posterior_scale: float = Field(1.0, ge=0.01, le=100)
    """Self-consistent task: multiplies the readout of the log posterior. Its weights then have less
    far to go, and are learned sooner."""
    spikes: float | None = Field(None, ge=0.01, le=1e6)
    """Mean spikes of a hidden population on a trial, or a step, as Poisson counts. null: rates."""
    noise: float = Field(0.0, ge=0, le=10)
    """For a task in time: at every step, noise of SD noise * sqrt(rate) on the carried rates."""
    dale: bool = False
    """Dale's law: no weight is negative, and inhibition goes through further units."""

    @model_validator(mode="after")
    def _has_rates(self) -> Self:
        if (self.spikes or self.dale) and self.kind in ("lin", "gru", "own"):
            raise InputError(
                f"spikes and dale need layers whose rates we keep positive, not {self.kind}"
            )
        return self

    def require_to_suit(self, in_time: bool) -> None:
        """Raise ``InputError`` for a setting that is meant for the other sort of task."""
        only_in_time = {
            "kind=gru": self.kind == "gru",
            "recurrent_layers": self.recurrent_layers != 1,
            "noise": self.noise > 0,
            "item_layers=0": self.item_layers == 0,
        }
        never_in_time = {"kind=mlp": self.kind == "mlp", "feedback_layers": self.feedback_layers}
        for key, is_set in (never_in_time if in_time else only_in_time).items():
            if is_set:
                raise InputError(
                    f"network.{key} is {'not' if in_time else 'only'} for tasks in time"
                )

    def layer(self, inputs: int, units: int, in_time: bool = False) -> nn.Module:
        layer = self._of_rates(inputs, units)
        return (SpikingInTime if in_time else Spiking)(layer, self.spikes) if self.spikes else layer

    def recurrent(self, inputs: int, units: int) -> nn.Module:
        """A gate divides, so lin and quad have a constant in its place."""
        if self.kind == "gru":
            return GatedRecurrentUnit(inputs, units, self.noise)
        gate: nn.Module | None = None
        if self.kind == "ldn":
            gate = Linear(inputs, units, nonnegative=True, spread=0.3)
        elif self.kind in ("qdn", "relu"):
            gate = Quadratic(inputs, units, spread=0.3)
            if self.dale:
                gate = ExcitedAndInhibited(inputs, units, self._inhibitory(units), 2, spread=0.3)
        layer = Recurrent(
            self._of_rates(inputs, units), gate, units, self.noise, self.kind == "lin"
        )
        return SpikingInTime(layer, self.spikes) if self.spikes else layer

    def _of_rates(self, inputs: int, units: int) -> nn.Module:
        if not self.dale or self.kind == "ldn":  # which has no negative weight to begin with
            return LAYERS["relu" if self.kind == "gru" else self.kind](inputs, units)
        power = 2 if self.kind in ("quad", "qdn") else 1
        drive = ExcitedAndInhibited(inputs, units, self._inhibitory(units), power)
        return DivisiveNormalization(drive) if self.kind == "qdn" else drive

    def readout(self, inputs: int, outputs: int) -> Linear:
        """It begins at zero, or under Dale's law near it, since a root cannot leave zero."""
        if self.dale:
            return ExcitedAndInhibited(inputs, outputs, self._inhibitory(inputs), None, spread=0.1)
        return Linear(inputs, outputs, spread=0)

    @staticmethod
    def _inhibitory(units: int) -> int:
        return max(1, units // 4)

    @property
    def depth(self) -> int:
        return self.display_layers + self.item_layers + self.feedback_layers + self.pooled_layers


class Stage(nn.Sequential):
    """Layers of one kind, in a row."""

    def __init__(
        self, architecture: Architecture, inputs: int, units: int, depth: int, in_time: bool = False
    ) -> None:
        weights = units * (inputs + (depth - 1) * units) if depth else 0
        advice = "lower network.units, or for an mlp task.set_sizes"
        limits.require_at_most(limits.WEIGHTS, weights, "weights in a stage of layers", advice)
        sizes = (units if i else inputs for i in range(depth))
        super().__init__(*(architecture.layer(size, units, in_time) for size in sizes))
        self.outputs, self.kind = units if depth else inputs, architecture.kind

    def in_words(self, role: str = "") -> list[str]:
        """A line for ``Network.outline``, unless the stage is empty."""
        layers = "layer" if len(self) == 1 else "layers"
        return [f"{len(self)} {self.kind} {layers} of {self.outputs} units{role}"] if self else []

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """The mask keeps padding out of the budget of spikes."""
        for layer in self:
            if isinstance(layer, Spiking):
                x = layer(x, mask) * (SCALED_TOTAL / layer.budget)
            else:
                x = layer(x)
        return x


class Wiring(TypedDict):
    neurons: int
    """Counts for each item; where a location is seen twice, both populations in a row."""
    typical_total: float
    """The mean total count of an item."""
    cues: NotRequired[int]
    """How many of ``neurons``, the last, are the task's cues."""


class Network(nn.Module):
    """A module that can be built again from its architecture and its wiring.

    Attributes:
        wiring: What the task asks of the network, as primitives.
    """

    def __init__(self, architecture: Architecture, wiring: Wiring) -> None:
        super().__init__()
        self.architecture = architecture
        self.wiring: dict[str, Any] = dict(wiring)

    @property
    def layers(self) -> dict[str, nn.Module]:
        """The hidden layers in order, named like ``items_1``."""
        return {
            f"{name}_{i}": layer
            for name, stage in self.named_children()
            for i, layer in enumerate(stage if isinstance(stage, Stage) else (), 1)
        }

    @property
    def outline(self) -> list[str]:
        """The stages in words, from the input on."""
        stages = (stage for stage in self.children() if isinstance(stage, Stage))
        return [*(line for stage in stages for line in stage.in_words()), "linear readout"]

    @property
    def first_stage(self) -> Stage:
        return next(stage for stage in self.children() if isinstance(stage, Stage) and len(stage))

    def one_item(self, counts: Tensor) -> tuple[Tensor, ...]:
        """The arguments for trials that each show one population, ``(trials, neurons)``."""
        cues = torch.eye(1, self.wiring.get("cues", 0)).expand(len(counts), -1)  # it is probed
        views = (self.wiring["neurons"] - cues.shape[1]) // counts.shape[1]
        return (torch.cat([counts.repeat(1, views), cues], -1)[:, None],)

    def values_per_trial(self, counts: int) -> int:
        """The inputs and outputs of all layers, for a trial of so many counts."""
        return sum(sum(part.matrix.shape) for part in self.modules() if isinstance(part, Linear))

    @torch.no_grad()
    def respond(self, counts: Tensor, *more: Tensor | None) -> Any:
        """The output for any number of trials, a piece at a time so that memory stays flat."""
        return in_pieces(self, (counts, *more), self.values_per_trial(counts[0].numel()))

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
        if cues := self.wiring.get("cues"):
            return torch.cat([counts[..., :-cues] * scale, counts[..., -cues:]], -1)
        return counts * scale


def in_pieces(
    call: Callable[..., Any], inputs: tuple[Any, ...], values_per_trial: int, fewest: int = 1
) -> Any:
    size = max(fewest, PIECE // values_per_trial)
    pieces = [
        call(*(x if x is None else x[start : start + size] for x in inputs))
        for start in range(0, len(inputs[0]), size)
    ]
    if isinstance(pieces[0], Tensor):
        return torch.cat(pieces)
    return pieces[0]._make(map(torch.cat, zip(*pieces, strict=True)))


def values_per_trial(network: nn.Module, counts: int) -> int:
    """A rough guess, for a module that is not ours."""
    return network.values_per_trial(counts) if isinstance(network, Network) else 16 * counts
