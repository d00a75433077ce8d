"""What TensorBoard shows of a run."""

import re
import shutil
import warnings
from copy import deepcopy
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, Trainer
from matplotlib.image import imread
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams, image

from ppcnet.analysis.comparison import Comparison
from ppcnet.analysis.figures import decisions, estimates, learned, values
from ppcnet.analysis.figures.canvas import Plate, draw
from ppcnet.analysis.probe import Probe
from ppcnet.analysis.results import DURING_TRAINING, FIGURES, compare
from ppcnet.experiment.schema import Experiment
from ppcnet.files import write_atomically
from ppcnet.seeds import stream
from ppcnet.trainers.module import Learner

PROBE_TRIALS = 8192
LOSS_EVERY = 20
PROBES = 20
PICTURED = (1, 6)
"""Scores are logged so many times in a run, and figures at these of them and at the end."""
FOLLOWED = (decisions.posterior, estimates.bias, values.estimates)
CURVES = (
    "information_loss",
    "cross_entropy",
    "accuracy",
    "choice_information_loss",
    "choice_cross_entropy",
    "rms_from_network",
    "rms_from_stimulus",
    "inconsistent",
    "excess_error",
)


class Monitor(Callback):
    """Scores the network now and then on one fixed set of trials, apart from training and test."""

    def __init__(self, learner: Learner, folder: Path) -> None:
        self.learner, self.folder = learner, folder
        self.information_loss = float("nan")
        self.interval = max(25, learner.experiment.train.steps // PROBES)
        self.writer: Any = None

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        if not trainer.is_global_zero:
            return
        step = trainer.global_step
        # Events past the checkpoint came from steps that are about to be taken again.
        self.writer = SummaryWriter(self.folder, purge_step=step + 1 if step else 0, flush_secs=5)
        comparison = self._probe(step, figures=False)
        if step == 0:
            self._describe(comparison)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if not trainer.is_global_zero:
            return
        step, last = trainer.global_step, trainer.global_step == trainer.max_steps
        if step % LOSS_EVERY == 0 or last:
            self.writer.add_scalar("loss/train", self.learner.last_loss, step)
        if step % self.interval == 0 or last:
            self._probe(step, figures=last or step // self.interval in PICTURED)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        if self.writer is not None:
            self.writer.close()

    on_exception = on_train_end

    def _probe(self, step: int, figures: bool) -> Comparison:
        with torch.no_grad():
            self.learner.loss(step)  # raises if there is nothing finite to show
        experiment, network = self.learner.experiment, deepcopy(self.learner.network).cpu().eval()
        n = next(experiment.task.chunks(PROBE_TRIALS))
        comparison = compare(experiment.task, network, n, stream(experiment.seed, "probe"))
        self.information_loss = comparison.headline.get("information_loss", np.nan)
        for metric in comparison.summary.columns.intersection(CURVES):
            for name, value in comparison.summary[metric].dropna().items():
                self.writer.add_scalar(f"{metric}/{name}", value, step)
        if self.information_loss > 0:
            self.writer.add_scalar("loss/log10_information", np.log10(self.information_loss), step)
        probe = Probe(experiment.task, network)
        for name, rates in probe.rates.items():
            if rates.isfinite().all():
                self.writer.add_histogram(f"rates/{name}", rates[:256].double(), step, bins=60)
        if (
            figures
            and experiment.evaluate.figures
            and np.isfinite(comparison.trials.filter(like="network/")).all(axis=None)
        ):
            followed = [f for f in FIGURES[type(comparison)] if f in FOLLOWED]
            self._show(
                {f.__name__: draw(f, comparison) for f in followed} | learned.plates(probe), step
            )
            self._project(probe, step)
        return comparison

    def _show(self, plates: dict[str, Plate], step: int) -> None:
        for name, plate in plates.items():
            png = log_figure(self.writer, name, plate, step)
            if step < self.learner.experiment.train.steps:
                write_atomically(
                    self.folder / DURING_TRAINING / f"{name}_at_step_{step:06}.png", png
                )

    def _project(self, probe: Probe, step: int) -> None:
        """The last layer's rates, for the projector to colour by posterior or by gain."""
        labels = probe.labels.round(2)
        shutil.rmtree(
            self.folder / f"{step:05}" / "rates", ignore_errors=True
        )  # left by an interrupted run
        self.writer.add_embedding(
            probe.last, labels.to_numpy().tolist(), None, step, "rates", list(labels)
        )

    def _describe(self, comparison: Comparison) -> None:
        """The graph, and charts that put each of the network's curves beside its baselines."""
        charts = {
            metric.replace("_", " "): ["Multiline", [f"^{re.escape(metric)}/"]]
            for metric in CURVES
            if metric in comparison.summary
        }
        self.writer.add_custom_scalars({"Network against observers": charts})
        with warnings.catch_warnings(action="ignore"):  # the tracer's, about shapes
            network = deepcopy(self.learner.network).cpu()
            self.writer.add_graph(network, Probe(comparison.task, network).inputs)


def log_figure(writer: Any, name: str, plate: Plate, step: int) -> bytes:
    """Show a figure with its caption, and give its PNG."""
    png = plate.figure.encoded("png", 110)
    picture = image(name, imread(BytesIO(png)), dataformats="HWC")
    picture.value[0].metadata.summary_description = plate.caption
    writer.file_writer.add_summary(picture, step)
    return png


def log_final(folder: Path, experiment: Experiment, metrics: dict[str, Any]) -> None:
    """The hyperparameters with the test scores, in the run itself and not in a sub-run."""
    settings = {
        key: value if isinstance(value, int | float | str) else str(value)
        for key, value in experiment.flat().items()
        if key.startswith(("seed", "task.", "network.", "train."))
    }
    scores = {
        f"test/{key}": metrics[key]
        for key in (
            "information_loss",
            "accuracy",
            "choice_information_loss",
            "estimate_rmse",
            "excess_error",
        )
        if key in metrics
    }
    with SummaryWriter(folder, filename_suffix=".test") as writer:
        # Without the first summary, TensorBoard takes its columns from all the runs that it sees.
        for summary in hparams(settings, scores)[1:]:
            writer.file_writer.add_summary(summary)
        for tag, value in scores.items():
            writer.add_scalar(tag, value, experiment.train.steps)
