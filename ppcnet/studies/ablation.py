"""Is divisive normalization needed?"""

from itertools import product
from typing import Any

import pandas as pd

import ppcnet
from ppcnet.analysis.figures.charts import chart
from ppcnet.analysis.scoring.results import Result
from ppcnet.layers import DivisiveNormalization
from ppcnet.studies.running import Study

KINDS = ("lin", "quad", "ldn", "qdn", "mlp", "relu")
LOSS = "information loss (%)"


def run(study: Study) -> None:
    configs = study.size(["search"], ["search", "change-detection", "self-consistent"])
    rates, seeds = study.size([0.003, 0.02], [0.001, 0.005, 0.025]), range(study.size(1, 5))
    steps = study.size(300, 1200)
    cells = {
        (config, kind): {
            "network.kind": kind,
            "network.units": matched_units(config, kind),
            "train.steps": steps,
        }
        for config, kind in product(configs, KINDS)
        if (config, kind) != ("self-consistent", "relu")  # with one item it is the same as mlp
    }

    # Each kind gets its best learning rate, chosen on a seed that is not reported.
    tuning = study.train(
        {
            f"tuning/{config}/{kind}/{rate}": (
                config,
                changes | {"train.learning_rate": rate, "seed": 99},
            )
            for ((config, kind), changes), rate in product(cells.items(), rates)
        }
    )
    for (config, kind), changes in cells.items():
        losses = {
            r: tuning.get(f"tuning/{config}/{kind}/{r}", {}).get("information_loss", 1e9)
            for r in rates
        }
        changes["train.learning_rate"] = min(losses, key=losses.__getitem__)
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


def matched_units(config: str, kind: str) -> int:
    """The width at which a kind has about as many parameters as the config's own network."""
    experiment = ppcnet.read_config(config)

    def size(**changes: Any) -> int:
        network = experiment.task.network(experiment.network.model_copy(update=changes))
        return sum(parameter.numel() for parameter in network.parameters())

    target = size()
    return min(range(2, 72), key=lambda units: abs(size(kind=kind, units=units) - target))


def without_division(study: Study, run: str) -> Result:
    """The trained network, with every denominator set to 1 and nothing relearned."""
    network = ppcnet.load(study.path(run))
    for layer in network.modules():
        if isinstance(layer, DivisiveNormalization):
            layer.roots.data.zero_()
    return ppcnet.evaluate(network.double(), ["evaluate.trials=5000"], config=study.path(run))
