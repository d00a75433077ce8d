"""What TensorBoard shows of a run."""

import re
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
from torch.utils.tensorboard.summary import hparams

from ppcnet.analysis.comparison import Comparison
from ppcnet.analysis.figures import decisions, estimates
from ppcnet.analysis.figures.canvas import draw
from ppcnet.analysis.figures.weights import weights
from ppcnet.analysis.results import FIGURES, compare
from ppcnet.experiment.schema import Experiment
from ppcnet.networks import Network, Stage
from ppcnet.seeds import stream
from ppcnet.trainers.module import Learner

PROBE_TRIALS = 8192
LOSS_EVERY = 20
PROBES = 20
"""Scores are logged this many times in a run, and figures at every fifth of them."""
FOLLOWED = (decisions.posterior, estimates.bias, weights)
CURVES = (
    "information_loss",
    "cross_entropy",
    "accuracy",
    "choice_information_loss",
    "choice_cross_entropy",
    "rms_from_network",
    "rms_from_stimulus",
    "inconsistent",
)


class Monitor(Callback):
    """Scores the network now and then on one fixed set of trials, apart from training and test."""

    def __init__(self, learner: Learner, folder: Path) -> None:
        self.learner, self.folder = learner, folder
        self.information_loss = float("nan")
        self.interval = max(25, learner.experiment.train.steps // PROBES)
        self.writer: Any = None

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        step = trainer.global_step
        # Events past the checkpoint came from steps that are about to be taken again.
        self.writer = SummaryWriter(self.folder, purge_step=step + 1 if step else 0, flush_secs=5)
        comparison = self._probe(step, figures=False)
        if step == 0:
            self._describe(comparison)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        step, last = trainer.global_step, trainer.global_step == trainer.max_steps
        if step % LOSS_EVERY == 0 or last:
            self.writer.add_scalar("loss/train", self.learner.last_loss, step)
        if step % self.interval == 0 or last:
            self._probe(step, figures=last or step // self.interval % 5 == 1)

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
        self._histograms(network, step)
        for function in FIGURES[type(comparison)] if figures else ():
            if function in FOLLOWED:
                png = draw(function, comparison).figure.encoded("png", 110)
                self.writer.add_image(
                    function.__name__, imread(BytesIO(png)), step, dataformats="HWC"
                )
        return comparison

    def _inputs(self) -> tuple[torch.Tensor, ...]:
        task = self.learner.experiment.task
        return task.inputs(task.examples(next(task.chunks(256)), stream(0, "rates"), "labels"))

    def _histograms(self, network: Network, step: int) -> None:
        rates: dict[str, torch.Tensor] = {}
        for name, stage in network.named_children():
            for i, layer in enumerate(stage if isinstance(stage, Stage) else (), 1):
                tag = f"rates/{name}_{i}"
                layer.register_forward_hook(lambda _, __, out, tag=tag: rates.update({tag: out}))
        with torch.no_grad():
            network(*self._inputs())
        for tag, values in rates.items():
            if values.isfinite().all():
                self.writer.add_histogram(tag, values.double(), step, bins=60)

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
            self.writer.add_graph(network, self._inputs())


def log_final(folder: Path, experiment: Experiment, metrics: dict[str, Any]) -> None:
    """The hyperparameters with the test scores, in the run itself and not in a sub-run."""
    settings = {
        key: value if isinstance(value, int | float | str) else str(value)
        for key, value in experiment.flat().items()
        if key.startswith(("seed", "task.", "network.", "train."))
    }
    scores = {
        f"test/{key}": metrics[key]
        for key in ("information_loss", "accuracy", "choice_information_loss", "estimate_rmse")
        if key in metrics
    }
    with SummaryWriter(folder, filename_suffix=".test") as writer:
        # Without the first summary, TensorBoard takes its columns from all the runs that it sees.
        for summary in hparams(settings, scores)[1:]:
            writer.file_writer.add_summary(summary)
        for tag, value in scores.items():
            writer.add_scalar(tag, value, experiment.train.steps)
