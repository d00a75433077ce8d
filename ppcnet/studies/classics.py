"""Four benchmarks of Orhan & Ma 2017, learned from labels and tested on all gains."""

from typing import Any, NamedTuple

import pandas as pd

import ppcnet
from ppcnet.analysis.figures.charts import chart
from ppcnet.studies.running import Study


class Benchmark(NamedTuple):
    """The published figures are percentages, with all gains and with restricted ones."""

    score: str
    restricted_gains: list[float]
    published: tuple[float, float]


BENCHMARKS = {
    "cue-combination": Benchmark("excess_error", [0.25, 1.25], (1.0, 2.3)),
    "coordinate-transformation": Benchmark("excess_error", [0.25, 1.25], (1.1, 2.3)),
    "binary-categorization": Benchmark("information_loss", [1.68], (1.5, 4.1)),
    "causal-inference": Benchmark("information_loss", [0.5, 2.5], (1.5, 12.2)),
}
SCORE = "loss or excess error (%)"


def run(study: Study) -> None:
    training = {
        "train.targets": "labels",
        "train.steps": study.size(500, 5000),
        "train.batch_size": study.size(1024, 2048),
    }
    runs: dict[str, Any] = {}
    for kind, benchmark in BENCHMARKS.items():
        config = {"task": {"kind": kind}}
        restricted = {"task.gains": benchmark.restricted_gains, "task.shared_reliability": True}
        runs[f"{kind}/all/0"] = config, training
        # From a single gain a network has to extrapolate, and how well varies with the seed.
        for seed in range(study.size(1, 5) if len(benchmark.restricted_gains) == 1 else 1):
            runs[f"{kind}/restricted/{seed}"] = config, training | restricted | {"seed": seed}

    table = pd.DataFrame(score(study, name) for name in study.train(runs))
    groups = table.groupby(["task", "trained on"], sort=False)
    summary = groups["ppcnet"].agg(["median", "min", "max", "count"])
    summary["published"] = groups["published"].first()
    summary["ratio"] = summary["median"] / summary["published"]
    finding = " ".join(
        f"Trained on {gains}, the medians are {own.min():.2g} to {own.max():.2g} times the "
        "published figures."
        for gains, own in summary.groupby("trained on")["ratio"]
    )
    tidy = table.melt(["task", "trained on"], ["ppcnet", "published"], "network", SCORE)
    caption = (
        "Excess RMS error for the two estimates, and information loss for the two decisions. Ours "
        "are against the exact observer; the published ones are read off Orhan & Ma's Fig. 2."
    )
    figure = chart(tidy, caption, "task", SCORE, by="network", panel="trained on", log="y")
    study.add("classics", f"Tested on all gains: {SCORE}", finding, summary, scores=figure)


def score(study: Study, run: str) -> dict[str, Any]:
    kind, gains, _ = run.split("/")
    test = {
        "task.gains": ppcnet.read_config({"task": {"kind": kind}}).flat()["task.gains"],
        "task.shared_reliability": False,
        "evaluate.trials": study.size(10_000, 100_000),
    }
    scores = ppcnet.evaluate(study.path(run), test).table.loc["network"]
    return {
        "task": kind,
        "trained on": f"{gains} gains",
        "ppcnet": 100 * scores[BENCHMARKS[kind].score],
        "published": BENCHMARKS[kind].published[gains == "restricted"],
    }
