"""What training, scoring and figures ask of any kind of answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from torch import Tensor

from ppcnet.errors import InputError
from ppcnet.numerics.statistics import Array, Estimate

Columns = dict[str, Tensor]
Column = Callable[[str], Array]
"""Gives one column of the trials to be scored, so that the others need not be copied."""
Measured = dict[str, dict[str, Estimate]]
"""By responder, and then by the key of a score."""


class Score(NamedTuple):
    """How a score is shown.

    Attributes:
        shown_in: The shortest listing that has it.
        followed: TensorBoard draws its course during training.
    """

    key: str
    title: str
    unit: str
    shown_in: Literal["terminal", "report", "files"] = "terminal"
    followed: bool = True


class Answers(NamedTuple):
    """What everyone answered on the same trials.

    Attributes:
        outputs: By responder, each in the form of the network's own.
        prior: The output of one who has seen nothing.
    """

    truth: Any
    outputs: dict[str, Any]
    prior: Any = None


class Response(ABC):
    """A kind of answer: how it is learned, recorded and scored.

    Attributes:
        figures: The names of the figures that compare a network's answers with its observers'.
    """

    scores: tuple[Score, ...]
    figures: tuple[str, ...] = ()

    @property
    def outputs(self) -> int:
        """How many units a network's readout needs."""
        return 1

    def shape(self, trials: int, items: int) -> tuple[int, ...]:
        """Of a network's output."""
        return (trials,) if self.outputs == 1 else (trials, self.outputs)

    def checked(self, output: Any, trials: int, items: int) -> Tensor:
        """A network's output in that shape. In another, a loss might broadcast without a word."""
        return in_shape(output, self.shape(trials, items))

    @abstractmethod
    def loss(self, output: Any, target: Any) -> Tensor:
        """What training minimizes."""

    @abstractmethod
    def record(self, answers: Any) -> Columns:
        """What the scores need of each trial. A responder's columns are like ``network/kl``."""

    @abstractmethod
    def measure(self, column: Column, responders: tuple[str, ...], beaten: bool) -> Measured:
        """The scores of some recorded trials. A loss against a beaten observer is left out."""

    def observer_is_beaten(self, column: Column) -> bool:
        """Whether the network predicts the truth better than an observer that is called optimal.

        The observer's assumptions then do not hold, and a loss against it would mean nothing.
        """
        return False

    def concluded(self, output: Any) -> Columns:
        """One number for each trial, by which to colour the network's activity."""
        return {}


class InTurn(Response):
    """Several answers, one after the other.

    Args:
        parts: By the field of the network's output that holds each. Targets and answers come in
            dictionaries with the same keys.
    """

    def __init__(self, **parts: Response) -> None:
        self.parts = parts
        self.scores = tuple(score for part in parts.values() for score in part.scores)
        self.figures = tuple(name for part in reversed(parts.values()) for name in part.figures)

    def loss(self, output: Any, target: Columns) -> Tensor:
        first, *rest = (p.loss(getattr(output, key), target[key]) for key, p in self.parts.items())
        return sum(rest, first)

    def record(self, answers: dict[str, Answers]) -> Columns:
        recorded = (part.record(answers[key]) for key, part in self.parts.items())
        return {name: values for columns in recorded for name, values in columns.items()}

    def measure(self, column: Column, responders: tuple[str, ...], beaten: bool) -> Measured:
        parts = [part.measure(column, responders, beaten) for part in self.parts.values()]
        return {
            name: {key: value for part in parts for key, value in part.get(name, {}).items()}
            for name in responders
        }

    def observer_is_beaten(self, column: Column) -> bool:
        return any(part.observer_is_beaten(column) for part in self.parts.values())

    def concluded(self, output: Any) -> Columns:
        key, first = next(iter(self.parts.items()))
        return first.concluded(getattr(output, key))


def in_shape(output: Any, shape: tuple[int, ...], what: str = "output") -> Tensor:
    """A last axis of length 1 makes no difference."""
    if not isinstance(output, Tensor) or output.shape not in (shape, (*shape, 1)):
        found = (
            f"shape {tuple(output.shape)}"
            if isinstance(output, Tensor)
            else f"type {type(output).__name__}"
        )
        raise InputError(f"the network's {what} has {found}, and the task needs shape {shape}")
    return output if output.shape == shape else output.squeeze(-1)


def numbered(name: str, count: int) -> list[str]:
    """The columns for some locations: ``probe`` for one, or ``probe_1`` and ``probe_2``."""
    return [name] if count == 1 else [f"{name}_{i}" for i in range(1, count + 1)]
