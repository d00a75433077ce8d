"""The prior of each free parameter, and the coordinate along which it is sampled."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ppcnet.analysis.inference.fixing import rule_of
from ppcnet.errors import InputError
from ppcnet.numerics.statistics import Array
from ppcnet.parameters import Parameter

FORMS = {
    "uniform": "low, high",
    "log-uniform": "low, high",
    "normal": "mean, sd",
    "log-normal": "median, sd of the log",
    "beta": "a, b",
    "gamma": "shape, scale",
}
RATE_STEPS = 4.0
"""So many large steps take a criterion from always saying yes to never."""
TAIL = 1e-7
"""Of a stated prior, which is left out at each end."""


class Prior:
    """By default, uniform on the parameter's own scale.

    A criterion's is the distribution of the rule's variable, so that every rate of saying yes is as
    likely as any other. That favours no rule for the scale that it works on. Its coordinate is that
    rate, which the data fix whatever the noise.

    Args:
        stated: Such as ``beta(1, 9)``, over the parameter's value and cut off at its bounds.
    """

    def __init__(self, parameter: Parameter, stated: str | None = None) -> None:
        self.name, self.stated, self.is_rate = parameter.name, stated, False
        low, high = parameter.low, parameter.high
        self.scale, self.distribution = parameter, None
        if stated is not None:
            self.distribution = found = _distribution(parameter.name, stated)
            low, high = max(low, found.ppf(TAIL)), min(high, found.isf(TAIL))
            if not low < high:
                raise InputError(
                    f"the prior {stated} lies outside the bounds of {self.name}, "
                    f"{parameter.low:g} to {parameter.high:g}"
                )
            self._mass = found.cdf(high) - found.cdf(low)
            if parameter.knee:  # on which scale the density would be infinite at 0
                self.scale = replace(parameter, unit=parameter.knee)
        self.bounds = float(self.scale.position(low)), float(self.scale.position(high))
        if stated is None and parameter.kind == "criterion":
            self.is_rate, self.bounds = True, (0.0, RATE_STEPS)

    def values(self, coordinate: Array) -> Array:
        """Of the parameter; or for a rate, the share of the variable below the criterion."""
        if self.is_rate:
            return coordinate / RATE_STEPS
        return np.array([self.scale.value(u) for u in coordinate.tolist()])

    def log_density(self, coordinate: Array) -> Array:
        if self.distribution is None:
            return np.full(len(coordinate), -math.log(self.bounds[1] - self.bounds[0]))
        values = self.values(coordinate)
        slope = self.scale.unit or values
        return np.asarray(self.distribution.logpdf(values) + np.log(slope / self._mass))

    def __str__(self) -> str:
        p = self.scale
        if self.is_rate:
            return "every rate of giving either answer is as likely as any other"
        scale = "" if p.unit else f" in log √(value² + {p.knee:g}²)" if p.knee else " in the log"
        return f"{self.stated or 'uniform' + scale}, within {p.low:g} to {p.high:g}"


def prior_keys(parameter: Parameter, model: str, among_rivals: bool) -> list[str]:
    """Those of ``fit.priors`` that would apply to it, from the most particular."""
    models = [f"{model}.", f"{rule_of(model)}."]
    if not (parameter.of_rule and among_rivals):  # or a value means something else to each rule
        models.append("")
    return [whose + name for whose in models for name in parameter.names]


def prior_of(parameter: Parameter, keys: list[str], stated: Mapping[str, str]) -> Prior:
    return Prior(parameter, next((stated[key] for key in keys if key in stated), None))


def _distribution(name: str, stated: str) -> Any:
    from scipy import stats  # which is slow to import

    forms = ", ".join(f"{form}({numbers})" for form, numbers in FORMS.items())
    fault = InputError(f'the prior of {name} is "{stated}"; expected one of {forms}')
    match = re.fullmatch(r"\s*([a-z-]+)\s*\(([^,]+),([^,]+)\)\s*", stated.lower())
    if not match or match[1] not in FORMS:
        raise fault
    try:
        a, b = float(match[2]), float(match[3])
    except ValueError:
        raise fault from None
    found = {
        "uniform": lambda: stats.uniform(a, b - a),
        "log-uniform": lambda: stats.loguniform(a, b),
        "normal": lambda: stats.norm(a, b),
        "log-normal": lambda: stats.lognorm(b, scale=a),
        "beta": lambda: stats.beta(a, b),
        "gamma": lambda: stats.gamma(a, scale=b),
    }[match[1]]()
    with np.errstate(all="ignore"):
        if not np.isfinite(found.median()):
            raise InputError(f"the prior of {name} is {stated}, which is no distribution")
    return found
