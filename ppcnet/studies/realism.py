"""Does the result survive real neurons, spikes and Dale's law?"""

from itertools import product
from typing import Any

import pandas as pd

from ppcnet.analysis.figures.charts import chart
from ppcnet.studies.rivals import best_rates, matched_units
from ppcnet.studies.running import Study
from ppcnet.tasks.base import POISSON_LIKE

KINDS = ("qdn", "ldn", "quad", "relu")
LOSS = "information loss (%)"
VARIED = {"neurons": 40, "scatter": 1, "width_sd": 0.5, "height_sd": 0.5}
TOGETHER = {"task.population": VARIED | {"baseline": 0.1, "gain_sd": 0.5}}
FEATURES: dict[str, dict[str, Any]] = {
    "ideal": {},
    "baseline": {"task.population.baseline": 0.1},
    "varied": {"task.population": VARIED},
    "crowded": {"task.population.crowding": 0.7},
    "sharpening": {"task.population.sharpening": 0.5},
    "gamma": {"task.population.gain_sd": 0.5},
    "differential": {"task.population.differential": 5},
    "gain-range": {"task.gains": [0.1, 100], "task.gain_distribution": "log-uniform"},
    "together": TOGETHER,
    "dale": {"network.dale": True},
}


def run(study: Study) -> None:
    features = study.size({name: FEATURES[name] for name in ("ideal", "together")}, FEATURES)
    table = compare(study, "neurons", features, tuned_on=["together", "dale"])
    medians = table.pivot_table(LOSS, "neurons", "network", aggfunc="median", sort=False)
    finding = " ".join(
        f"{kind} loses {own.min():.2g}% to {own.max():.2g}% (most with {own.idxmax()})."
        for kind, own in medians.items()
    )
    caption = (
        "Information loss in search. together is varied neurons with a baseline and a gamma "
        f"factor. {POISSON_LIKE} is no network, but the observer who takes the code for ideal."
    )
    figure = chart(table, caption, "neurons", LOSS, by="network", log="y")
    study.add("neurons", f"Real neurons: median {LOSS}", finding, medians, loss=figure)

    budgets = {str(n): {"network.spikes": n} for n in study.size([100], [10, 100, 1000])}
    table = compare(study, "spikes", budgets, tuned_on=["100"]).astype({"spikes": int})
    medians = table.pivot_table(LOSS, "spikes", "network", aggfunc="median", sort=False)
    finding = " ".join(
        f"With {spikes} spikes the best is {own.idxmin()}, which loses {own.min():.2g}%."
        for spikes, own in medians.iterrows()
    )
    caption = "Information loss in search, against the spikes of each hidden population on a trial."
    figure = chart(table, caption, "spikes", LOSS, by="network", log="xy")
    study.add("spikes", f"Spikes in every layer: median {LOSS}", finding, medians, loss=figure)


def compare(
    study: Study, axis: str, conditions: dict[str, dict[str, Any]], tuned_on: list[str]
) -> pd.DataFrame:
    """Every kind at one size. A condition that is not tuned on takes the first one's rates."""
    budget = {
        "train.steps": study.size(300, 800),
        "evaluate.trials": study.size(5000, 20_000),
        "task.observers": "optimal",
    }
    cells = {
        f"{axis}/{name}/{kind}": changes
        | budget
        | {"network.kind": kind, "network.units": matched_units("search", kind, changes)}
        for (name, changes), kind in product(conditions.items(), KINDS)
    }
    tuned = {cell: ("search", own) for cell, own in cells.items() if cell.split("/")[1] in tuned_on}
    rates, runs = best_rates(study, tuned), {}
    for (cell, changes), seed in product(cells.items(), range(study.size(1, 3))):
        rate = rates.get(cell) or rates[f"{axis}/{tuned_on[0]}/{changes['network.kind']}"]
        runs[f"{cell}/{seed}"] = "search", changes | {"train.learning_rate": rate, "seed": seed}

    rows = []
    for run, metrics in study.train(runs).items():
        _, name, kind, _ = run.split("/")
        rows.append({axis: name, "network": kind, LOSS: 100 * metrics["information_loss"]})
        if kind == KINDS[0] and (wrong := metrics["observers"].get(POISSON_LIKE)):
            rows.append(
                {axis: name, "network": POISSON_LIKE, LOSS: 100 * wrong["information_loss"]}
            )
    return pd.DataFrame(rows)
