"""Averaging the likelihood over a criterion's prior, for the marginal likelihood.

The prior is the distribution of the rule's own variable, so every rate of saying yes is as likely
as any other. That spans the variable's range, and favours no rule for the scale that it works on.
"""

import numpy as np

from ppcnet.analysis.inference.joined import local
from ppcnet.analysis.inference.optimize import Surface
from ppcnet.analysis.models.criteria import Spread
from ppcnet.analysis.models.rules import RuleModel
from ppcnet.analysis.models.simulation import Simulation
from ppcnet.parameters import Values

DRAWS = 128
NODES = 10
"""On each side of the fitted criterion."""
RAREST = 0.003
"""A brief simulation cannot tell a smaller share of guesses from none."""


def criterion_factors(surface: Surface, values: Values) -> Values:
    """For each free criterion, the log of that average less the maximum, with all else held."""
    names = [p.name for p in surface.free if p.kind == "criterion"]
    parts = [
        (part, joint, part.simulation(local(values, joint), DRAWS))
        for part, joint in surface.likelihood.parts
        if names
    ]
    factors = {}
    for name in names:
        samples = [
            simulation.sample(part.criteria[own])
            for part, joint, simulation in parts
            for own in part.criteria
            if joint[own].name == name
        ]
        spread = Spread(*map(np.concatenate, zip(*samples, strict=True)))
        rates = _rates(spread.share_below(values[name]), spread.trials)
        log_likelihoods = [
            sum(
                _log_likelihood(part.model, simulation, local(values | {name: criterion}, joint))
                for part, joint, simulation in parts
            )
            for criterion in map(spread.quantile, rates)
        ]
        heights = np.exp(np.subtract(log_likelihoods, max(log_likelihoods)))
        factors[name] = float(np.log(np.trapezoid(heights, rates)))
    return factors


def _log_likelihood(model: RuleModel, simulation: Simulation, values: Values) -> float:
    p = model.probability(simulation, values)
    return float(p.lerp(model.guess, max(values["lapse"], RAREST)).log().sum())


def _rates(fitted: float, trials: float) -> np.ndarray:
    """Rates from 0 to 1, closest together within a binomial error of the fitted one."""
    error = 0.2 / np.sqrt(trials)
    ends = np.arcsinh(np.array([-fitted, 1 - fitted]) / error)
    steps = np.linspace(0, ends, NODES + 1)
    return np.unique((fitted + error * np.sinh(steps)).clip(0, 1))
