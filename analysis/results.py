"""The outcome of scoring a network: tables, figures, and the files that hold them."""

import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.random import Generator

from ppcnet.analysis.comparison import Comparison
from ppcnet.analysis.decisions import DecisionComparison
from ppcnet.analysis.estimates import EstimateComparison
from ppcnet.analysis.figures import decisions, estimates
from ppcnet.analysis.figures.canvas import Plate, Sheet, draw
from ppcnet.analysis.figures.weights import weights
from ppcnet.analysis.formatting import readable, with_error
from ppcnet.analysis.report import Section, write_report
from ppcnet.errors import InputError
from ppcnet.experiment.schema import Experiment
from ppcnet.experiment.writing import config
from ppcnet.files import write_atomically
from ppcnet.networks import Network
from ppcnet.seeds import stream
from ppcnet.tasks import DecisionTask, SelfConsistent, Task

METRICS_FORMAT = 1
OUTPUTS = ("metrics.json", "report.html", "figures")

FIGURES: dict[type[Comparison], tuple[Callable[..., Sheet], ...]] = {
    DecisionComparison: (
        decisions.posterior,
        decisions.by_gain_and_set_size,
        decisions.roc_and_calibration,
        weights,
    ),
    EstimateComparison: (
        estimates.bias,
        estimates.psychometric,
        estimates.distributions,
        estimates.near_boundary,
        decisions.posterior,
        decisions.roc_and_calibration,
        weights,
    ),
}


def compare(task: Task, network: Network, trials: int, rng: Generator) -> Comparison:
    if isinstance(task, DecisionTask):
        return DecisionComparison(task, network, trials, rng)
    if isinstance(task, SelfConsistent):
        return EstimateComparison(task, network, trials, rng)
    raise InputError(f"task {task.kind} cannot be scored: it must subclass DecisionTask")


class Result:
    """A network scored against its observers, on trials that it was not trained on.

    Attributes:
        steps: How many training steps the network has had.
        folder: Where the report was written, if it was.
    """

    def __init__(self, experiment: Experiment, network: Network, steps: int) -> None:
        self.config, self.network, self.steps = experiment, network, steps
        self.folder: Path | None = None
        rng = stream(experiment.seed, "test")
        self._comparison = compare(experiment.task, network, experiment.evaluate.trials, rng)

    @property
    def metrics(self) -> dict[str, Any]:
        """The contents of ``metrics.json``."""
        about = {"format_version": METRICS_FORMAT, "steps": self.steps}
        return about | self._comparison.metrics

    @property
    def table(self) -> pd.DataFrame:
        """Scores of the network and of each observer."""
        return self._comparison.summary

    @property
    def breakdown(self) -> pd.DataFrame:
        """The same by gain and by set size."""
        return self._comparison.breakdown

    @property
    def trials(self) -> pd.DataFrame:
        """The test trials, a row for each."""
        return self._comparison.trials

    @property
    def figures(self) -> dict[str, Sheet]:
        """Matplotlib figures, by name."""
        return {name: plate.figure for name, plate in self._plates.items()}

    @property
    def verdict(self) -> str:
        """The result in a sentence."""
        scores, train = self._comparison.headline, self.config.train

        def shown(key: str, unit: str) -> str:
            nan = float("nan")
            return with_error(scores.get(key, nan), scores.get(f"{key}_se", nan), unit) or "none"

        text = f"The {self.config.network.kind} network loses {shown('information_loss', '%')}"
        text += " of the information in the observer's posterior"
        if "estimate_rmse" in scores:
            text += f" ({shown('choice_information_loss', '%')} for the choice)"
            text += f", and its estimate lies {shown('estimate_rmse', '°')} RMS from the observer's"
        text += f", on {len(self.trials):,} fresh trials."
        if self.steps < train.steps:
            text += f" Training is unfinished: step {self.steps} of {train.steps}."
        return text

    def section(self, title: str) -> Section:
        tables = {"All trials": readable(self.table).T}
        for split in self._comparison.splits:
            rows = self.breakdown.loc[split].rename(index="{:.3g}".format, level="level")
            rows = rows.rename_axis([decisions.SPLIT_NAMES[split], "observer"])
            tables[f"By {decisions.SPLIT_NAMES[split]}"] = readable(rows)
        return Section(title, [self.verdict], tables, self._plates, config(self.config))

    def write(self, folder: Path) -> None:
        """Write the figures, the report, and last of all ``metrics.json``."""
        title = f"{self.config.task.title}: network against observers"
        write_report(folder, [self.section(title)])
        write_atomically(folder / "metrics.json", json.dumps(self.metrics, indent=2).encode())
        self.folder = folder

    def __repr__(self) -> str:
        return f"{self.verdict}\n{readable(self.table, brief=True).to_string()}"

    @cached_property
    def _plates(self) -> dict[str, Plate]:
        return {f.__name__: draw(f, self._comparison) for f in FIGURES[type(self._comparison)]}
