"""Tasks that show a display of items, each encoded by its own population."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar, Self

import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from pydantic import Field, model_validator
from torch import Tensor, nn

from ppcnet.errors import InputError
from ppcnet.evidence import Encoder, Evidence, GridEvidence
from ppcnet.networks import Architecture, ItemNetwork, Network, PlainNetwork
from ppcnet.networks.calling import arguments, takes_mask
from ppcnet.noise import MeasurementNoise
from ppcnet.observers import own_rules
from ppcnet.observers.choices import by_set_size
from ppcnet.observers.own_rules import OWN_RULES
from ppcnet.observers.rules import Rule
from ppcnet.responses import Answers, Choice, Number
from ppcnet.responses.base import Columns, numbered
from ppcnet.runtime import limits
from ppcnet.spec import Levels, unknown
from ppcnet.tasks.base import CPU, POISSON_LIKE, Targets, Use
from ppcnet.tasks.encoded import GAIN_LEVELS, EncodedTask
from ppcnet.tasks.neurons import Neurons, on_a_grid
from ppcnet.tasks.trials import Displays, Layout, Trials, pick


class DisplayTask(EncodedTask):
    scored_by: ClassVar[dict[str, str]] = {"gain": "mean gain", "set_size": "set size"}

    set_sizes: Levels[Annotated[int, Field(ge=1, le=limits.ITEMS)]] = (4,)
    """Numbers of items. Each trial draws one."""
    probes: int = Field(0, ge=0)
    """How many items, at random places, the question is about; in a change task, the size of the
    test display. 0 is all of them."""
    shared_reliability: bool = False
    """Draw one gain, or one noise level, for all the items of a trial."""
    noise: MeasurementNoise | None = None
    """Scalar measurements in place of spikes, for simulate: {sigmas: [3], alpha: 0, tau: 0}."""

    @property
    @abstractmethod
    def response(self) -> Choice | Number: ...

    @property
    @abstractmethod
    def answer(self) -> tuple[str, tuple[int, ...]]:
        """The column that holds the true answer in a table, and the code of each alternative."""

    @abstractmethod
    def stimuli_and_label(self, mask: Tensor, rng: Generator) -> tuple[Tensor, Tensor]: ...

    @abstractmethod
    def optimal(self, evidence: Evidence) -> Tensor:
        """The optimal observer's answer, in the form of the network's output."""

    @abstractmethod
    def answers_to(self, trials: Trials, output: Tensor) -> Answers: ...

    @property
    def encoder(self) -> Encoder:
        return self.noise or self._neurons

    @property
    def layout(self) -> Layout:
        return Layout()

    @property
    def reliabilities(self) -> tuple[float, ...]:
        return self.gains if self.noise is None else tuple(s**-2 for s in self.noise.sigmas)

    @property
    def display_names(self) -> list[str]:
        return ["stimulus"] if self.displays == 1 else ["first", "second"]

    @property
    def asks_location(self) -> bool:
        return False

    @property
    def two_way(self) -> bool:
        """Whether the answer is one of two, as yes or no is."""
        return False

    @property
    def tests_only_probes(self) -> bool:
        """Whether the second display leaves out the items that are not probed."""
        return bool(self.probes) and self.layout.of_changes

    @property
    def rules(self) -> dict[str, Rule]:
        """Observers other than the optimal one."""
        return {}

    @property
    def observer_names(self) -> tuple[str, ...]:
        return "optimal", *self.rules

    @property
    def _counts_per_item(self) -> int:
        return self.displays * self.population.neurons + (2 if self.probes else 0)

    @property
    def wiring(self) -> dict[str, Any]:
        """What an ``ItemNetwork`` needs besides counts."""
        return {"set_size_input": len(set(self.set_sizes)) > 1}

    @property
    def values_per_trial(self) -> int:
        neurons = None if self.noise else self._neurons
        if neurons is None or neurons.decoder is None:
            return self.counts_per_trial
        gains = len(neurons.decoder.gains.values) if neurons.share_gains else 1
        values = max(self.set_sizes) * self.displays * neurons.decoder.grid.size * gains
        return max(self.counts_per_trial, values)

    @property
    def counts_per_trial(self) -> int:
        return max(self.set_sizes) * self._counts_per_item

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.probes > min(self.set_sizes):
            raise InputError(f"{self.probes} probes do not fit in {min(self.set_sizes)} items")
        self.check()
        for name in self.observer_names:
            self.require_observer(name)
        return self

    def require_observer(self, name: str, what: str = "observer") -> None:
        built_in = ["optimal", *self.rules, *([] if self.is_poisson_like else [POISSON_LIKE])]
        if name not in (*built_in, *OWN_RULES):
            raise InputError(
                f"{unknown(what, name, [*built_in, *OWN_RULES])} (for a rule of your own, name its "
                "file with --task-file, or import it in Python)"
            )
        if name in built_in and name in OWN_RULES:
            raise InputError(f"{self.kind} already has a rule named {name}; rename yours")

    def rule(self, observer: str) -> Rule:
        """A named observer: the optimal one, one of the task's rules, or a user's."""
        self.require_observer(observer)
        rule = self.rules.get(observer) or Rule(self.optimal, free_criterion=False)
        if observer == POISSON_LIKE:
            rule = rule._replace(variable=lambda evidence: self.optimal(evidence.as_poisson_like()))
        if own := OWN_RULES.get(observer):
            rule = own._replace(variable=partial(own_rules.apply, own.variable, self))
        return rule._replace(free_criterion=self.two_way) if rule.free_criterion is None else rule

    def variable(self, observer: str, evidence: Evidence, **values: float) -> Tensor:
        """The decision variable of a named observer, or its estimate."""
        rule = self.rule(observer)
        return rule.variable(evidence, **(rule.own(values) | values))

    def variable_shape(self, trials: int, items: int) -> tuple[int, ...]:
        return self.response.shape(trials, items)

    def __getstate__(self) -> dict[Any, Any]:
        """A worker never runs the file that defines a user's rule, so it comes with the task."""
        own = {name: OWN_RULES[name] for name in self.observer_names if name in OWN_RULES}
        return super().__getstate__() | {"own_rules": own}

    def __setstate__(self, state: dict[Any, Any]) -> None:
        super().__setstate__(state)
        OWN_RULES.update(state["own_rules"])

    def check(self) -> None:
        """Raise ``InputError`` if the settings do not go together."""

    def unused_by(self, use: Use) -> list[str]:
        neurons = ["task.gains", "task.gain_distribution", "task.population"]
        if use == "fit":
            return [*neurons, "task.noise", "task.shared_reliability"]
        from_the_table = ["task.set_sizes"] if use in ("simulate --stimuli", "predict") else []
        return ["network.choice_feedback", *from_the_table, *(neurons if self.noise else [])]

    def draw_displays(self, n: int, rng: Generator) -> Displays:
        set_size = torch.from_numpy(rng.choice(self.set_sizes, n))
        mask = torch.arange(max(self.set_sizes)) < set_size[:, None]
        probed = pick(mask, self.probes, rng) if self.probes else mask
        stimuli, label = self.stimuli_and_label(probed, rng)
        if stimuli.shape[:2] != mask.shape:
            raise InputError(
                f"stimuli() gave shape {tuple(stimuli.shape)}, not {tuple(mask.shape)}"
            )
        return Displays(stimuli.double(), label, self.draw_levels(mask, rng), mask, probed)

    def draw_levels(self, mask: Tensor, rng: Generator) -> Tensor:
        shape = (len(mask), 1) if self.shared_reliability else mask.shape
        return torch.from_numpy(rng.choice(len(self.reliabilities), shape)).expand_as(mask)

    def show(self, displays: Displays, rng: Generator) -> Trials:
        level, mask = displays.level, displays.mask
        reliability = torch.tensor(self.reliabilities, dtype=torch.float64)[level] * mask
        if self.gain_distribution != "levels" and self.noise is None:
            shares = rng.random((len(mask), 1) if self.shared_reliability else mask.shape)
            reliability = torch.from_numpy(self.gain_quantile(shares)) * mask
        return self.show_at(displays, reliability, rng)

    def show_at(self, displays: Displays, reliability: Tensor, rng: Generator) -> Trials:
        """With a given reliability for each item, and 0 for padding."""
        stimuli, label, _, mask, probed = displays
        seen = reliability if self.displays == 1 else reliability[..., None].expand_as(stimuli)
        if self.tests_only_probes:
            seen = torch.stack([reliability, reliability * probed], -1)
        counts, evidence = self.encoder.encode(self.space, stimuli, seen, mask, rng)
        if self.probes and counts is not None:
            counts = torch.cat([counts, torch.stack([probed, mask & ~probed], -1)], -1)
        return Trials(stimuli, label, reliability, counts, self.probing(evidence, probed))

    def decode(self, counts: Tensor | ArrayLike, mask: Tensor | None = None) -> Evidence:
        """The exact evidence in counts as a network gets them, whatever the neurons."""
        r, neurons = torch.as_tensor(counts), self.population.neurons
        if r.ndim != 3 or r.shape[-1] != self._counts_per_item:
            expected = f"(trials, items, {self._counts_per_item})"
            raise InputError(f"counts have shape {tuple(r.shape)}; expected {expected}")
        if not (r.isfinite() & (r >= 0)).all():
            raise InputError("counts must be finite and not negative")
        mask = torch.as_tensor(r.new_ones(r.shape[:2]) if mask is None else mask, dtype=torch.bool)
        probed = mask & (r[..., -2] > 0) if self.probes else mask
        seen = mask
        if self.displays > 1:
            seen = torch.stack([mask, probed if self.tests_only_probes else mask], -1)
        r = r[..., : self.displays * neurons].reshape(*seen.shape, neurons) * seen[..., None]
        return self.probing(self._neurons.decode(self.space, r, seen, mask), probed)

    def across_gains(self, evidence: Evidence) -> list[tuple[Evidence, Tensor]]:
        """Where all items share a gain that matters, the evidence given each, with a log weight.

        The weight is the gain's prior, times the likelihood of the reference.
        """
        if (
            not (isinstance(evidence, GridEvidence) and self.shared_reliability)
            or len(evidence.log_gain_prior) == 1
        ):
            return []
        parts = zip(evidence.given_each_gain(), evidence.log_gain_prior, strict=True)
        return [(part, prior + self.log_reference(part)) for part, prior in parts]

    def log_reference(self, evidence: Evidence) -> Tensor:
        """``log p(evidence | the first answer)``, or for an estimate ``log p(evidence)``."""
        raise InputError(
            f"with these neurons, {self.kind} has no exact observer for shared_reliability"
        )

    def probing(self, evidence: Evidence, probed: Tensor) -> Evidence:
        """The evidence of all that was shown, once it is known which items are asked about."""
        if not self.probes:
            return evidence
        natural = evidence.natural
        if self.tests_only_probes:  # an item that is seen only once says nothing of a change
            natural = natural * probed[..., None]
        return replace(evidence, natural=natural, mask=probed, unprobed=evidence.mask & ~probed)

    def network(self, architecture: Architecture) -> nn.Module:
        wiring: dict[str, Any] = {
            "neurons": self._counts_per_item,
            "typical_total": self.typical_total,
            "per_item": self.asks_location,
            "outputs": self.response.outputs,
            **({"cues": 2} if self.probes else {}),
        }
        if architecture.kind == "mlp":
            return PlainNetwork(architecture, **wiring, locations=max(self.set_sizes))
        wiring |= {"set_size_input": False, "locations": 0} | self.wiring
        return ItemNetwork(architecture, **wiring)

    def examples(
        self, n: int, rng: Generator, targets: Targets, device: torch.device = CPU
    ) -> Columns:
        trials, response = self.sample(n, rng, device), self.response
        if targets == "labels":
            target = response.certain(trials.label)
        else:
            target = response.target(self.optimal(trials.evidence))
        return dict(zip(("counts", "mask"), trials.inputs, strict=True), target=target)

    def inputs(self, examples: Columns) -> tuple[Tensor, ...]:
        mixed = len(set(self.set_sizes)) > 1
        return (examples["counts"], examples["mask"]) if mixed else (examples["counts"],)

    def call(self, network: nn.Module, counts: Tensor, *more: Tensor) -> Tensor:
        """A module that takes no mask is shown each set size apart, and never any padding."""
        trials, items = counts.shape[:2]
        if isinstance(network, Network):
            return self.response.checked(network(counts, *more), trials, items)
        (mask,) = more or (counts.new_ones(trials, items, dtype=torch.bool),)

        def output(size: int, rows: Tensor | slice) -> Tensor:
            inputs = arguments(network, (counts[rows, :size], mask[rows, :size]))
            found = self.response.checked(network(*inputs), len(inputs[0]), size)
            found = found if found.dtype == torch.float64 else found.float()
            return nn.functional.pad(found, (0, items - size)) if self.asks_location else found

        if more and not takes_mask(network):
            outputs = by_set_size(mask.sum(-1), output)
        else:
            outputs = output(items, slice(None))
        return outputs.masked_fill(~mask, -torch.inf) if self.asks_location else outputs

    def compare(self, trials: Trials, output: Tensor, rng: Generator) -> Columns:
        """A trial's ``gain`` is the mean gain of its items, to the nearest of five levels."""
        levels = torch.tensor(self.gains, dtype=torch.float64)
        if self.gain_distribution != "levels":
            levels = torch.tensor(self.gain_levels, dtype=torch.float64)
        elif not self.shared_reliability and max(self.set_sizes) > 1:
            levels = torch.linspace(levels.min(), levels.max(), GAIN_LEVELS, dtype=torch.float64)
        return {
            "gain": levels[(trials.gain[:, None] - levels).abs().argmin(-1)],
            "set_size": trials.evidence.set_size,
            **self.response.record(self.answers_to(trials, output.double())),
        }

    def first_trial(self, trials: Trials) -> dict[str, tuple[Tensor, Tensor]]:
        counts = trials.inputs[0][0].split(self.population.neurons, -1)
        stimuli = trials.stimuli[0].view(-1, self.displays)
        views = [""] if self.displays == 1 else [f"{name} display, " for name in self.display_names]
        return {
            f"{view}item {i + 1}": (counts[v][i], stimuli[i, v])
            for v, view in enumerate(views)
            for i in range(int(trials.evidence.shown[0].sum()))
        }

    def plotted_against(self, evidence: Evidence) -> Columns:
        """Features in degrees of some noiseless displays, for the figures of a fit."""
        if self.displays > 1:
            return {}
        gaps = self.space.wrap(evidence.measurement - evidence.measurement[:, :1]).abs()
        return {"spread of the items (°)": (gaps * evidence.mask).amax(-1)}

    def columns(self, trials: Trials) -> Columns:
        """The displays, as a table has them."""
        shown, probed = trials.evidence.shown, trials.evidence.mask
        views = trials.stimuli.view(*shown.shape, -1).unbind(-1)
        per_item = dict(zip(self.display_names, views, strict=True), reliability=trials.reliability)
        probes = {}
        if self.tests_only_probes:
            per_item["second"] = per_item["second"].where(probed, torch.nan)
        elif self.probes:
            places = probed.nonzero()[:, 1].view(-1, self.probes).T + 1
            probes = dict(zip(numbered("probe", self.probes), places, strict=True))
        items = {
            f"{name}_{i}": column
            for name, values in per_item.items()
            for i, column in enumerate(values.where(shown, torch.nan).T, 1)
        }
        return {"set_size": trials.evidence.set_size} | items | probes

    @property
    def _neurons(self) -> Neurons:
        return Neurons(self.population) if self.is_poisson_like else on_a_grid(self)
