"""Timing, and the verdict on a target."""

import os
import subprocess
import sys
from collections.abc import Callable
from time import perf_counter


def command(*arguments: object) -> tuple[float, float]:
    """Run ppcnet, and give the seconds and the peak megabytes that it took."""
    return python("-m", "ppcnet", *arguments)


def python(*arguments: object) -> tuple[float, float]:
    start = perf_counter()
    line = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(line)}")
    return perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median over some repeats."""
    times = []
    for _ in range(repeats):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return sorted(times)[repeats // 2]


def require_ratio(baseline: float, ours: float, target: float) -> None:
    ratio = baseline / ours
    print(f"{baseline:.3g} s against {ours:.3g} s: {ratio:.3g} times faster (target {target})")
    if ratio < target:
        raise SystemExit("target missed")
