"""Start-up, the demo, and what a second core gains in a sweep."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import command, require_ratio

print(f"--help: {sorted(command('--help')[0] for _ in range(5))[2]:.2f} s (target 0.5)")
with TemporaryDirectory() as out:
    time, memory = command("demo", "--out", Path(out, "demo"))
    print(f"demo: {time:.0f} s, {memory:.0f} MB (targets 120 and 2048)")
    one, two = (
        command("sweep", "search", "seed=0,1,2,3", "--jobs", jobs, "--out", Path(out, str(jobs)))[0]
        for jobs in (1, 2)
    )
require_ratio(one, two, 1.7)
