"""Does a noisy recurrent circuit forget, and condition its estimate, as people do?"""

from itertools import product
from typing import Any

import pandas as pd

import ppcnet
from ppcnet.analysis.bias import correct_trials
from ppcnet.analysis.data.cells import ordered
from ppcnet.analysis.data.subjects import gather
from ppcnet.analysis.figures.charts import chart
from ppcnet.analysis.models import table_of
from ppcnet.studies.running import Study

TRUTH = {"train.targets": "labels"}
NOISY = {"network.noise": 0.1}
CIRCUITS: dict[str, dict[str, Any]] = {
    "eq-5-noise": NOISY,
    "truth": TRUTH,
    "truth-noise": TRUTH | NOISY,
    "truth-noise-cost": TRUTH | NOISY | {"train.spike_cost": 5},
    "truth-noise-reward": TRUTH | NOISY | {"task.consistency": 30},
}
"""Each is named for what it is taught, and then for what is added."""
OBSERVERS = ["self-consistent", "independent", "full"]
NOISES = ("low noise", "middle noise", "high noise")
REPULSION, AGAINST = "repulsion at the boundary (°)", "inconsistent (%)"
DELAY, FITTED = "second delay (steps)", "fitted noise (°)"

Run = tuple[str, int]
"""A circuit and its seed."""


def run(study: Study) -> None:
    names = study.size(["eq-5-noise", "truth-noise"], list(CIRCUITS))
    runs = list(product(names, range(study.size(1, 3))))
    budget = {"train.steps": study.size(400, 2500), "evaluate.trials": study.size(2000, 10_000)}
    finished = study.train(
        {
            f"{name}/{seed}": ("self-consistent-circuit", CIRCUITS[name] | budget | {"seed": seed})
            for name, seed in runs
        }
    )
    runs = [(name, seed) for name, seed in runs if f"{name}/{seed}" in finished]
    consistency(study, runs)
    as_subjects(study, runs)
    beside_people(study, runs)


def reports(
    study: Study, run: Run, trials: int, observer: str = "network", **task: Any
) -> pd.DataFrame:
    changes = {f"task.{key}": value for key, value in task.items()}
    folder = study.path(f"{run[0]}/{run[1]}")
    return pd.DataFrame(ppcnet.simulate(folder, changes, trials=trials, observer=observer))


def consistency(study: Study, runs: list[Run]) -> None:
    """On stimuli at the boundary itself, where the observers differ most."""

    def scores(table: pd.DataFrame) -> dict[str, float]:
        outward = table["choice"] * table["estimate"]
        return {REPULSION: outward.mean(), AGAINST: 100 * (outward < 0).mean()}

    n = study.size(1000, 5000)
    rows = [
        {"circuit": run[0], "feedback": "fed back" if feedback else "cut"}
        | scores(reports(study, run, n, stimuli=0, feedback=feedback))
        for run, feedback in product(runs, (True, False))
    ]
    rows += [
        {"circuit": f"({name} observer)", "feedback": "fed back"}
        | scores(reports(study, runs[0], n, name, stimuli=0))
        for name in OBSERVERS[:2]
    ]
    table = pd.DataFrame(rows)
    means = table.groupby(["circuit", "feedback"], sort=False).mean()
    finding = "Estimates lie toward the chosen side by: " + "; ".join(
        f"{name} {own[REPULSION].iloc[0]:.2g}°"
        + (f" ({own[REPULSION].iloc[1]:.2g}° with the feedback cut)" if len(own) > 1 else "")
        for name, own in means.groupby("circuit", sort=False)
    )
    caption = "For a stimulus at the boundary: {}. The two observers forget nothing."
    study.add(
        "consistency",
        "Is the circuit self-consistent?",
        f"{finding}.",
        means,
        repulsion=chart(
            table,
            caption.format("the mean estimate, toward the choice"),
            "circuit",
            REPULSION,
            "feedback",
        ),
        against=chart(
            table, caption.format("estimates against the choice"), "circuit", AGAINST, "feedback"
        ),
    )


