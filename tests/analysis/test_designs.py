"""A table that contradicts its config is refused, and one that agrees with it is not."""

import numpy as np
import pytest

import ppcnet
from benchmarks.configs import DECISION_TASKS
from ppcnet import InputError
from ppcnet.analysis.data.subjects import gather
from ppcnet.analysis.models import table_of


def simulated(config, *overrides, trials=400):
    """As a lab would have it: without the true answers."""
    table = ppcnet.simulate(config, ["task.noise.sigmas=6", *overrides], trials=trials)
    answer = ppcnet.read_config(config).task.answer[0]
    return table.drop(columns=table.filter(regex=rf"^{answer}(_\d)?$").columns)


def read(config, table, *overrides):
    return gather(table_of(ppcnet.read_config(config, overrides)), [table])


def as_deltas(table, period):
    deltas = {f"delta_{i}": table[f"second_{i}"] - table[f"first_{i}"] for i in range(1, 5)}
    wrapped = {name: (d + period / 2) % period - period / 2 for name, d in deltas.items()}
    return table.filter(regex="subject|set_size|response").assign(**wrapped)


@pytest.mark.parametrize(
    ("config", "truth", "message"),
    [
        ("search", "task.targets=2", "most often 2, but task.targets is 1"),
        ("multiple-changes", "task.targets=1", "most often 1, but task.targets is 2"),
        ("categorization", "task.targets=3", "task.targets is 1"),
        ("search", "task.prior=0.25", "task.prior is 0.5"),
        ("search-homogeneous", "task.prior=0.75", "task.prior is 0.5"),
        ("sameness", "task.prior=0.75", "task.prior is 0.5"),
        ("search-2afc", "task.prior=0.25", "task.prior is 0.5"),
        ("search", "task.location_prior=6,2,1,1", "task.location_prior is even"),
        ("change-localization", "task.location_prior=4,3,2,1", "task.location_prior is even"),
        ("oddity", "task.location_prior=6,2,1,1", "task.location_prior is even"),
        ("search", "task.distractor={kind: von-mises, kappa: 1}", "mean spread"),
        ("search-gaussian", "task.distractor.sd=14", "mean spread"),
        ("search-homogeneous", "task.distractor.kappa=12", "mean spread"),
        ("search-discrete", "task.distractor.values=-10,-5,5,10", "another value than"),
        ("sameness", "task.scatter=15", "mean spread"),
        ("change-categorization", "task.change.sd=22", "changes have a mean spread"),
        ("search", "task.period=360", "task.period=360"),
        ("change-detection", "task.period=360", "task.period=360"),
    ],
)
def test_contradictions(config, truth, message):
    table = simulated(config, truth)
    with pytest.raises(InputError, match=message):
        read(config, table)
    assert len(read(config, table, truth)[0].used) == len(table)
    assert len(read(config, table, "fit.check_design=false")[0].used) == len(table)


def test_a_colour_wheel():
    table = as_deltas(
        simulated("change-detection", "task.period=360", "task.noise.sigmas=16", trials=1000), 360
    )
    for wheel in (table, table.assign(**table.filter(like="delta").abs())):
        with pytest.raises(InputError, match=r"changes reach 1\d\d°.*task\.period=360"):
            read("change-detection", wheel)
    assert read(
        "change-detection", table.assign(**table.filter(like="delta") % 360), "task.period=360"
    )
    options = {"models": "optimal:equal", "progress": False}
    row = ppcnet.fit("change-detection", table, ["task.period=360"], **options).table.iloc[0]
    assert row["sigma"] == pytest.approx(16, rel=0.15)


@pytest.mark.parametrize("config", DECISION_TASKS)
def test_valid_subjects_are_not_refused(config):
    """``benchmarks.refusals`` counts this over many more."""
    sizes = [15, 15, 40, 40, 150, 150, 1000]
    table = simulated(config, "task.set_sizes=3,4,6", "task.lapse=0.2", trials=sum(sizes))
    table["subject"] = np.repeat(range(len(sizes)), sizes)
    assert len(read(config, table)) == len(sizes)


def test_one_display_rounded_is_no_change():
    table = simulated("change-detection")
    assert read("change-detection", table.assign(**table.filter(like="second").round(1)))


def test_rounded_and_sorted_stimuli_are_valid():
    table = simulated("search", trials=3000)
    stimuli = table.filter(like="stimulus")
    coarse = table.assign(**(stimuli / 5).round() * 5)
    values = stimuli.to_numpy()
    target_first = table.copy()
    target_first[stimuli.columns] = np.take_along_axis(
        values, (values != 0).argsort(1, kind="stable"), 1
    )
    assert len(read("search", coarse)) == len(read("search", target_first)) == 1


@pytest.mark.parametrize(
    ("config", "file", "overrides"),
    [
        ("search-homogeneous", "mazyar2013", ["fit.where.condition=homogeneous"]),
        ("search", "mazyar2013", ["fit.where.condition=uniform"]),
        (
            "search-von-mises",
            "mazyar2013",
            ["fit.where.condition=heterogeneous", "task.distractor.kappa=32.8"],
        ),
        ("change-detection", "yoo2021", ["fit.where.condition=ellipse"]),
    ],
)
def test_real_experiments_are_valid(human_data, config, file, overrides):
    assert len(read(config, human_data / file / "trials.csv", *overrides)) >= 6
