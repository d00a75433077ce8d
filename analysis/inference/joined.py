"""A subject's trials in several parts, whose parameters are shared unless they are separated."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ppcnet.parameters import Parameter, Values


class Joined:
    """Each part is a model, or what stands in for one during a search.

    Args:
        parts: Each with the joint form of its parameters, by their own names.
    """

    def __init__(self, parts: list[tuple[Any, dict[str, Parameter]]]) -> None:
        self.parts = parts
        self.parameters = {p.name: p for _, joint in parts for p in joint.values()}

    def at[T](self, values: Mapping[str, T]) -> list[tuple[Any, dict[str, T]]]:
        """Each part with its own values."""
        return [(part, local(values, joint)) for part, joint in self.parts]

    def log_prob(self, values: Values) -> Tensor:
        """Of each trial, one part after the other."""
        return torch.cat([part.log_prob(own) for part, own in self.at(values)])

    def joint(self, own: list[Values]) -> Values:
        """The values of each part, under their joint names."""
        pairs = zip(self.parts, own, strict=True)
        return {joint[name].name: v for (_, joint), values in pairs for name, v in values.items()}


def local[T](values: Mapping[str, T], joint: Mapping[str, Parameter]) -> dict[str, T]:
    return {own: values[p.name] for own, p in joint.items() if p.name in values}
