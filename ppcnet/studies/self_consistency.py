"""Does self-consistency have to be taught?"""

from itertools import product

import pandas as pd

import ppcnet
from ppcnet.analysis.bias import correct_trials
from ppcnet.analysis.figures.charts import chart
from ppcnet.studies.running import Study

TEACHERS: dict[str, dict[str, object]] = {
    "eq-5": {},
    "truth-with-choice": {"train.targets": "labels"},
    "truth-without-choice": {"train.targets": "labels", "network.choice_feedback": False},
}
OBSERVERS = ("self-consistent", "independent", "full")
MEMORY = "memory noise (°)"


def run(study: Study) -> None:
    compare_teachers(study)
    stand_in_for_a_person(study, subject="5")


def compare_teachers(study: Study) -> None:
    noises: list[float] = study.size([2, 10], [1, 3, 5.35, 9, 14])
    budget = {"train.steps": study.size(700, 4000), "train.batch_size": study.size(512, 1024)}
    runs = {
        f"{name}/{noise}": ("self-consistent", changes | budget | {"task.sigma_memory": noise})
        for (name, changes), noise in product(TEACHERS.items(), noises)
    }
    distances, shares = [], []
    for run, metrics in study.train(runs).items():
        name, noise = run.split("/")
        scores, row = metrics["observers"], {"trained on": name, MEMORY: float(noise)}
        distances += [
            row | {"observer": o, "RMS distance (°)": scores[o]["rms_from_network"]}
            for o in OBSERVERS
        ]
        shares.append(row | {"inconsistent (%)": 100 * scores["network"]["inconsistent"]})
        if name == "eq-5":
            control = {
                "trained on": "(independent observer)",
                "inconsistent (%)": 100 * scores["independent"]["inconsistent"],
            }
            shares.append(row | control)

    table = pd.DataFrame(distances)
    wide = table.pivot_table("RMS distance (°)", ["trained on", MEMORY], "observer", sort=False)
    noisiest = wide.xs(noises[-1], level=MEMORY)
    finding = f"At {noises[-1]}° of memory noise, " + "; ".join(
        f"{name} ends {own.min():.2g}° from the {own.idxmin()} observer"
        for name, own in noisiest.iterrows()
    )
    caption = (
        "Distance from each network's estimate to each observer's. The lowest line is what it "
        "became."
    )
    figure = chart(
        table, caption, MEMORY, "RMS distance (°)", by="observer", panel="trained on", log="y"
    )
    study.add("distance", "RMS distance (°) to each observer", f"{finding}.", wide, curves=figure)

    table = pd.DataFrame(shares)
    wide = table.pivot_table("inconsistent (%)", MEMORY, "trained on", sort=False)
    finding = (
        "At most: " + ", ".join(f"{name} {share:.2g}%" for name, share in wide.max().items()) + "."
    )
    caption = (
        "Estimates that contradict the choice, as in Luu & Stocker's Fig. 9. See which lines "
        "stay at 0."
    )
    figure = chart(table, caption, MEMORY, "inconsistent (%)", by="trained on")
    study.add("inconsistent", "Inconsistent trials (%)", finding, wide, curves=figure)


def stand_in_for_a_person(study: Study, subject: str) -> None:
    selection = {"fit.where.subject": subject, "fit.where.experiment": 1, "fit.as_published": True}
    (fit,) = study.fit("self-consistent", "luu2018", selection, ["self-consistent"]).fits
    person = fit.subject.used
    level_of, task = {}, {}
    for parameter in fit.parameters:
        value = fit.values[parameter.name]
        if parameter.kind == "sigma_sensory":
            level_of[round(value, 6)] = parameter.level
        task[f"task.{parameter.kind}"] = list(level_of) if parameter.level else value
    study.train({"person": ("self-consistent", task | {"train.steps": study.size(700, 6000)})})

    tables, shown = (
        [person.assign(responder="person")],
        {"task.stimuli": person["stimulus"].unique().tolist()},
    )
    for name, observer in (("observer", "self-consistent"), ("network", "network")):
        table = pd.DataFrame(
            ppcnet.simulate(study.path("person"), shown, trials=200_000, observer=observer)
        )
        tables.append(table.assign(responder=name, noise=table["noise"].map(level_of)))
    trials = pd.concat(map(correct_trials, tables))
    trials = trials.rename(columns={"distance": "distance (°)", "bias": "bias (°)"})
    trials["noise"] = "stimulus noise " + trials["noise"] + "°"
    bias = trials.pivot_table("bias (°)", ["noise", "distance (°)"], "responder", sort=False)
    gaps = bias.sub(bias["observer"], axis=0).pow(2).mean() ** 0.5
    finding = (
        f"The network's bias curves lie {gaps['network']:.2g}° RMS from those of the observer "
        "fitted "
        f"to subject {subject}, and the person's own {gaps['person']:.2g}°."
    )
    caption = (
        "Bias away from the boundary on correct trials. The network was trained at the person's "
        "fitted parameters."
    )
    figure = chart(
        trials, caption, "distance (°)", "bias (°)", by="responder", panel="noise", dots=["person"]
    )
    study.add("person", "Network, observer and person: bias (°)", finding, bias, bias=figure)
