"""All that is reported of one model and one subject, from the peak to the intervals."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from ppcnet.analysis.inference.anchored_search import AnchoredSearch
from ppcnet.analysis.inference.bootstrap import bootstrap, linear_bootstrap
from ppcnet.analysis.inference.draws import ENDS, Draws
from ppcnet.analysis.inference.joined import Joined
from ppcnet.analysis.inference.optimize import Search
from ppcnet.analysis.inference.paired import PairedTarget
from ppcnet.analysis.inference.priors import Prior
from ppcnet.analysis.inference.sampling import Effort, Sampler
from ppcnet.analysis.inference.table import Record
from ppcnet.analysis.inference.targets import SimulatedTarget, Target
from ppcnet.experiment.schema import Fitting
from ppcnet.numerics.statistics import Array
from ppcnet.parameters import Values

AT_BOUND = 1e-3
AS_GOOD = 1.92
"""Log units below the peak within which a value cannot be ruled out at 5%."""
FEWEST_DRAWS, HEAVIEST_TAIL = 100, 0.7
"""Effective draws, and the Pareto k, past which a posterior is not to be trusted."""


class Estimation:
    """Finds the peak as it is made.

    Attributes:
        values: Of all the parameters, at the peak.
    """

    def __init__(self, likelihood: Joined, fixed: Values, options: Fitting, rng: Generator) -> None:
        self.likelihood, self.fixed, self.options, self.rng = likelihood, fixed, options, rng
        self.is_simulated = likelihood.parts[0][0].is_simulated
        self.search = (AnchoredSearch if self.is_simulated else Search)(likelihood, fixed, options)
        self.surface = self.search.surface
        self.peak, self.how_found = self.search.run(rng)
        self.by_trial = self.search.per_trial(self.values)

    @property
    def values(self) -> Values:
        return self.surface.values(self.peak.position)

    def record(self, priors: list[Prior]) -> Record:
        """Its row lacks only the names of the subject and the model."""
        draws = self._draws(priors) if priors else None
        values, (position, height, converged) = self.values, self.peak
        n, k, (low, high) = len(self.by_trial), len(priors), self.surface.bounds.T
        evidence, se = draws.evidence if draws else (height, 0.0)
        bounded = (position < low + AT_BOUND) | (position > high - AT_BOUND)
        at_bound = [prior.name for prior, at in zip(priors, bounded, strict=True) if at]
        vague = draws.not_identified if draws else []
        tests = [part.goodness_of_fit(own, self.rng) for part, own in self.likelihood.at(values)]
        row: dict[str, Any] = {
            "n_trials": n,
            "n_parameters": k,
            "log_likelihood": height,
            "aic": 2 * k - 2 * height,
            "bic": k * math.log(n) - 2 * height,
            "converged": converged and not (draws and draws.lie_above(height)),
            **values,
            **self._derived(values),
            "log_marginal_likelihood": evidence,
            "log_marginal_likelihood_se": se,
            **self.how_found,
            "goodness_of_fit_p": min(1.0, len(tests) * min(tests)),
            "at_bound": " ".join(at_bound),
            "not_identified": " ".join(vague),
        }
        intervals, kept = {}, None
        if draws and self.options.posterior:
            draws, pareto_k = draws.smoothed()
            quantities = self._quantities(draws.values.to_dict("records"))
            row["effective_draws"], row["pareto_k"] = draws.effective_size, pareto_k
            row["posterior_ok"] = draws.effective_size >= FEWEST_DRAWS and pareto_k < HEAVIEST_TAIL
            rows = draws.evenly_weighted(self.options.draws, self.rng)
            row |= quantities.iloc[rows].median().add_suffix("_median").to_dict()
            kept = quantities.iloc[rows].to_dict("list")
        if draws and self._gives_intervals:
            intervals = self._intervals(draws, vague, at_bound)
        for name, (row_low, row_high) in intervals.items():
            row[f"{name}_low"], row[f"{name}_high"] = float(row_low), float(row_high)
        index = np.concatenate([part.trials.index for part, _ in self.likelihood.parts])
        return Record(values, row, self.by_trial[index.argsort()].tolist(), kept)

    @property
    def _gives_intervals(self) -> bool:
        return self.options.posterior or self.options.bootstrap > 0

    def _draws(self, priors: list[Prior]) -> Draws:
        """If they show that the search stopped short of the top, it goes on from the best."""
        model, effort = (self.likelihood, self.fixed, priors), Effort.for_evidence(len(priors))
        target = SimulatedTarget(*model) if self.is_simulated else Target(*model)
        if self._gives_intervals:
            effort = Effort.for_draws(self.options.draws)
        elif self.is_simulated:
            target = PairedTarget(*model, self.by_trial, self.how_found["log_likelihood_se"])
        sampler = Sampler(
            target, effort, self.rng, self.is_simulated and self.options.bootstrap > 0
        )
        draws = sampler.run([self.values, *self.search.contenders()[1:]])
        if draws.lie_above(self.peak.log_likelihood) or not self.peak.converged:
            peak, how_found = self.search.finish(self.surface.position(draws.best), self.rng)
            error = how_found.get("log_likelihood_se", 0)
            if peak.log_likelihood > self.peak.log_likelihood - error:
                self.peak, self.how_found = peak, self.how_found | how_found
                self.by_trial = self.search.per_trial(self.values)
        return draws

    def _intervals(self, draws: Draws, vague: list[str], at_bound: list[str]) -> dict[str, Array]:
        """Along a ridge a posterior only repeats its prior, and a refit stays where it started.

        So the interval of a vague parameter is widened to hold every draw that fits as well as the
        peak. Resampling says too little at a bound, too, so there the posterior's is added.
        """
        drawn, intervals = self._quantities(draws.values.to_dict("records")), {}
        refits = self._quantities(self._refits(draws)) if self.options.bootstrap else None
        as_good = draws.log_likelihood > self.peak.log_likelihood - AS_GOOD + draws.noise
        for name, own in drawn.items():
            ends = list(own[as_good]) if name in vague else []
            is_derived = name not in self.likelihood.parameters
            if refits is None or name in (*vague, *at_bound) or (vague and is_derived):
                ends += list(draws.interval(own))
            if refits is not None:  # Weibull's positions keep the coverage when samples are few
                ends += [*np.quantile(refits[name], ENDS, method="weibull"), *own[as_good]]
            intervals[name] = np.array([min(ends), max(ends)])
        return intervals

    def _refits(self, draws: Draws) -> list[Values]:
        samples, values = self.options.bootstrap, self.values
        if self.is_simulated:
            return list(linear_bootstrap(draws, values, samples, self.rng))
        starts = [self.peak.position, *map(self.surface.position, self.search.rivals(values))]
        return list(bootstrap(self.surface, starts, len(self.by_trial), samples, self.rng))

    def _quantities(self, samples: list[Values]) -> pd.DataFrame:
        """The free parameters, and what follows from them."""
        table = pd.DataFrame([values | self._derived(values) for values in samples])
        return table.drop(columns=list(self.fixed))

    def _derived(self, values: Values) -> Values:
        shared = {
            p: values[name] for name, p in self.likelihood.parameters.items() if p.part is None
        }
        return dict(self.likelihood.parts[0][0].derived(shared))
