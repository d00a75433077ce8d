"""How often 95% intervals hold the truth, for subjects who are drawn from the priors."""

import argparse
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import ppcnet
from ppcnet.analysis.inference.priors import Prior
from ppcnet.runtime.seeds import stream


class Design(NamedTuple):
    config: str
    model: str
    trials: int
    priors: dict[str, str]
    simulated: dict[str, Any]
    fitted: dict[str, Any]


FITTED_AS = {
    "sigma_0.01": "sigma_1",
    "sigma_0.04": "sigma_2",
    "sigma_sensory_5": "sigma_sensory",
}
RULE = {"criterion": "normal(0, 0.5)", "lapse": "beta(1, 9)"}
DESIGNS = {
    "ridge": Design(
        "search-fixed",
        "optimal",
        1000,
        {"sigma": "log-normal(5, 0.5)"} | RULE,
        {},
        {},
    ),
    "two-noises": Design(
        "search",
        "optimal",
        400,
        {"sigma_0.01": "log-normal(10, 0.3)", "sigma_0.04": "log-normal(5, 0.3)"} | RULE,
        {"task.noise.sigmas": [5, 10]},
        {"fit.precision": "equal"},
    ),
    "estimates": Design(
        "self-consistent",
        "self-consistent",
        400,
        {
            "sigma_sensory_5": "log-normal(5, 0.4)",
            "sigma_memory": "gamma(4, 1.2)",
            "alpha": "uniform(8, 25)",
            "beta": "uniform(2, 20)",
            "sigma_motor": "uniform(2, 5)",
        },
        {"task.sigma_sensory": 5, "task.stimuli": list(range(-21, 22, 3))},
        {"fit.as_published": True},
    ),
}


def drawn(priors: dict[str, str], seed: int) -> dict[str, float]:
    rng = stream(seed, "truth")
    wide = {
        name: Prior(ppcnet.Parameter(name, -100, 100), stated) for name, stated in priors.items()
    }
    return {name: float(prior.distribution.ppf(rng.random())) for name, prior in wide.items()}


def subject(config: str, settings: dict[str, Any], trials: int) -> pd.DataFrame:
    """With its levels of noise named 1 and 2, and not for this subject's values."""
    table = ppcnet.simulate(config, settings, trials=trials)
    levels = table.filter(regex="^(reliability|noise)")
    if levels.stack().nunique() == 1:
        return table.drop(columns=levels.columns)
    first = settings["subject"]["sigma_0.01"] ** -2
    return table.assign(**(levels.sub(first).abs() > 1e-6).astype(int).add(1))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("designs", nargs="*", default=list(DESIGNS))
parser.add_argument("--subjects", type=int, default=100)
parser.add_argument(
    "--bootstrap", type=int, default=0, help="in place of the posterior, with the default priors"
)
parser.add_argument("--draws", type=int, default=400)
parser.add_argument("--jobs", type=int)
options, missed = parser.parse_args(), False

for name in options.designs:
    config, model, trials, priors, simulated, fitted = DESIGNS[name]
    truth = pd.DataFrame([drawn(priors, seed) for seed in range(options.subjects)])
    tables = [
        subject(config, simulated | {"seed": i, "subject": dict(own)}, trials).assign(
            subject=i, experiment=i
        )
        for i, own in truth.iterrows()
    ]
    how = (
        {"fit.bootstrap": options.bootstrap}
        if options.bootstrap
        else {
            "fit.posterior": True,
            "fit.priors": {FITTED_AS.get(key, key): prior for key, prior in priors.items()},
        }
    )
    # With a group for each subject, no combined subject is fitted.
    how |= {"fit.draws": options.draws, "fit.groups": list(truth.index), "fit.check_design": False}
    fits = ppcnet.fit(
        config, pd.concat(tables), fitted | how, models=model, jobs=options.jobs, progress=False
    ).table
    print(f"{name}: {np.sum(fits.get('posterior_ok', True) == 0)} posteriors not to be trusted")
    for key, values in truth.items():
        column = FITTED_AS.get(key, key)
        covered = ((fits[f"{column}_low"] <= values) & (values <= fits[f"{column}_high"])).mean()
        print(f"  {key}: {covered:.0%} (target: 90% to 99%)", flush=True)
        missed |= not 0.9 <= covered <= 0.99
if missed:
    raise SystemExit("target missed")
