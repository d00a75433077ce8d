"""The figures of Ma et al. 2015 by simulation, and its model comparisons on human trials."""

import os
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.special import ndtri

import ppcnet
from ppcnet.analysis.auc import auc_by_external_noise
from ppcnet.analysis.data.sources import URLS
from ppcnet.analysis.figures.charts import chart
from ppcnet.noise import MeasurementNoise
from ppcnet.studies.running import Study
from ppcnet.tasks import Search

DISTRACTORS = {"±5°": [-5, 5], "5°": [5], "5° or 10°": [5, 10], "±10°": [-10, 10]}
HUMANS: dict[str, tuple[str, str, str, list[str]]] = {
    "shen": (
        "Fig. 4: Shen & Ma 2016",
        "categorization-homogeneous",
        "shen2016",
        ["fit.where.in_paper=1"],
    ),
    "homogeneous": (
        "Mazyar et al. 2013, homogeneous",
        "search-homogeneous",
        "mazyar2013",
        ["fit.where.condition=homogeneous", "fit.where.in_paper=1"],
    ),
    "uniform": (
        "Mazyar et al. 2013, uniform",
        "search",
        "mazyar2013",
        ["fit.where.condition=uniform"],
    ),
    "ellipse": (
        "As Fig. 5: Yoo et al. 2021",
        "change-detection",
        "yoo2021",
        ["fit.where.condition=ellipse", "fit.decision_noise=true"],
    ),
}
"""For each comparison: its title, config, data set and options."""
VERSIONS: tuple[tuple[str, str, list[str]], ...] = (
    ("", "as published", ["fit.as_published=true"]),
    ("_default", "with every rule free to be biased", []),
)
"""The two ways in which each is fitted: the suffix of its table, its title and its options."""


def run(study: Study) -> None:
    for figure in (external_noise, distractor_sets, categorization, change_detection, network):
        figure(study)
    for name, (title, config, data, options) in HUMANS.items():
        table = trials_of(data)
        if isinstance(table, Path) and (study.quick or not table.exists()):
            study.add(
                name,
                title,
                f"Left out: it needs the full form, and {data}/trials.csv in PPCNET_DATA.",
                None,
            )
            continue
        for suffix, models, changes in VERSIONS[: study.size(1, 2)]:
            fits = study.fit(config, table, [*options, *changes])
            leads = fits.readable_comparison["log marginal likelihood"].iloc[1:]
            finding = "In log marginal likelihood the optimal rule leads " + " and ".join(
                f"{rule} by {lead}" for rule, lead in leads.items()
            )
            shown = fits.readable_comparison
            study.add(name + suffix, f"{title}, {models}", finding + ".", shown, **fits.figures)


def trials_of(data: str) -> str | Path:
    """The name of a data set that is downloaded, or the file of one that the user provides."""
    return data if data in URLS else Path(os.environ.get("PPCNET_DATA", ""), data, "trials.csv")


def simulated(study: Study, config: str, rule: str, **task: Any) -> pd.DataFrame:
    changes = {f"task.{key}": value for key, value in task.items()}
    return pd.DataFrame(
        ppcnet.simulate(config, changes, trials=study.size(20_000, 200_000), observer=rule)
    )


def external_noise(study: Study) -> None:
    task = ppcnet.read_config("search-gaussian").task
    assert isinstance(task, Search)
    spreads, noise = [1, 2, 4, 8, 16, 32, 64], MeasurementNoise(sigmas=(3,))
    wide = pd.DataFrame(
        {
            rule: auc_by_external_noise(task, rule, noise, spreads)["auc"]
            for rule in task.observer_names
        }
    )
    tidy = (
        wide.rename_axis("external noise (°)")
        .reset_index()
        .melt("external noise (°)", var_name="rule", value_name="area under ROC")
    )
    finding = (
        f"At σ = 3°, max_d stays within {(wide['optimal'] - wide['max_d']).max():.3f} of the "
        "optimal area."
    )
    figure = chart(
        tidy,
        "Each rule's sensitivity, as the distractors spread out about the target.",
        "external noise (°)",
        "area under ROC",
        "rule",
        log="x",
    )
    study.add("auc", "Fig. 1C: area under ROC against external noise", finding, wide, curves=figure)


