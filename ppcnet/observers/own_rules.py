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
"""By the name of each function, which takes the task ahead of the evidence."""


def rule(*parameters: Any, free_criterion: bool | None = None, unit: float = 1.0) -> Any:
    """Make a function an observer, under its own name, for any task that shows displays.

    The function takes the task, the evidence of trials of one set size, and a float for each
    parameter. It gives the decision variable, or the estimate. The options are those of ``Rule``.

    >>> import ppcnet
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
        name, names = function.__name__, [p.name for p in parameters]
        try:
            signature(function).bind(None, None, **dict.fromkeys(names))
        except TypeError:
            expected = ", ".join(["task", "evidence", *names])
            raise InputError(f"the rule must be defined as {name}({expected})") from None
        OWN_RULES[name] = Rule(function, free_criterion, unit, parameters=parameters)
        return function

    if len(parameters) == 1 and callable(parameters[0]):  # written without brackets
        return rule()(parameters[0])
    return register


def name_of(observer: Any) -> str:
    """Of an observer that is given by its name, or as a function."""
    if isinstance(observer, str):
        return observer
    name = getattr(observer, "__name__", "")
    if name not in OWN_RULES or OWN_RULES[name].variable is not observer:
        raise InputError(f"{name or observer} is no rule; put @ppcnet.rule above its definition")
    return name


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