def as_subjects(study: Study, runs: list[Run]) -> None:
    delays, stimuli = study.size([0, 12], [0, 6, 12]), list(range(-36, 37, 3))
    subjects = {f"{run[0]} {run[1]} {delay}": (run, delay) for run, delay in product(runs, delays)}
    trials = pd.concat(
        reports(
            study, run, study.size(450, 1500), stimuli=stimuli, first_delay=2, second_delay=delay
        )[["stimulus", "noise", "choice", "estimate"]].assign(subject=subject)
        for subject, (run, delay) in subjects.items()
    )
    # A circuit has no guesses or biases to allow for, but its inconsistent trials count.
    options = {
        "fit.as_published": True,
        "fit.keep_inconsistent": True,
        "fit.starts": study.size(1, 2),
    }
    fits = study.fit("self-consistent", trials, options, OBSERVERS, combined=False).table
    fits = fits.assign(
        circuit=[subjects[subject][0][0] for subject in fits["subject"]],
        **{DELAY: [subjects[subject][1] for subject in fits["subject"]]},
    )

    best = fits.loc[fits.groupby("subject", sort=False)["log_likelihood"].idxmax()]
    wins = pd.crosstab(best["circuit"], best["model"]).reindex(columns=OBSERVERS, fill_value=0)
    fits["behind the best"] = (
        fits.groupby("subject")["log_likelihood"].transform("max") - fits["log_likelihood"]
    )
    behind = fits.pivot_table("behind the best", "circuit", "model", sort=False)
    finding = " ".join(
        f"{name}: {own.idxmax()} wins {own.max()} of {own.sum()} fits."
        for name, own in wins.iterrows()
    )
    caption = "How far each observer's log likelihood lies below the best, over seeds and delays."
    figure = chart(fits, caption, "circuit", "behind the best", "model")
    study.add(
        "winner",
        "Which observer fits best? Log likelihood behind the best",
        finding,
        behind,
        behind=figure,
    )

    tidy = best.melt(["circuit", DELAY], ["sigma_memory", "sigma_motor"], "noise", FITTED)
    noises = tidy.pivot_table(FITTED, ["noise", "circuit"], DELAY)
    finding = f"From a delay of {delays[0]} to one of {delays[-1]}, " + "; ".join(
        f"{noise} of {name} goes from {own.iloc[0]:.1f}° to {own.iloc[-1]:.1f}°"
        for (noise, name), own in noises.iterrows()
    )
    caption = (
        "The noises of the best-fitting observer, against the delay after the choice. Drift that "
        "comes after an estimate has been formed is fitted as motor noise, not as memory noise."
    )
    figure = chart(tidy, caption, DELAY, FITTED, "circuit", "noise")
    study.add(
        "memory",
        "Does the fitted noise (°) grow with the delay?",
        f"{finding}.",
        noises,
        growth=figure,
    )


def beside_people(study: Study, runs: list[Run]) -> None:
    """The circuits are not fitted to these people. Levels of noise are matched by rank."""
    experiment = ppcnet.read_config("self-consistent", {"fit.where.experiment": 1})
    people = gather(table_of(experiment), ["luu2018"])[-1].used
    stimuli, n = people["stimulus"].unique().tolist(), study.size(4000, 20_000)
    tables = [people.assign(responder="people")]
    tables += [reports(study, run, n, stimuli=stimuli).assign(responder=run[0]) for run in runs]
    ranked = []
    for table in tables:
        levels = table["noise"].astype(str)
        ranked.append(
            correct_trials(
                table.assign(noise=levels.map(dict(zip(ordered(levels), NOISES, strict=True))))
            )
        )
    trials = pd.concat(ranked).rename(columns={"distance": "distance (°)", "bias": "bias (°)"})
    trials = trials.sort_values("noise", key=lambda noise: noise.map(NOISES.index), kind="stable")
    bias = trials.pivot_table("bias (°)", ["noise", "distance (°)"], "responder", sort=False)
    bias = bias.sort_index(level="distance (°)", sort_remaining=False).loc[list(NOISES)]
    gaps = (bias.sub(bias["people"], axis=0).pow(2).mean() ** 0.5).drop("people")
    finding = "RMS distance from the people's curves: " + "; ".join(
        f"{k} {v:.2g}°" for k, v in gaps.items()
    )
    caption = (
        "Bias away from the boundary on correct trials: all the people of Luu & Stocker's "
        "Experiment 1 together, and the circuits, which were not fitted to them."
    )
    figure = chart(
        trials, caption, "distance (°)", "bias (°)", "responder", "noise", dots=["people"]
    )
    study.add("people", "Circuits and people: bias (°)", f"{finding}.", bias, bias=figure)
