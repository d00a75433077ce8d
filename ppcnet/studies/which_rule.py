"""Treated as a subject, is a network that learns from labels optimal or max?"""

import pandas as pd

import ppcnet
from ppcnet.analysis.figures.charts import chart
from ppcnet.studies.running import Study
from ppcnet.trainers.runs import Run

RULES = ("optimal", "max_d", "max_x")


def run(study: Study) -> None:
    steps = study.size([25, 100, 600], [15, 30, 60, 125, 250, 1000, 4000])
    training = {"train.targets": "labels", "train.steps": steps[-1], "train.snapshots": steps}
    study.train({"labels": ("search", training)})
    snapshots = {step: Run(study.path("labels")).snapshot(step) for step in steps}

    # An experimenter sees stimuli and responses. The true optimal observer is the control.
    trials = study.size(800, 8000)
    subjects = {str(step): ppcnet.simulate(path, trials=trials) for step, path in snapshots.items()}
    subjects["observer"] = ppcnet.simulate(study.path("labels"), trials=trials, observer="optimal")
    data = pd.concat(pd.DataFrame(table).assign(subject=name) for name, table in subjects.items())
    fits = study.fit("search", data, models=RULES)
    leads = fits.differences["log_likelihood"].unstack().loc[list(subjects), list(RULES[1:])]
    over = "lead of optimal (log likelihood)"
    tidy = (
        leads.drop("observer")
        .rename(int)
        .rename_axis("step")
        .reset_index()
        .melt("step", var_name="over", value_name=over)
    )
    last, control = leads.iloc[-2], leads.iloc[-1]
    finding = (
        f"Over {trials:,} trials of the trained network, the optimal rule leads max_d by "
        f"{last['max_d']:.1f} and "
        f"max_x by {last['max_x']:.1f}. For the optimal observer itself, on the same spikes, the "
        "leads are "
        f"{control['max_d']:.1f} and {control['max_x']:.1f}."
    )
    caption = (
        "Rules with variable precision, fitted to the network's responses. Above 0 the optimal "
        "rule wins."
    )
    figure = chart(tidy, caption, "step", over, by="over", log="x")
    study.add(
        "fits",
        "The optimal rule's lead, by training step",
        finding,
        leads.rename_axis("step"),
        lead=figure,
    )

    # We can also give each rule the very spikes that the network saw.
    agreement = pd.DataFrame(
        {
            step: 100 * ppcnet.evaluate(path).table.loc[list(RULES), "agreement"]
            for step, path in snapshots.items()
        }
    ).T.rename_axis("step")
    finding = (
        "The nearest rule: "
        + ", ".join(f"{rule} at step {step}" for step, rule in agreement.idxmax(axis=1).items())
        + "."
    )
    tidy = agreement.reset_index().melt("step", var_name="rule", value_name="agreement (%)")
    caption = (
        "How often each rule, on the same spikes, responds as the network does. Look for a "
        "crossing."
    )
    figure = chart(tidy, caption, "step", "agreement (%)", by="rule", log="x")
    study.add("agreement", "Agreement (%) on the same spikes", finding, agreement, curves=figure)
