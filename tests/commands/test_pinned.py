"""What a seed gives must not drift. "python -m tests.commands.test_pinned" pins it anew."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

import ppcnet
from ppcnet.experiment.schema import flatten

PINNED = Path(__file__).with_name("pinned.json")
STORED = Path(__file__).parents[1] / "trainers/stored"
ESTIMATOR = "self-consistent task.sigma_motor=3 task.lapse=0.05"
DECIDER = "task.noise.sigmas=4,10 task.set_sizes=2,4 task.lapse=0.05"


def arguments(line):
    config, *overrides = line.split()
    return {"task": {"kind": config}} if config == "cue-combination" else config, overrides


def simulated(line, observer=None):
    """A sum that changes if any one cell does."""
    table = ppcnet.simulate(*arguments(line), trials=300, observer=observer).drop(columns="subject")
    return (table.fillna(0).T @ np.sqrt(table["trial"])).to_dict()


def scored(run):
    metrics = ppcnet.evaluate(run, ["evaluate.trials=2000"]).metrics
    return dict(flatten({k: v[-1] if isinstance(v, list) else v for k, v in metrics.items()}))


def trained(line):
    config, overrides = arguments(f"{line} train.steps=4 evaluate.trials=100 train.device=cpu")
    with TemporaryDirectory() as out:
        ppcnet.train(config, [*overrides, "evaluate.figures=false"], out=out, progress=False)
        return scored(out)


def fitted(line, model):
    config, design = arguments(line)
    table = ppcnet.simulate(config, design, trials=300, observer=model.partition(":")[0])
    row = ppcnet.fit(config, table, ["fit.starts=1"], models=model, progress=False).table.iloc[0]
    return row[["n_parameters", "log_likelihood", "log_marginal_likelihood"]].to_dict()


def predicted(line):
    return ppcnet.predict(*arguments(line), stimuli=[-3, 9]).table.sum().to_dict()


CASES = [
    (simulated, "search task.lapse=0.1"),
    (simulated, f"search-2afc {DECIDER} task.noise.tau=0.01", "max_d"),
    (simulated, f"change-detection {DECIDER}", "max_x"),
    (simulated, "localization task.set_sizes=2,4 task.lapse=0.1", "random_pick"),
    (simulated, "categorization", "max_d3"),
    (simulated, "cue-combination"),
    (simulated, ESTIMATOR, "no-memory"),
    (simulated, f"{ESTIMATOR} task.category_given=true task.sigma_boundary=4", "full"),
    (simulated, f"{ESTIMATOR} task.observer_input=spikes task.boundary_shifts=-6,6"),
    (scored, STORED / "search"),
    (scored, STORED / "self-consistent"),
    (trained, "localization task.set_sizes=2,4"),
    (trained, "cue-combination train.targets=labels"),
    (trained, "self-consistent"),
    (fitted, f"search-fixed {DECIDER}", "max_x"),
    (fitted, f"localization {DECIDER}", "optimal:variable"),
    (fitted, f"{ESTIMATOR} task.stimuli=-9,-3,0,3,9", "self-consistent"),
    (predicted, ESTIMATOR),
]


def title(case):
    return " ".join(getattr(part, "__name__", getattr(part, "name", part)) for part in case)


@pytest.mark.evidence
@pytest.mark.parametrize("case", CASES, ids=title)
def test_output_is_as_pinned(case):
    function, *given = case
    # A search, a sampler and a gradient step all end a little elsewhere when rounding differs.
    within = {fitted: {"abs": 1}, trained: {"rel": 0.02, "abs": 1e-3}}
    expected = json.loads(PINNED.read_text())[title(case)]
    assert function(*given) == pytest.approx(
        expected, **within.get(function, {"rel": 1e-3, "abs": 1e-6})
    )


if __name__ == "__main__":
    outputs = {title(case): case[0](*case[1:]) for case in CASES}
    lines = (f"{json.dumps(name)}: {json.dumps(found)}" for name, found in outputs.items())
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
