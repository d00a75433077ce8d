"""Rules that a user writes for a task that they leave as it is."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.observers.choices import by_set_size
from ppcnet.observers.rules import Rule
from ppcnet.parameters import Parameter

OWN_RULES: dict[str, Rule] = {}
"""By name. Each function takes the task ahead of the evidence."""
BUILT_IN = {"optimal", "network", "random_pick", "poisson_like", "signed_max", "sum_d", "sum_x"}
BUILT_IN |= {f"max_{of}" for of in ("d", "d1", "d2", "d3", "x", "deviation", "difference")}


def rule(
    *parameters: Any, name: str | None = None, free_criterion: bool | None = None, unit: float = 1.0
) -> Any:
    """Make a function an observer, for any task that shows displays.

    The function takes the task, the evidence of trials of one set size, and a float for each
    parameter. It gives the decision variable, or the estimate. It goes by ``name``, or else by
    its own. The other options are those of ``Rule``.

    Examples:
        >>> @ppcnet.rule(ppcnet.Parameter("power", 0.5, 4))
        ... def nearest(task, evidence, power):
        ...     return -(evidence.measurement.abs() ** power).amin(-1)
        >>> len(ppcnet.simulate("search", ["subject.power=2"], observer="nearest", trials=5))
        5
    """

    def register(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        if not all(isinstance(p, Parameter) for p in parameters):
            raise InputError(
                'a rule takes parameters such as ppcnet.Parameter("exponent", 0.1, 10)'
            )
        called, names = name or function.__name__, [p.name for p in parameters]
        if called in BUILT_IN or not called.isidentifier():
            raise InputError(f"{called} cannot be the name of your rule; give another as name=")
        try:
            signature(function).bind(None, None, **dict.fromkeys(names))
        except TypeError:
            expected = ", ".join(["task", "evidence", *names])
            raise InputError(
                f"the rule must be defined as {function.__name__}({expected})"
            ) from None
        OWN_RULES[called] = Rule(function, free_criterion, unit, parameters=parameters)
        return function

    if len(parameters) == 1 and callable(parameters[0]):  # written without brackets
        return rule()(parameters[0])
    return register


def name_of(observer: Any) -> str:
    """Of an observer that is given by its name, or as a function."""
    if isinstance(observer, str):
        return observer
    for name, own in OWN_RULES.items():
        if own.variable is observer:
            return name
    if (name := getattr(observer, "__name__", observer)) in OWN_RULES:
        raise InputError(f"a later rule has taken the name {name}; give each its own, as name=")
    raise InputError(f"{name} is no rule; put @ppcnet.rule above its definition")


def apply(
    function: Callable[..., Tensor], task: Any, evidence: Evidence, **values: float
) -> Tensor:
    """A user's rule never sees padding, which it might take for items."""
    width = evidence.shown.shape[1]

    def checked(part: Evidence) -> Tensor:
        trials, items = part.natural.shape[1:3]
        variable = torch.as_tensor(function(task, part, **values))
        expected = task.variable_shape(trials, items)
        if variable.shape != expected:
            raise InputError(
                f"{function.__name__} gave shape {tuple(variable.shape)}, not {expected}"
            )
        if not variable.isfinite().all():
            raise InputError(
                f"{function.__name__} gave NaN or infinity{f' at {values}' if values else ''}; "
                "does it overflow? Work in logs, as with logsumexp"
            )
        variable = variable.to(part.natural)
        return pad(variable, (0, width - items)) if task.asks_location else variable

    if evidence.shown.all():
        return checked(evidence)
    return by_set_size(evidence.set_size, lambda size, rows: checked(evidence[rows, :size]))
