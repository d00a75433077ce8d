"""What a second core gains in a sweep."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import command, require_ratio

with TemporaryDirectory() as out:
    one, two = (
        command("sweep", "search", "seed=0,1,2,3", "--jobs", jobs, "--out", Path(out, str(jobs)))[0]
        for jobs in (1, 2)
    )
require_ratio(one, two, 1.7)
