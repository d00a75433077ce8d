"""What TensorBoard shows while a run trains."""

import re
import shutil
import warnings
from contextlib import ExitStack, redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from lightning.pytorch import Callback, Trainer

from ppcnet.analysis.figures import learned
from ppcnet.analysis.figures.canvas import draw
from ppcnet.analysis.scoring.comparison import Comparison
from ppcnet.analysis.scoring.probe import Probe
from ppcnet.analysis.scoring.results import DURING_TRAINING, FIGURES
from ppcnet.networks.calling import arguments, on_cpu, testing
from ppcnet.runtime.files import write_atomically
from ppcnet.runtime.seeds import stream
from ppcnet.trainers.board import board, log_figures
from ppcnet.trainers.module import Learner

PROBE_TRIALS = 8192
LOSS_EVERY = 20
PROBES = 20
SHORTEST_INTERVAL = 100
"""Scores are logged so many times in a run, but no more often than every so many steps."""
PICTURED = (1, 6)
"""Figures are drawn at these probes, unless the run is so short that they would take longer."""
FOLLOWED = ("posterior", "bias", "estimates")


class Monitor(Callback):
    """Scores the network now and then on one fixed set of trials, apart from training and test."""

    def __init__(self, learner: Learner, folder: Path) -> None:
        self.learner, self.folder = learner, folder
        self.information_loss = float("nan")
        steps = learner.experiment.train.steps
        self.interval = max(SHORTEST_INTERVAL, steps // PROBES)
        self.pictured = [n * self.interval for n in PICTURED if steps >= PROBES * self.interval]
        self.curves = [s.key for s in learner.experiment.task.response.scores if s.followed]
        self.writer: Any = None
        self._open = ExitStack()

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        if trainer.is_global_zero:
            step = trainer.global_step
            # Events past the checkpoint came from steps that are about to be taken again.
            opened = board(self.folder, purge_step=step + 1 if step else 0, flush_secs=5)
            self.writer = self._open.enter_context(opened)
            self._probe(step)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if not trainer.is_global_zero:
            return
        step, last = trainer.global_step, trainer.global_step == trainer.max_steps
        if step % LOSS_EVERY == 0 or last:
            self.writer.add_scalar("loss/train", self.learner.last_loss, step)
        if step % self.interval == 0 or last:
            self._probe(step)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._open.close()

    def on_exception(self, _: Trainer, __: Any, exception: BaseException) -> None:
        self._open.__exit__(type(exception), exception, exception.__traceback__)

    def _probe(self, step: int) -> None:
        self.learner.require_finite(step)
        experiment, network = self.learner.experiment, on_cpu(self.learner.network)
        n = next(experiment.task.chunks(PROBE_TRIALS))
        comparison = Comparison(experiment.task, network, n, stream(experiment.seed, "probe"))
        probe = Probe(experiment.task, network)
        self._curves(comparison, step)
        for name, rates in probe.rates.items():
            if rates.ndim and rates.numel() and rates.isfinite().all():
                self.writer.add_histogram(f"rates/{name}", rates[:256].double(), step, bins=60)
        if step == 0:
            self._describe(probe)
        if (
            experiment.evaluate.figures
            and step in (*self.pictured, experiment.train.steps)
            and np.isfinite(comparison.trials.filter(like="network/")).all(axis=None)
        ):
            if step in self.pictured:
                self._show(comparison, probe, step)
            if probe.has_our_layers:
                self._project(probe, step)

    def _curves(self, comparison: Comparison, step: int) -> None:
        self.information_loss = comparison.headline.get("information_loss", np.nan)
        for metric in self.curves:
            for name, value in comparison.summary[metric].dropna().items():
                self.writer.add_scalar(f"{metric}/{name}", value, step)
        if self.information_loss > 0:
            self.writer.add_scalar("loss/log10_information", np.log10(self.information_loss), step)

    def _show(self, comparison: Comparison, probe: Probe, step: int) -> None:
        followed = [name for name in comparison.task.response.figures if name in FOLLOWED]
        figures = {name: draw(FIGURES[name], comparison) for name in followed}
        figures |= learned.figures(probe)
        log_figures(self.writer, figures, step)
        for name, figure in figures.items():
            path = self.folder / DURING_TRAINING / f"{name}_at_step_{step:06}.png"
            write_atomically(path, figure.png)

    def _project(self, probe: Probe, step: int) -> None:
        """The last layer's rates, for the projector to colour by posterior or by gain."""
        labels = probe.labels.round(2)
        left_by_a_kill = self.folder / f"{step:05}" / "rates"
        shutil.rmtree(left_by_a_kill, ignore_errors=True)
        self.writer.add_embedding(
            probe.last, labels.to_numpy().tolist(), None, step, "rates", list(labels)
        )

    def _describe(self, probe: Probe) -> None:
        """The graph, and charts that put each of the network's curves beside its baselines."""
        charts = {
            metric.replace("_", " "): ["Multiline", [f"^{re.escape(metric)}/"]]
            for metric in self.curves
        }
        self.writer.add_custom_scalars({"Network against observers": charts})
        few = (slice(2),) * (2 if probe.task.unfolds_in_time else 1)  # trials, and steps
        inputs = arguments(probe.network, tuple(x[few] for x in probe.trials.inputs))
        # Not every module can be traced, and the tracer warns of shapes and prints its errors.
        with (
            suppress(Exception),
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(StringIO()),
            testing(probe.network, seed=0),
        ):
            self.writer.add_graph(probe.network, inputs)
