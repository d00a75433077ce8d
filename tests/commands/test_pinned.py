"""What a seed gives must not drift. "python -m tests.commands.test_pinned" pins it anew."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import ppcnet
from ppcnet.experiment.schema import flatten
from ppcnet.trainers.batches import Batches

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
    scores = flatten({k: v[-1] if isinstance(v, list) else v for k, v in metrics.items()})
    # How a processor rounds decides the ties among a max rule's values, and among sure answers.
    return {key: value for key, value in scores if "max_" not in key and "auc_se" not in key}


def trained(line):
    """What training starts from. Its first steps follow eigenvectors that rounding decides."""
    experiment = ppcnet.read_config(*arguments(line))
    parts = Batches(experiment)[20] | experiment.initial_network().state_dict()
    return {
        name: float(x.flatten().double().abs() @ torch.arange(x.numel()).double().sqrt())
        for name, x in parts.items()
    }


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
    (trained, "self-consistent train.steps=8000"),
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
    # A search and a sampler end a little elsewhere when rounding differs.
    within = {"abs": 1} if function is fitted else {"rel": 1e-3, "abs": 1e-6}
    assert function(*given) == pytest.approx(json.loads(PINNED.read_text())[title(case)], **within)


if __name__ == "__main__":
    outputs = {title(case): case[0](*case[1:]) for case in CASES}
    lines = (f"{json.dumps(name)}: {json.dumps(found)}" for name, found in outputs.items())
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