def distractor_sets(study: Study) -> None:
    rows = {}
    for name, values in DISTRACTORS.items():
        design = {"distractor": {"kind": "discrete", "values": values}, "noise": {"sigmas": 3}}
        rates = (
            simulated(study, "search-discrete", "optimal", **design)
            .groupby("target_present")["response"]
            .mean()
        )
        places = simulated(study, "search-discrete", "optimal", question="localize", **design)
        rows[name] = {
            "detection d′": ndtri(rates[1]) - ndtri(rates[0]),
            "localization accuracy": (places["response"] == places["target_location"]).mean(),
        }
    table = pd.DataFrame(rows).T.rename_axis("distractors")
    tidy = table.reset_index().melt(
        "distractors", var_name="measure", value_name="optimal performance"
    )
    figure = chart(
        tidy,
        "The set that people find hardest, ±5°, should be lowest.",
        "distractors",
        "optimal performance",
        panel="measure",
    )
    study.add(
        "sets",
        "Fig. 2: four sets of distractors",
        f"The hardest is {table['detection d′'].idxmin()}.",
        table,
        bars=figure,
    )


def categorization(study: Study) -> None:
    rows, noise = [], {"sigmas": 2, "alpha": 0.8, "tau": 0.05}
    conditions = {"no external noise": (4, 0), "external noise": (16, 8)}
    for rule, (name, (sd, external)) in product(
        ppcnet.read_config("categorization").task.observer_names, conditions.items()
    ):
        table = simulated(
            study,
            "categorization",
            rule,
            noise=noise,
            set_sizes=[1, 2, 4, 8],
            external_noise=external,
            target={"kind": "gaussian", "sd": sd},
        )
        right = (
            (table["response"] == table["category"])
            .groupby(table["set_size"].rename("set size"))
            .mean()
        )
        rows.append(
            right.rename("fraction correct").reset_index().assign(rule=rule, condition=name)
        )
    tidy = pd.concat(rows)
    means = tidy.pivot_table("fraction correct", "rule", "condition", sort=False)
    figure = chart(
        tidy,
        "Each rule's accuracy against set size, with variable precision.",
        "set size",
        "fraction correct",
        "rule",
        "condition",
    )
    study.add(
        "categorization",
        "Fig. 3: fraction correct in categorization",
        f"The worst rule is {means.mean(axis=1).idxmin()}.",
        means,
        curves=figure,
    )


def change_detection(study: Study) -> None:
    rows, noise = [], {"sigmas": [6, 18], "tau": 0.003}
    for rule in ("optimal", "max_d", "max_x"):
        table = simulated(study, "change-detection", rule, noise=noise)
        reliable = (table.filter(like="reliability") > 0.01).sum(axis=1).rename("reliable items")
        kind = table["target_present"].map({0: "false alarms", 1: "hits"}).rename("trials")
        rows.append(
            table["response"]
            .groupby([reliable, kind])
            .mean()
            .rename("fraction “change”")
            .reset_index()
            .assign(rule=rule)
        )
    tidy = pd.concat(rows)
    wide = tidy.pivot_table("fraction “change”", ["rule", "trials"], "reliable items", sort=False)
    finding = "From no reliable item to four, hits go " + ", ".join(
        f"from {own[0]:.2f} to {own[4]:.2f} for {rule}"
        for rule, own in wide.xs("hits", level="trials").iterrows()
    )
    figure = chart(
        tidy,
        "Each rule's hits and false alarms, against the number of reliable items.",
        "reliable items",
        "fraction “change”",
        "trials",
        "rule",
    )
    study.add("change", "Fig. 5: change detection", finding + ".", wide, curves=figure)


def network(study: Study) -> None:
    kinds = {"qdn": {}, "quad": {"train.learning_rate": 0.005}}
    budget = {"train.steps": study.size(500, 4000), "evaluate.figures": True}
    study.train(
        {
            kind: ("search", changes | budget | {"network.kind": kind})
            for kind, changes in kinds.items()
        }
    )
    results = {kind: ppcnet.evaluate(study.path(kind)) for kind in kinds}
    with_it, without = (100 * result.metrics["information_loss"] for result in results.values())
    finding = (
        f"With divisive normalization (first figure) the network loses {with_it:.2g}% of the "
        f"information, and relearned without it {without:.2g}%."
    )
    study.add(
        "network",
        "Fig. 6B: the network",
        finding,
        None,
        **{kind: result.figures["posterior"] for kind, result in results.items()},
    )
