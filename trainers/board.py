"""Writing to TensorBoard."""

import math
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.compat.proto.types_pb2 import DT_STRING
from tensorboard.plugins.image import metadata as images
from tensorboard.summary.writer.event_file_writer import _AsyncWriterThread
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from ppcnet.analysis.figures.canvas import Figure, Picture
from ppcnet.analysis.scoring.results import Result
from ppcnet.responses import Score
from ppcnet.tasks import Task

TEST_SCORES = (
    "information_loss",
    "accuracy",
    "choice_information_loss",
    "estimate_rmse",
    "excess_error",
)
FINAL = {
    "information_loss": ("final information loss %", 100),
    "estimate_rmse": ("final RMS from observer °", 1),
    "excess_error": ("final excess error %", 100),
}
"""The table of HParams has room only for its first settings, so these are listed among them."""
HEADLINES = ("information_loss", "rms_from_network", "excess_error")
OBSERVERS = "observers"


@contextmanager
def board(folder: Path, **options: Any) -> Iterator[Any]:
    """A ``SummaryWriter``. If the disk fails, its thread stays quiet and the caller is told."""
    before = threading.excepthook

    def quietly(failure: threading.ExceptHookArgs) -> None:
        in_writer = isinstance(failure.thread, _AsyncWriterThread)
        if not (in_writer and isinstance(failure.exc_value, OSError)):
            before(failure)

    threading.excepthook = quietly
    try:
        with SummaryWriter(folder, **options) as writer:
            yield writer
    except OSError as error:
        raise OSError(error.errno, error.strerror, error.filename or str(folder)) from None
    finally:
        threading.excepthook = before


def log_figures(writer: Any, figures: Mapping[str, Figure], step: int) -> None:
    for name, figure in figures.items():
        log_pictures(writer, name, figure.pictures, step)


def log_pictures(writer: Any, name: str, pictures: Mapping[str, Picture], step: int) -> None:
    """A tag for each panel. As tensors, since TensorBoard drops the caption of any other image."""
    for panel, (png, size, caption) in pictures.items():
        summary = Summary()
        shown = summary.value.add(
            tag=f"{name}/{panel}" if panel else name,
            metadata=images.create_summary_metadata("", _as_plain_text(caption)),
        )
        shown.tensor.dtype = DT_STRING
        shown.tensor.tensor_shape.dim.add(size=3)
        shown.tensor.string_val.extend([*(str(side).encode() for side in size), png])
        writer.file_writer.add_summary(summary, step)


class Curves:
    """The course of each score, with the network and its observers on one chart.

    TensorBoard gives a colour to a run, and not to a tag, so each observer is a run of its own.
    """

    def __init__(
        self, writer: Any, folder: Path, task: Task, stack: ExitStack, **options: Any
    ) -> None:
        self.scores = [score for score in task.response.scores if score.followed]
        self._writers = {"network": writer} | {
            name: stack.enter_context(board(folder / OBSERVERS / name, **options))
            for name in task.compared_with
        }
        self._latest: list[tuple[Any, str, float]] = []

    def describe(self) -> None:
        """For the tab Custom Scalars."""
        charts = {
            _tag(score).partition("/")[2]: ["Multiline", [f"^{re.escape(_tag(score))}$"]]
            for score in self.scores
        }
        self._writers["network"].add_custom_scalars({"The network and its observers": charts})

    def log(self, table: pd.DataFrame, step: int) -> None:
        """From a table with a row for each responder."""
        self._latest = [
            (self._writers[name], _tag(score), value * (100 if score.unit == "%" else 1))
            for score in self.scores
            for name, value in table[score.key].dropna().items()
        ]
        if (lost := table.loc["network"].get("information_loss", 0)) > 0:
            self._latest.append(
                (self._writers["network"], "loss/log10_information", math.log10(lost))
            )
        self.repeat(step)

    def repeat(self, step: int) -> None:
        """TensorBoard smooths over points, so without repeats its lines would lag far behind."""
        for writer, tag, value in self._latest:
            writer.add_scalar(tag, value, step)


def log_result(folder: Path, result: Result) -> None:
    """The figures, and the hyperparameters with the test scores, all in the run itself."""
    settings = {
        key: value if isinstance(value, int | float | str) else str(value)
        for key, value in result.config.flat().items()
        if key.startswith(("seed", "task.", "network.", "train."))
        and key != "task.population.table"
    }
    scores = {f"test/{key}": value for key, value in result.metrics.items() if key in TEST_SCORES}
    settings |= {
        title: factor * result.metrics[key]
        for key, (title, factor) in FINAL.items()
        if key in result.metrics
    }
    steps = result.config.train.steps
    with ExitStack() as stack:
        writer = stack.enter_context(board(folder, filename_suffix=".test"))
        # Without the first summary, TensorBoard takes its columns from all the runs that it sees.
        for summary in hparams(settings, scores)[1:]:
            writer.file_writer.add_summary(summary)
        for tag, value in scores.items():
            writer.add_scalar(tag, value, steps)
        Curves(writer, folder, result.config.task, stack, filename_suffix=".test").log(
            result.table, steps
        )
        log_figures(writer, result.figures, steps)


def _tag(score: Score) -> str:
    """The numbers decide what TensorBoard shows first. A bracket would cost a line its colour."""
    group = "1 distance" if score.key in HEADLINES else "2 scores"
    return f"{group}/{score.title} {score.unit}".strip()


def _as_plain_text(caption: str) -> str:
    """TensorBoard reads a caption as Markdown, and it may hold a user's names."""
    return re.sub(r"[\\`*_\[\]<>&#!]", lambda mark: f"&#{ord(mark[0])};", caption)
