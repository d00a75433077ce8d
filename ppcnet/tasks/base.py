"""What training, evaluation and simulation ask of any task."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from inspect import get_annotations
from typing import Any, ClassVar, Literal

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from ppcnet.errors import InputError
from ppcnet.networks import Architecture
from ppcnet.networks.base import in_pieces, values_per_trial
from ppcnet.networks.calling import arguments, is_plain, testing
from ppcnet.populations import Population
from ppcnet.responses.base import Columns, Response
from ppcnet.runtime.cores import in_order
from ppcnet.runtime.placement import moved
from ppcnet.runtime.seeds import stream
from ppcnet.spec import Spec

Settings = dict[str, dict[str, Any]]
"""By the section of a config."""
Targets = Literal["observer", "labels"]
Use = Literal[
    "train", "evaluate", "simulate", "simulate --stimuli", "predict", "fit", "likelihood", "recover"
]

TASKS: dict[str, type["Task"]] = {}
"""Every task class that has been defined, by the default of its ``kind``."""

CPU = torch.device("cpu")
POISSON_LIKE = "poisson_like"
CHUNK_VALUES = 2**21
"""Trials are drawn in chunks of about this many values, which keeps memory flat."""


class Task(Spec):
    """Defining a subclass with its own ``kind`` makes it available to configs."""

    subject_models: ClassVar[str]
    """The family of models by which its subjects are simulated and fitted."""
    scored_by: ClassVar[dict[str, str]]
    """The conditions by which scores are broken down, each with its title."""
    unfolds_in_time: ClassVar[bool] = False
    has_a_posterior_scale: ClassVar[bool] = False
    steady_settings: ClassVar[Settings] = {"train": {"steps": 6000}}
    brisk_settings: ClassVar[Settings] = {"train": {"steps": 4000, "brisk": True}}
    """What ``train.steps=null`` chooses between. A config's own values come first."""

    kind: str
    population: Population

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        super().__pydantic_init_subclass__(**kwargs)
        if "kind" in get_annotations(cls):
            TASKS[cls.model_fields["kind"].default] = cls

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """A worker gets a user's class with its job, and never runs the file that defines it."""
        super().__setstate__(state)
        if "kind" in get_annotations(type(self)):
            TASKS[self.kind] = type(self)

    @property
    @abstractmethod
    def observer_names(self) -> tuple[str, ...]:
        """The observers that a network is compared with. The first is its teacher."""

    @property
    def compared_with(self) -> tuple[str, ...]:
        """Those, and for a code that is not Poisson-like the observer who takes it for one."""
        return tuple(
            dict.fromkeys(self.observer_names + (() if self.is_poisson_like else (POISSON_LIKE,)))
        )

    @property
    @abstractmethod
    def is_poisson_like(self) -> bool:
        """Whether its neurons' likelihood has a closed form, or else needs a grid."""

    @property
    def values_per_trial(self) -> int:
        """Of the counts or of the evidence, whichever takes more room."""
        return self.counts_per_trial

    @property
    def title(self) -> str:
        return self.kind

    @property
    def in_words(self) -> str:
        """What happens on a trial, for a report. By default, how the class's docstring begins."""
        own = type(self).__doc__ or f"The task is {self.kind}."
        return " ".join(own.split("\n\n")[0].split())

    @abstractmethod
    def first_trial(self, trials: Any) -> dict[str, tuple[Tensor, Tensor]]:
        """By a name for each population, its counts and the stimulus that drove it."""

    @property
    def span(self) -> float:
        """How far from 0° stimuli can fall. A population on the line must reach past it."""
        return 90.0

    @property
    @abstractmethod
    def counts_per_trial(self) -> int: ...

    @property
    @abstractmethod
    def response(self) -> Response:
        """The kind of answer that is asked for."""

    @property
    @abstractmethod
    def gain_levels(self) -> list[float]:
        """The gains at which its neurons fire, from the least."""

    @property
    def own_figures(self) -> tuple[str, ...]:
        """The names of the figures that make sense only for a task like this."""
        return ()

    @abstractmethod
    def draw_displays(self, n: int, rng: Generator) -> Any:
        """What is shown on fresh trials, before anyone has seen it."""

    @abstractmethod
    def show(self, displays: Any, rng: Generator) -> Any:
        """Trials: the displays with what was observed of them."""

    def sample(self, n: int, rng: Generator, device: torch.device = CPU) -> Any:
        """Fresh trials. A display is a few numbers, and all that follows is drawn on the device."""
        return self.show(moved(self.draw_displays(n, rng), device), rng)

    def sample_alike(self, n: int, rng: Generator) -> Any:
        """The same, but all with one timing, so that their activity can be laid side by side."""
        return self.sample(n, rng)

    @abstractmethod
    def network(self, architecture: Architecture) -> nn.Module:
        """An untrained network for this task."""

    @abstractmethod
    def examples(
        self, n: int, rng: Generator, targets: Targets, device: torch.device = CPU
    ) -> Columns:
        """Fresh trials to train on. The network is shown only the columns in ``inputs``."""

    def batches(
        self, count: int, size: int, rng: Generator, targets: Targets, device: torch.device = CPU
    ) -> list[Columns]:
        """The examples of several steps of training, drawn at once."""
        examples = self.examples(count * size, rng, targets, device)
        return [
            {name: column[start : start + size] for name, column in examples.items()}
            for start in range(0, count * size, size)
        ]

    @abstractmethod
    def inputs(self, examples: Columns) -> tuple[Tensor, ...]:
        """The arguments of the network."""

    @abstractmethod
    def call(self, network: nn.Module, counts: Tensor, *more: Tensor) -> Any:
        """The output of any module for those arguments, once it is known to have the right form."""

    def respond(self, network: nn.Module, trials: Any, rng: Generator) -> Any:
        """The same for any number of trials, with no gradient."""
        # Drawn from a copy, so that the trials that follow are the same for every network.
        seed, plain = int(deepcopy(rng).integers(2**63)), is_plain(network)
        values = values_per_trial(network, trials.inputs[0][0].numel())
        with torch.no_grad() if plain else testing(network, seed):
            output = in_pieces(
                partial(self.call, network), trials.inputs, values, self.fewest_at_once
            )
        if not plain and any(part.isnan().any() for part in tree_leaves(output)):
            raise InputError(f"the output of {type(network).__name__} is NaN on some trials")
        return output

    def require_suitable(self, network: nn.Module) -> None:
        """Try a module on a few trials, so that a misfit gets one message."""
        rng = stream(0, "suitable")
        trials = self.sample(next(self.chunks(64)), rng)
        try:
            self.respond(network, trials, rng)
        except InputError:
            raise
        except Exception as error:
            shapes = " and ".join(str(tuple(x.shape)) for x in arguments(network, trials.inputs))
            raise InputError(
                f"{type(network).__name__} failed on this task's inputs, of shape up to {shapes}: "
                f"{type(error).__name__}: {error}"
            ) from error

    def loss(self, output: Any, examples: Columns) -> Tensor:
        """What training minimizes."""
        return self.response.loss(output, examples["target"])

    @abstractmethod
    def compare(self, trials: Any, output: Any, rng: Generator) -> Columns:
        """The conditions of each trial, and the record of what everyone answered."""

    def conclusion(self, trials: Any, output: Any) -> Columns:
        """One number for each trial, by which to colour the network's activity."""
        return self.response.concluded(output)

    def prepare_observers(self) -> None:
        """Do ahead of scoring what each of its threads would otherwise do for itself."""

    def unused_by(self, use: Use) -> list[str]:
        """The dotted keys that make no difference to a command, with this kind of task."""
        return []

    def require_trainable(self) -> None:
        """Raise ``InputError`` if its trials can only be scored."""

    def require_sound(self) -> None:
        """Raise ``InputError`` if the observer plainly does not belong to the generative model."""

    @property
    def displays(self) -> int:
        """How many times each location is seen."""
        return 1

    @property
    def architecture(self) -> dict[str, int]:
        """Defaults for the network. It needs more where two numbers do not sum up a population."""
        if self.is_poisson_like:
            return {}
        if self.displays == 2:
            return {"units": 64, "display_layers": 1, "item_layers": 3}
        return {"units": 32}

    @property
    def fewest_at_once(self) -> int:
        """Trials in a chunk, however large they are."""
        return 1

    def chunks(self, trials: int) -> Iterator[int]:
        size = max(self.fewest_at_once, CHUNK_VALUES // self.values_per_trial)
        return (min(size, trials - start) for start in range(0, trials, size))

    def in_chunks[T](
        self, draw: Callable[[int, Generator], T], trials: int, rng: Generator
    ) -> Iterator[T]:
        """Draw many trials on every core. Each chunk after the first has a stream of its own."""
        return in_order(
            partial(draw, n, rng.spawn(1)[0] if i else rng)
            for i, n in enumerate(self.chunks(trials))
        )
