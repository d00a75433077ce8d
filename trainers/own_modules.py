"""A user's module in a checkpoint, as plain data from which nothing is imported or run.

Its parts are listed with their attributes and the names of their classes. They are put together
again only from PyTorch's layers, from ours, and from classes that the user has already defined.
"""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.utils._pytree import tree_leaves

from ppcnet.errors import InputError
from ppcnet.networks import Architecture
from ppcnet.networks.calling import arguments, takes_mask, testing

PLAIN = (type(None), bool, int, float, str, torch.Size, torch.dtype, Tensor, nn.Parameter)
SEQUENCES = {kind.__name__: kind for kind in (list, tuple, set)}
MAPPINGS = {kind.__name__: kind for kind in (dict, OrderedDict)}
ACTIVATIONS = ("relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "tanh", "sigmoid", "square")
FUNCTIONS = {
    f"{home.__name__}.{name}": getattr(home, name)
    for home in (torch, nn.functional)
    for name in ACTIVATIONS
    if hasattr(home, name)
}
LAYER_HOMES = ("torch.nn.modules.", "ppcnet.layers.", "ppcnet.recurrence.", "ppcnet.networks.")
OUR_IMPORTS = ("torch.", "ppcnet.", "lightning.", "torchmetrics.", "pytorch_optimizer.")
"""Their other modules are there whether or not the user asked for them, so a file may name none."""
GIVE_IT = "give the module as it was built, with ppcnet.load(run, network=module) or --network"


def describe(module: nn.Module, inputs: tuple[Tensor, ...]) -> dict[str, Any]:
    """Its class, its parts unless they hold code, and its output for a few trials."""
    parts: Any
    try:
        parts = _listed(module, {})
    except _HoldsCode:
        parts = None
    trials = _examples(module, inputs)
    first = _output(module, trials, seed=0)
    # Noise that was drawn on a GPU, or by NumPy, would not be drawn alike on opening.
    repeats = torch.equal(first, _output(module, trials, seed=int(not first.is_cpu)))
    return {
        "name": _name(type(module)),
        "parts": parts,
        "settings": settings(module),
        "example": (trials, first) if repeats else None,
    }


def settings(module: nn.Module) -> dict[str, Any]:
    """Attributes such as a rate of dropout. A whole number may be a counter, and is left out."""
    return {
        f"{name}.{key}".lstrip("."): value
        for name, part in module.named_modules()
        for key, value in vars(part).items()
        if type(value) in (float, bool, str) and key != "training" and not key.startswith("_")
    }


def restore(
    stored: dict[str, Any], weights: dict[str, Tensor], module: nn.Module | None
) -> nn.Module:
    """The stored module, or the one that is given with the stored weights in it."""
    name = stored["name"][1]
    if module is None and stored["parts"] is not None:
        module = _rebuilt(stored["parts"], [])
    elif module is None:
        cls = _class(*stored["name"])
        try:
            with torch.random.fork_rng(devices=[]):
                module = cls()
        except TypeError:
            raise InputError(
                f"this run's {name} holds code, and needs arguments; {GIVE_IT}"
            ) from None
    before = {
        key: value.clone() for key, value in module.state_dict().items() if not is_lazy(value)
    }
    try:
        module.load_state_dict(weights)
        if stored["example"] is not None:
            inputs, expected = stored["example"]
            found, within = (
                _output(module, inputs, seed=0).cpu(),
                1e-3 * expected.abs().max() + 1e-6,
            )
            if found.shape != expected.shape or not (found - expected).abs().max() <= within:
                raise ValueError("it gives other answers")
    except Exception as error:
        module.load_state_dict(before, strict=False)
        why = " ".join(str(error).split())[:300]
        raise InputError(
            f"this {type(module).__name__} is not the {name} that was trained ({why}); undo any "
            f"change to its code, or {GIVE_IT}"
        ) from None
    return module


class _HoldsCode(Exception):
    """Such as a hook or a lambda."""


def _examples(module: nn.Module, inputs: tuple[Tensor, ...]) -> list[tuple[Tensor, ...]]:
    """A few trials, as the module is shown them: of each set size apart, unless it takes a mask."""
    counts, mask = inputs[0], inputs[-1]
    if mask.dtype != torch.bool or takes_mask(module):
        return [tuple(x[:16].clone() for x in inputs)]
    sizes = mask.sum(-1)
    return [(counts[sizes == size][:4, :size].clone(),) for size in sizes.unique().tolist()]


def _output(module: nn.Module, examples: list[tuple[Tensor, ...]], seed: int) -> Tensor:
    device = next(module.parameters()).device
    with testing(module, seed):
        moved = (tuple(x.to(device) for x in inputs) for inputs in examples)
        outputs = [module(*arguments(module, inputs)) for inputs in moved]
    return torch.cat([part.flatten().double() for part in tree_leaves(outputs)]).nan_to_num(0, 0, 0)


def _listed(value: Any, seen: dict[int, int]) -> Any:
    kind = type(value).__name__
    if type(value) in PLAIN:
        return "plain", value
    if type(value) in SEQUENCES.values():
        return kind, [_listed(item, seen) for item in value]
    if type(value) in MAPPINGS.values():
        return kind, [_listed(pair, seen) for pair in value.items()]
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "biuf":
        return "array", torch.tensor(value)
    if type(value) is Architecture:
        return "architecture", value.model_dump()
    if isinstance(value, nn.Module) and _may_be_named(type(value)):
        if id(value) in seen:
            return "again", seen[id(value)]
        seen[id(value)] = len(seen)
        return "module", (_name(type(value)), _listed(value.__getstate__(), seen))
    for name, function in FUNCTIONS.items():
        if value is function:
            return "function", name
    raise _HoldsCode


def _rebuilt(listed: Any, made: list[nn.Module]) -> Any:
    match listed:
        case "plain", value:
            return value
        case "array", values:
            return values.numpy()[()]
        case "architecture", settings:
            return Architecture(**settings)
        case "function", name:
            return FUNCTIONS[name]
        case "again", index:
            return made[index]
        case "module", (name, state):
            module = object.__new__(_class(*name))
            made.append(module)
            module.__setstate__(_rebuilt(state, made))
            return module
    kind, items = listed
    return (SEQUENCES | MAPPINGS)[kind](_rebuilt(item, made) for item in items)


def _name(cls: type) -> tuple[str, str]:
    return cls.__module__, cls.__name__


def _may_be_named(cls: type) -> bool:
    home = f"{cls.__module__}."
    return home.startswith(LAYER_HOMES) or not home.startswith(OUR_IMPORTS)


def _class(home: str, name: str) -> type[nn.Module]:
    """A user's file may have moved, so their class goes by its name, and the newest one wins."""
    named = [cls for cls in _subclasses(nn.Module) if cls.__name__ == name and _may_be_named(cls)]
    same_home = [cls for cls in named if cls.__module__ == home]
    users = [cls for cls in named if not f"{cls.__module__}.".startswith(OUR_IMPORTS)]
    if found := same_home if f"{home}.".startswith(OUR_IMPORTS) else users:
        return found[-1]
    raise InputError(
        f"this run's network has a class of your own, {name}; name its file with --task-file, or "
        "import it in Python"
    )


def _subclasses(cls: type[nn.Module]) -> Iterator[type[nn.Module]]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
