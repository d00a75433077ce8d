"""Is divisive normalization needed?"""

from itertools import product
from typing import Any

import pandas as pd

import ppcnet
from ppcnet.analysis.figures.charts import chart
from ppcnet.analysis.scoring.results import Result
from ppcnet.layers import DivisiveNormalization
from ppcnet.studies.rivals import best_rates, matched_units
from ppcnet.studies.running import Study

KINDS = ("lin", "quad", "ldn", "qdn", "mlp", "relu")
LOSS = "information loss (%)"


def run(study: Study) -> None:
    configs = study.size(["search"], ["search", "change-detection", "self-consistent"])
    seeds = range(study.size(1, 5))
    steps = study.size(300, 1200)
    cells: dict[tuple[str, str], dict[str, Any]] = {
        (config, kind): {
            "network.kind": kind,
            "network.units": matched_units(config, kind),
            "train.steps": steps,
        }
        for config, kind in product(configs, KINDS)
        if (config, kind) != ("self-consistent", "relu")  # with one item it is the same as mlp
    }

    rates = best_rates(study, {f"{c}/{k}": (c, changes) for (c, k), changes in cells.items()})
    for (config, kind), changes in cells.items():
        changes["train.learning_rate"] = rates[f"{config}/{kind}"]
    runs = {
        f"{c}/{k}/{seed}": (c, cells[c, k] | {"seed": seed})
        for (c, k), seed in product(cells, seeds)
    }

    rows: list[dict[str, Any]] = []
    for name, metrics in study.train(runs).items():
        config, kind, _ = name.split("/")
        row = {
            "task": config,
            "network": kind,
            "learning rate": cells[config, kind]["train.learning_rate"],
        }
        rows.append(row | {LOSS: 100 * metrics["information_loss"]})
        if kind == "qdn":
            cut = without_division(study, name).table.loc["network", "information_loss"]
            rows.append(row | {"network": "qdn, division cut", LOSS: 100 * cut})
    table = pd.DataFrame(rows)
    summary = table.groupby(["task", "network", "learning rate"], sort=False)[LOSS].agg(
        ["median", "min", "max", "count"]
    )
    medians = summary["median"].droplevel("learning rate")
    finding = " ".join(
        f"On {config}, qdn loses {medians[config]['qdn']:.2g}% and the best other, "
        f"{medians[config].drop('qdn').idxmin()}, {medians[config].drop('qdn').min():.2g}%."
        for config in configs
    )
    caption = (
        f"Information loss after {steps} steps at a matched number of parameters. quad is qdn "
        "relearned without division, and relu shares its weights over items."
    )
    trained = table[table["network"] != "qdn, division cut"]
    figure = chart(trained, caption, "network", LOSS, panel="task", log="y")
    study.add("ablation", "Information loss (%) by kind of network", finding, summary, loss=figure)


def without_division(study: Study, run: str) -> Result:
    """The trained network, with every denominator set to 1 and nothing relearned."""
    network = ppcnet.load(study.path(run))
    for layer in network.modules():
        if isinstance(layer, DivisiveNormalization):
            layer.roots.data.zero_()
    return ppcnet.evaluate(network.double(), ["evaluate.trials=5000"], config=study.path(run))
