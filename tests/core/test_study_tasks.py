"""The tasks that only studies use, against sums of Poisson probabilities."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

import ppcnet
from ppcnet.runtime.seeds import stream

S = np.linspace(-70, 70, 2801)


def sampled(kind, **settings):
    task = ppcnet.read_config({"task": {"kind": kind, **settings}}).task
    return task, task.sample(4, stream(0, "classics"))


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    "kind",
    ["cue-combination", "coordinate-transformation", "binary-categorization", "causal-inference"],
)
def test_classics(kind, shared):
    task, trials = sampled(kind, shared_reliability=shared)
    tuning = np.exp(-((S[:, None] - np.linspace(-40, 40, 50)) ** 2) / 200)
    flat = np.clip((20.025 - abs(S)) / 0.05, 0, 1)
    normal = {sd: stats.norm.pdf(S, 0, sd) * 0.05 for sd in (3, 10, 12)}
    for counts, got in zip(trials.counts.numpy(), task.optimal(trials.evidence), strict=True):
        by_gain = [
            {g: stats.poisson.pmf(r, g * tuning).prod(1) for g in task.gains} for r in counts
        ]
        top = bottom = 0
        for gains in product(task.gains, repeat=len(counts)):
            if shared and len(set(gains)) > 1:
                continue
            a, b = by_gain[0][gains[0]], by_gain[-1][gains[-1]]
            terms = {
                "cue-combination": (a * b * S @ flat, a * b @ flat),
                "coordinate-transformation": (
                    (a * S @ flat) * (b @ flat) + (a @ flat) * (b * S @ flat),
                    (a @ flat) * (b @ flat),
                ),
                "binary-categorization": (a @ normal[12], a @ normal[3]),
                "causal-inference": (a * b @ normal[10], (a @ normal[10]) * (b @ normal[10])),
            }[kind]
            top, bottom = top + terms[0], bottom + terms[1]
        expected = top / bottom if kind.startswith(("cue", "coord")) else np.log(top / bottom)
        assert float(got) == pytest.approx(expected, abs=1e-3)


def test_contrast_that_sharpens_tuning():
    """As version 0.1.0 stored it."""
    stored = {
        "gains": [0.5, 3],
        "concentrations": [1, 4],
        "population": {"kind": "circle", "concentration": 2},
    }
    task, trials = sampled("search-contrast", **stored)
    cosine = np.cos(np.radians(2 * (np.arange(180)[:, None] - 9 * np.arange(20))))
    counts = trials.counts.numpy()[:, :, None]
    likelihood = sum(
        stats.poisson.pmf(counts, g * np.exp(k * (cosine - 1))).prod(-1)
        for g, k in ((0.5, 1), (3, 4))
    )
    expected = np.log((likelihood[..., 0] / likelihood.mean(-1)).mean(-1))
    np.testing.assert_allclose(task.optimal(trials.evidence), expected, atol=1e-6)
    task.require_sound()


def test_an_estimation_task_trains_and_simulates(tmp_path):
    config = {
        "task": {"kind": "cue-combination"},
        "train": {"steps": 300},
        "evaluate": {"trials": 5000},
    }
    result = ppcnet.train(config, out=tmp_path, progress=False)
    network, optimal = result.table.loc[["network", "optimal"], "rms_from_stimulus"]
    assert result.metrics["excess_error"] == pytest.approx(network / optimal - 1, abs=0.01)
    assert result.metrics["excess_error"] < 0.1
    table = ppcnet.simulate(tmp_path, trials=500)
    assert table["estimate"].corr(table["value"]) > 0.9
