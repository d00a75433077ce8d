"""The built-in configs that benchmarks and tests of decision tasks run through."""

import ppcnet
from ppcnet.tasks import DecisionTask

DECISION_TASKS = [
    name
    for name in ppcnet.catalog()["configs"]
    if isinstance(ppcnet.read_config(name).task, DecisionTask)
]
