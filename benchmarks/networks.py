"""Train configs through the command line; print the time, the memory and the scores of each."""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.configs import DECISION_TASKS
from benchmarks.measure import command

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("configs", nargs="*", help='as in "search train.targets=labels"; default: all')
parser.add_argument("--seeds", type=int, nargs="+", default=[0])
options = parser.parse_args()

for config in options.configs or [*DECISION_TASKS, "self-consistent"]:
    for seed in options.seeds:
        with TemporaryDirectory() as out:
            time, memory = command("train", *config.split(), f"seed={seed}", "--out", out)
            scores = json.loads(Path(out, "metrics.json").read_text())
            line = f"{config}, seed {seed}: {time:.0f} s, {memory:.0f} MB"
            line += f", loss {100 * scores['information_loss']:.2g}%"
            if "estimate_rmse" in scores:
                line += f", choice loss {100 * scores['choice_information_loss']:.2g}%"
                line += f", estimate {scores['estimate_rmse']:.2g}°"
            else:
                line += f", optimal accuracy {scores['observers']['optimal']['accuracy']:.1%}"
            if config == "search":
                command("evaluate", out, "task.set_sizes=16", "--out", Path(out, "16"))
                larger = json.loads(Path(out, "16", "metrics.json").read_text())
                line += f", at 16 items {100 * larger['information_loss']:.2g}%"
            print(line, flush=True)
