"""The outcome of scoring a network: tables, figures, and the files that hold them."""

import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd
from torch import nn

from ppcnet.analysis.figures import decisions, estimates, introduction, learned, over_time, values
from ppcnet.analysis.figures.canvas import Figure, draw
from ppcnet.analysis.formatting import readable, with_error
from ppcnet.analysis.report import Section, write_report
from ppcnet.analysis.scoring.comparison import Comparison
from ppcnet.analysis.scoring.probe import Probe
from ppcnet.experiment.schema import Experiment
from ppcnet.experiment.writing import config
from ppcnet.networks.calling import title
from ppcnet.runtime import formats
from ppcnet.runtime.files import write_atomically
from ppcnet.runtime.seeds import stream

DURING_TRAINING = "figures/training"
OUTPUTS = ("metrics.json", "report.html", "figures")

FIGURES = {
    figure.__name__: figure
    for figure in (
        decisions.posterior,
        decisions.by_gain_and_set_size,
        decisions.roc_and_calibration,
        estimates.bias,
        estimates.psychometric,
        estimates.distributions,
        estimates.near_boundary,
        values.estimates,
        over_time.error_against_delay,
    )
}
"""By the names under which a response asks for them."""


class Result:
    """A network scored against its observers, on trials that it was not trained on.

    Attributes:
        steps: How many training steps the network has had, if that is known.
        folder: Where the report was written, if it was.

    Examples:
        >>> result = ppcnet.evaluate("runs/brief")
        >>> result.breakdown.loc["gain"].index.names
        FrozenList(['level', 'observer'])
    """

    def __init__(
        self,
        experiment: Experiment,
        network: nn.Module,
        steps: int | None = None,
        run: Path | None = None,
    ) -> None:
        self.config, self.network, self.steps = experiment, network, steps
        self.folder: Path | None = None
        self._earlier = sorted(run.glob(f"{DURING_TRAINING}/*.png")) if run else []
        rng = stream(experiment.seed, "test")
        self._comparison = Comparison(experiment.task, network, experiment.evaluate.trials, rng)

    @property
    def metrics(self) -> dict[str, Any]:
        """The contents of ``metrics.json``."""
        about = {"format_version": formats.METRICS, "steps": self.steps}
        return {k: v for k, v in about.items() if v is not None} | self._comparison.metrics

    @property
    def table(self) -> pd.DataFrame:
        """Scores of the network and of each observer."""
        return self._comparison.summary

    @property
    def brief_table(self) -> pd.DataFrame:
        """The main ones, as text."""
        return readable(self.table, self.config.task.response.scores, brief=True)

    @property
    def breakdown(self) -> pd.DataFrame:
        """The same by gain and by set size."""
        return self._comparison.breakdown

    @property
    def trials(self) -> pd.DataFrame:
        """The test trials, a row for each."""
        return self._comparison.trials

    @property
    def verdict(self) -> str:
        """The result in a sentence."""
        scores, train = self._comparison.headline, self.config.train

        clauses = {
            "information_loss": ("loses {} of the information in the observer's posterior", "%"),
            "choice_information_loss": ("loses {} of that in its choice", "%"),
            "estimate_rmse": ("lies {} RMS from the observer's estimate", "°"),
            "excess_error": ("has an RMS error {} over the optimal one", "%"),
        }
        said = [
            words.format(with_error(scores[key], scores.get(f"{key}_se", 0), unit))
            for key, (words, unit) in clauses.items()
            if key in scores
        ]
        text = f"On {len(self.trials):,} fresh trials the {title(self.network)} network "
        if self._comparison.observer_is_beaten:
            text += (
                "predicts the true answers better than the observer does. So the observer is not "
                "optimal here, and no loss is given: do its assumptions hold for these neurons?"
            )
        else:
            text += f"{', and '.join(said) or 'had no information to lose'}."
        text += self._nearest_observer
        if scores.get("information_loss", 0) > 2 and self.steps:
            text += " That is far worse than the prior: was train.learning_rate too high?"
        if self.steps is not None and self.steps < train.steps:
            text += f" Training is unfinished: step {self.steps} of {train.steps}."
        return text

    def section(self, heading: str) -> Section:
        scores = self.config.task.response.scores
        tables = {"Scores": readable(self.table, scores).T}
        for split, name in self.config.task.scored_by.items():
            rows = self.breakdown.loc[split].rename(index="{:.3g}".format, level="level")
            rows = rows.rename_axis([name, "observer"])
            tables[f"By {name}"] = readable(rows, scores)
        return Section(
            heading,
            self.verdict,
            tables=tables,
            figures=self.figures,
            config=config(self.config),
            about=self._about,
            pictured=[name for name in ("trial", "network") if name in self.figures],
            earlier=self._earlier,
            links={"metrics.json": "metrics.json"},
        )

    def write(self, folder: Path, also: Callable[[Path, Self], None] | None = None) -> None:
        """Write the figures and the report, then whatever ``also`` does, and last ``metrics.json``,
        which shows that a run is finished."""
        write_report(folder, [self.section(f"{self.config.task.title}: network against observers")])
        if also:
            also(folder, self)
        write_atomically(folder / "metrics.json", json.dumps(self.metrics, indent=2).encode())
        self.folder = folder

    def __repr__(self) -> str:
        return f"{self.verdict}\n{self.brief_table.to_string()}"

    @cached_property
    def figures(self) -> dict[str, Figure]:
        comparison = self._comparison
        if not self.config.evaluate.figures:
            return {}
        figures = {
            name: draw(FIGURES[name], comparison) for name in comparison.task.response.figures
        }
        probe = Probe(self.config.task, self.network)
        return introduction.figures(probe) | figures | learned.figures(probe)

    @property
    def _nearest_observer(self) -> str:
        """A sentence, if the network's estimates are nearer to another than to its teacher's."""
        distances = self.table.get("rms_from_network", pd.Series()).dropna()
        teacher = self.config.task.observer_names[0]
        if len(distances) < 2 or (nearest := distances.idxmin()) == teacher:
            return ""
        is_clear = distances[nearest] < distances[teacher] / 2
        said = "It has become" if is_clear else "It is nearer to"
        return (
            f" {said} the {nearest} observer, and not the {teacher} one: it lies "
            f"{distances[nearest]:.2g}° RMS from that one's estimate."
        )

    @property
    def _about(self) -> str:
        task, train = self.config.task, self.config.train
        about = (
            f"{task.in_words} The network sees the spikes of {task.population.neurons} neurons "
            "in each population."
        )
        if "set_size" in self.trials:
            about += f" Set sizes: {', '.join(map(str, sorted(self.trials['set_size'].unique())))}."
        if not self.steps:
            return about
        teacher = (
            "the true answers alone"
            if train.targets == "labels"
            else f"the {task.observer_names[0]} observer's answers"
        )
        return f"{about} It was trained for {self.steps:,} steps on {teacher}."
