"""The MATLAB files of Shen & Ma 2016 (Psychological Review), Experiment 1."""

from pathlib import Path

import pandas as pd
from scipy.io import loadmat

from ppcnet.analysis.data.cells import Cells


def parse(paths: list[Path]) -> Cells:
    """Files are named by initials and date. The paper leaves out each subject's first sitting."""
    sittings = []
    subjects: dict[str, list[Path]] = {}
    for path in sorted(paths):
        subjects.setdefault(path.name.partition("_")[0], []).append(path)
    for subject, files in enumerate(subjects.values(), 1):
        for sitting, path in enumerate(files, 1):
            target, distractor, response = loadmat(path)["data"][:, :3].T
            about = {"subject": subject, "session": sitting, "in_paper": int(sitting > 1)}
            stimuli = {"stimulus_1": target} | {f"stimulus_{i}": distractor for i in (2, 3, 4)}
            sittings.append(pd.DataFrame({**about, "set_size": 4, **stimuli, "response": response}))
    return Cells.of(pd.concat(sittings, ignore_index=True), "shen2016", "row")
