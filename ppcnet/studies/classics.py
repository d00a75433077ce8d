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
        restricted = {"task.gains": benchmark.restricted_gains, "task.shared_reliability": True}
        runs[f"{kind}/all"] = {"task": {"kind": kind}}, training
        runs[f"{kind}/restricted"] = {"task": {"kind": kind}}, training | restricted

    rows = []
    for name in study.train(runs):
        kind, gains = name.split("/")
        benchmark, every = (
            BENCHMARKS[kind],
            ppcnet.read_config({"task": {"kind": kind}}).flat()["task.gains"],
        )
        test = {
            "task.gains": every,
            "task.shared_reliability": False,
            "evaluate.trials": study.size(10_000, 100_000),
        }
        scores = 100 * ppcnet.evaluate(study.path(name), test).table.loc["network"]
        row = {
            "task": kind,
            "trained on": f"{gains} gains",
            "score": benchmark.score.replace("_", " "),
        }
        ours = {
            "ppcnet": scores[benchmark.score],
            "standard error": scores[f"{benchmark.score}_se"],
        }
        rows.append(row | ours | {"published": benchmark.published[gains == "restricted"]})
    table = pd.DataFrame(rows)
    table["ratio"] = table["ppcnet"] / table["published"]
    finding = " ".join(
        f"Trained on {gains}, the figures are {own.min():.2g} to {own.max():.2g} times the "
        "published ones."
        for gains, own in table.groupby("trained on")["ratio"]
    )
    tidy = table.melt(["task", "trained on"], ["ppcnet", "published"], "network", SCORE)
    caption = (
        "Lower is better. Ours are against the exact observer; the published ones are read off "
        "Orhan & Ma's Fig. 2."
    )
    plate = chart(tidy, caption, "task", SCORE, by="network", panel="trained on", log="y")
    study.add(
        "classics",
        f"Tested on all gains: {SCORE}",
        finding,
        table.set_index(["task", "trained on"]),
        scores=plate,
    )
