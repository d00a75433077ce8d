"""Letting code that was written for the CPU draw its trials on a GPU."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only


def moved[T](parts: T, device: torch.device) -> T:
    """Every tensor within some tuples, dictionaries and dataclasses."""

    def move(part: Any) -> Any:
        if is_dataclass(part) and not isinstance(part, type):
            return replace(
                part, **moved({f.name: getattr(part, f.name) for f in fields(part)}, device)
            )
        return part.to(device) if isinstance(part, Tensor) else part

    found: T = tree_map(move, parts)
    return found


class Following(TorchFunctionMode):
    """Within it, a tensor on the CPU that meets one on the device is copied there.

    A task's constants and random numbers then follow its displays, so no task needs to know of
    devices. A tensor that is changed in place is never copied, since the change would be lost.
    """

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs, name = kwargs or {}, function.__name__
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
        if name == "to" or "out" in kwargs or all(x.is_cpu for x in tensors):
            return function(*args, **kwargs)
        in_place = name.startswith(("__i", "__setitem")) or (
            name.endswith("_") and "__" not in name
        )
        rest, kwargs = tree_map_only(Tensor, lambda x: x.to(self.device), (args[in_place:], kwargs))
        return function(*args[:in_place], *rest, **kwargs)
