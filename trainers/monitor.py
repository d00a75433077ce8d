"""What TensorBoard shows while a run trains."""

import math
import re
import shutil
import warnings
from contextlib import ExitStack, redirect_stdout, suppress
from io import StringIO
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from lightning.pytorch import Callback, Trainer

from ppcnet.analysis.figures import learned
from ppcnet.analysis.figures.canvas import draw
from ppcnet.analysis.figures.rendering import Renderer, Rendering
from ppcnet.analysis.scoring.comparison import Comparison
from ppcnet.analysis.scoring.probe import Probe
from ppcnet.analysis.scoring.results import DURING_TRAINING, FIGURES
from ppcnet.errors import DivergenceError
from ppcnet.networks.calling import arguments, on_cpu, testing
from ppcnet.runtime.cores import has_a_spare_core
from ppcnet.runtime.files import write_atomically
from ppcnet.runtime.seeds import stream
from ppcnet.trainers.board import Curves, board, log_pictures
from ppcnet.trainers.module import Learner

PROBE_TRIALS = 4096
LOSS_EVERY = 20
PROBED = (10, 15, 20, 30, 45, 65, 85)
"""Times each power of ten. A network learns most at first."""
SHORT_RUN = 300
"""In one of fewer steps, so many probes would take longer than the training."""
FRAMES = 7
"""Before the last. TensorBoard keeps ten images of a tag."""
REPEATS = 12
"""Of a score until the next, by when TensorBoard's default smoothing has caught up with it."""
LONG_RUN, LOOKED_INSIDE = 2000, (100,)
"""In a run of so many steps, the frames at which what the layers have learned is drawn too."""
FOLLOWED = ("posterior", "bias", "estimates")


def probed_steps(steps: int) -> list[int]:
    """Spaced by ratio, with one just before the end."""
    within_a_decade = PROBED if steps >= SHORT_RUN else (10, 30)
    by_ratio = {step * 10**power for step in within_a_decade for power in range(len(str(steps)))}
    return sorted(
        {step for step in by_ratio if step < steps - REPEATS} | {0, max(0, steps - REPEATS)}
    )


def pictured_steps(steps: int) -> list[int]:
    """0, 10, 30, 100 and so on; in a very long run, every second or third of those."""
    by_ratio = [step for step in probed_steps(steps) if re.fullmatch("[13]0+", str(step))]
    return [0, *by_ratio[:: max(1, math.ceil(len(by_ratio) / (FRAMES - 1)))]]


class Monitor(Callback):
    """Scores the network now and then on one fixed set of trials, apart from training and test."""

    def __init__(self, learner: Learner, folder: Path) -> None:
        self.learner, self.folder = learner, folder
        self.information_loss = float("nan")
        steps = learner.experiment.train.steps
        self.probed, self.pictured = probed_steps(steps), pictured_steps(steps)
        self.repeated = {
            round(step)
            for start, end in pairwise([*self.probed, steps])
            for step in np.linspace(start, end - 1, REPEATS)
        }
        self.writer: Any = None
        self._open = ExitStack()
        self._renders_apart = has_a_spare_core() and learner.experiment.train.processes == 1
        self._frames: list[tuple[str, int, Rendering[Any]]] = []

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        if trainer.is_global_zero:
            step, task = trainer.global_step, self.learner.experiment.task
            # Events past the checkpoint came from steps that are about to be taken again.
            options = {"purge_step": step + 1 if step else 0, "flush_secs": 5}
            self.writer = self._open.enter_context(board(self.folder, **options))
            self.curves = Curves(self.writer, self.folder, task, self._open, **options)
            self._renderer = self._open.enter_context(Renderer(self._renders_apart))
            self._probe(step)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if not trainer.is_global_zero:
            return
        step, last = trainer.global_step, trainer.global_step == trainer.max_steps
        if step % LOSS_EVERY == 0 or last:
            self.writer.add_scalar("loss/train", self.learner.last_loss, step)
        if step in self.probed:
            self._probe(step)
        elif step in self.repeated:
            self.curves.repeat(step)
        if last:  # whose scores and figures are those of the test
            self._look_inside(step)
        self._write_frames(wait=False)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._write_frames(wait=True)
        self._open.close()

    def on_exception(self, _: Trainer, __: Any, exception: BaseException) -> None:
        if isinstance(exception, DivergenceError):  # the last frames may show why
            self._write_frames(wait=True)
        self._open.__exit__(type(exception), exception, exception.__traceback__)

    def _probe(self, step: int) -> None:
        self.learner.require_finite(step)
        experiment, network = self.learner.experiment, on_cpu(self.learner.network)
        n = next(experiment.task.chunks(PROBE_TRIALS))
        comparison = Comparison(experiment.task, network, n, stream(experiment.seed, "probe"))
        self.information_loss = comparison.headline.get("information_loss", np.nan)
        self.curves.log(comparison.summary, step)
        if step not in (self.pictured if experiment.evaluate.figures else [0]):
            return
        probe = self._look_inside(step)
        if experiment.evaluate.figures and np.isfinite(
            comparison.trials.filter(like="network/")
        ).all(axis=None):
            self._show(comparison, probe, step)

    def _look_inside(self, step: int) -> Probe:
        experiment = self.learner.experiment
        self.learner.require_finite(step)
        probe = Probe(experiment.task, on_cpu(self.learner.network))
        for name, rates in probe.rates.items():
            if rates.ndim and rates.numel() and rates.isfinite().all():
                self.writer.add_histogram(f"rates/{name}", rates[:256].double(), step, bins=60)
        if step == 0:
            self.curves.describe()
            self._trace(probe)
        if step == experiment.train.steps and experiment.evaluate.figures and probe.has_our_layers:
            self._project(probe, step)
        return probe

    def _show(self, comparison: Comparison, probe: Probe, step: int) -> None:
        followed = [name for name in comparison.task.response.figures if name in FOLLOWED]
        figures = {name: draw(FIGURES[name], comparison) for name in followed}
        if step in LOOKED_INSIDE and self.learner.experiment.train.steps >= LONG_RUN:
            figures |= learned.figures(probe)
        for name, figure in figures.items():
            rendering = self._renderer.begin(attrgetter("png", "pictures"), figure)
            self._frames.append((name, step, rendering))

    def _write_frames(self, wait: bool) -> None:
        """In their order. Training goes on while they are rendered."""
        while self._frames and (wait or not self._frames[0][2].is_under_way):
            name, step, rendering = self._frames.pop(0)
            png, pictures = rendering.result()
            log_pictures(self.writer, name, pictures, step)
            write_atomically(self.folder / DURING_TRAINING / f"{name}_at_step_{step:06}.png", png)

    def _project(self, probe: Probe, step: int) -> None:
        """The last layer's rates, for the projector to colour by posterior or by gain.

        Only those of the trained network, since the projector opens on the earliest that it has.
        """
        # Its legend loses the colour of a number that ends in ".0".
        labels = probe.labels.round(2).map("{:g}".format)
        left_by_a_kill = self.folder / f"{step:05}" / "rates"
        shutil.rmtree(left_by_a_kill, ignore_errors=True)
        self.writer.add_embedding(
            probe.last, labels.to_numpy().tolist(), None, step, "rates", list(labels)
        )

    def _trace(self, probe: Probe) -> None:
        """For the tab Graphs."""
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
