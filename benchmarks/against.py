"""Time and accuracy beside an earlier commit. The exit status is 1 if it is slower."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.measure import seconds

SLOWER = 1.1
"""A repeat of the same code differs by nearly so much."""
DESIGN = "task.set_sizes=2,5 task.noise.sigmas=4,9 task.lapse=0.03"
JOBS = [
    "train search --out search",
    "train self-consistent --out estimates",
    "demo --out demo",
    "train localization train.steps=1500 task.set_sizes=3,6 --out places",
    "evaluate search task.set_sizes=2,8 evaluate.trials=1000000",
    "simulate search --observer max_d --trials 2000000 --out many.csv",
    f"simulate change-detection {DESIGN} --trials 1000 --out changes.csv",
    "fit change-detection changes.csv {published} --out rules",
    "fit change-detection changes.csv --model optimal:equal --model optimal:variable --out default",
    "simulate self-consistent task.sigma_motor=3 --trials 2000 --out reports.csv",
    "fit self-consistent reports.csv {published} --out observers",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("commit")
parser.add_argument("--only", nargs="+", default=[""], help="how the jobs to time begin")
arguments = parser.parse_args()
commit = arguments.commit


def outcome(folder: Path) -> str:
    if (folder / "metrics.json").is_file():
        return f"{100 * json.loads((folder / 'metrics.json').read_text())['information_loss']:.2g}%"
    if (folder / "fits.csv").is_file():
        return f"{pd.read_csv(folder / 'fits.csv')['log_likelihood'].sum():.1f}"
    return ""


def run(job: str, code: Path, work: Path) -> tuple[float, str]:
    # Before that option, the papers' models were the only ones.
    has_option = "as_published" in (code / "ppcnet/experiment/schema.py").read_text()
    words = job.format(published="fit.as_published=true" if has_option else "").split()
    work.mkdir(exist_ok=True)
    options = {"cwd": work, "env": os.environ | {"PYTHONPATH": str(code)}, "capture_output": True}
    line = [sys.executable, "-m", "ppcnet", *words]
    return seconds(lambda: subprocess.run(line, check=True, **options)), outcome(work / words[-1])


with TemporaryDirectory() as temporary:
    top, worst = Path(temporary), 0.0
    subprocess.run(["git", "clone", "--quiet", ".", top / "code"], check=True)
    subprocess.run(["git", "-C", top / "code", "checkout", "--quiet", commit], check=True)
    for code in (top / "code", Path.cwd()):
        subprocess.run(
            [sys.executable, "-m", "compileall", "-q", "ppcnet", "analysis", "trainers"],
            cwd=code,
            check=True,
        )
    for job in (job for job in JOBS if job.startswith(tuple(arguments.only))):
        (then, before), (now, after) = (
            run(job, top / "code", top / "then"),
            run(job, Path.cwd(), top / "now"),
        )
        worst = max(worst, now / then)
        print(
            f"{job[:50]:50} {then:5.1f} s {now:5.1f} s {now / then:5.2f}  {before} {after}",
            flush=True,
        )
sys.exit(int(worst > SLOWER))
