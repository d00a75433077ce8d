"""How often is a valid subject's table refused? The exit status is 1 from once in 1,000."""

import argparse
import sys
from collections import Counter

import numpy as np

import ppcnet
from benchmarks.configs import DECISION_TASKS
from ppcnet.analysis.data.cells import Cells
from ppcnet.analysis.models import table_of
from tests.subjects import estimator

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--subjects", type=int, default=600, help="For each decision task.")
subjects = parser.parse_args().subjects
rng, faults, SIZES = np.random.default_rng(0), {}, [20, 50, 150, 500]


def judge(config: str, table, sizes: np.ndarray) -> list[str | None]:
    family = table_of(ppcnet.read_config(config))
    trials = family.parse(Cells.of(table, config))
    return [family.fault(rows) for _, rows in trials.groupby(np.repeat(range(len(sizes)), sizes))]


for config in DECISION_TASKS:
    sizes, design = rng.choice(SIZES, subjects), ["task.noise.sigmas=6", "task.set_sizes=3,4,6"]
    table = ppcnet.simulate(config, [*design, "task.lapse=0.3"], trials=sizes.sum())
    faults[config] = judge(config, table.drop(columns=table.columns[-2]), sizes)

faults["self-consistent"] = []
for seed in range(5 * subjects):
    reach, trials = rng.choice([0.5, 2, 21]), rng.choice(SIZES)
    table = estimator(
        rng.choice(["self-consistent", "independent"]),
        seed=seed,
        trials=trials,
        stimuli=np.linspace(-reach, reach, 5),
        sigmas=(6, 12),
        guesses=rng.uniform(0, 0.2),
        offset=rng.uniform(-15, 15),
        choice_bias=rng.uniform(-5, 5),
    )
    faults["self-consistent"] += judge("self-consistent", table, np.array([trials]))

refused = Counter((config, fault) for config, own in faults.items() for fault in own if fault)
for (config, fault), count in refused.items():
    print(f"{config}, {count} times: {fault}")
total = sum(map(len, faults.values()))
print(f"{refused.total()} of {total:,} valid subjects were refused (target under 1 in 1,000)")
sys.exit(int(refused.total() >= total / 1000))
