"""A model's likelihood as a plain function, for an optimizer or a sampler of your own."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ppcnet.analysis.inference.jobs import Job
from ppcnet.commands.fit import Fitter, Model, Subjects
from ppcnet.errors import InputError
from ppcnet.experiment.honouring import read_for
from ppcnet.experiment.reading import Overrides, Source
from ppcnet.parameters import Values
from ppcnet.spec import unknown

Given = ArrayLike | Mapping[str, float]
"""Values in the order of ``names``, or by name."""


class Likelihood:
    """The log likelihood of one subject's trials, as a function of a model's free parameters.

    Where it has to be simulated the draws are fixed, so the same values give the same result.

    Attributes:
        names: Of the free parameters, as in ``fits.csv``.
        bounds: The lowest and the highest value of each, ``(parameters, 2)``.

    Examples:
        >>> len(log_likelihood.per_trial([5, 9, 0.01]))
        200
    """

    def __init__(self, job: Job) -> None:
        self._job, self._free = job, [p for p in job.parameters if p.name not in job.fixed]
        self.names = [p.name for p in self._free]
        self.bounds = np.array([(p.low, p.high) for p in self._free]).reshape(-1, 2)

    def __call__(self, values: Given) -> float:
        """−∞ outside the bounds."""
        given = self._by_name(values)
        if any(p.admitted(given[p.name]) is None for p in self._free):
            return -math.inf
        return float(self.per_trial(given).sum(skipna=False))

    def per_trial(self, values: Given) -> pd.Series:
        """For each trial that is used, by its place among the selected rows."""
        return self._job.per_trial(self._complete(values))

    def simulate(self, values: Given, seed: int = 0) -> pd.DataFrame:
        """The same trials with this model's responses, under ppcnet's own names and codes."""
        return self._job.simulate(self._complete(values), seed)

    def __repr__(self) -> str:
        job = self._job
        return f"log likelihood of {job.model} for {job.subject.title}: {', '.join(self.names)}"

    def _by_name(self, values: Given) -> Values:
        if not isinstance(values, Mapping | pd.Series):
            if (numbers := np.ravel(values)).size != len(self.names):
                raise InputError(f"got {numbers.size} values; expected {', '.join(self.names)}")
            return dict(zip(self.names, map(float, numbers), strict=True))
        for name, value in values.items():
            if name in self._job.fixed and value != self._job.fixed[name]:
                raise InputError(f"{name} is fixed at {self._job.fixed[name]:g}")
            if name not in (*self.names, *self._job.fixed):
                raise InputError(unknown("parameter", name, self.names))
        if missing := [name for name in self.names if name not in values]:
            raise InputError(f"no value is given for {', '.join(missing)}")
        return {name: float(values[name]) for name in self.names}

    def _complete(self, values: Given) -> Values:
        given = self._by_name(values)
        for p in self._free:
            if (admitted := p.admitted(given[p.name])) is None:
                raise InputError(f"{p.name} is {given[p.name]:g}; expected {p.low:g} to {p.high:g}")
            given[p.name] = admitted
        return given | self._job.fixed


def likelihood(
    config: Source,
    data: Subjects | Sequence[Subjects],
    overrides: Overrides = (),
    *,
    model: Model | None = None,
) -> Likelihood:
    """What ``fit`` would maximize, for one subject and one model. The default is the first.

    Examples:
        >>> trials = ppcnet.simulate("search-fixed", ["subject.sigma=5"], trials=200)
        >>> log_likelihood = ppcnet.likelihood("search-fixed", trials, model="max_x")
        >>> log_likelihood.names
        ['sigma_0.04', 'criterion', 'lapse']
        >>> log_likelihood([5, 9, 0.01]) > log_likelihood([20, 9, 0.01])
        True
    """
    experiment = read_for("likelihood", config, overrides)
    names = [model] if model else experiment.task.observer_names[:1]
    jobs = list(Fitter(experiment, data, names, combined=False).jobs.values())
    if len({job.model for job in jobs}) > 1:
        raise InputError("a likelihood is of one model; set fit.precision to equal or variable")
    if len(jobs) > 1:
        titles = ", ".join(job.subject.title for job in jobs[:10])
        raise InputError(f"a likelihood is of one subject; select one of {titles} with fit.where")
    return Likelihood(jobs[0])
