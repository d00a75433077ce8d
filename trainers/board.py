"""Writing to TensorBoard."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import _AsyncWriterThread
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from ppcnet.analysis.figures.canvas import DPI, Figure
from ppcnet.analysis.scoring.results import Result

TEST_SCORES = (
    "information_loss",
    "accuracy",
    "choice_information_loss",
    "estimate_rmse",
    "excess_error",
)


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
        summary = Summary()
        shown = summary.value.add(tag=name)
        shown.metadata.summary_description = figure.caption
        shown.image.encoded_image_string = figure.png
        shown.image.width, shown.image.height = map(int, figure.get_size_inches() * DPI)
        writer.file_writer.add_summary(summary, step)


def log_result(folder: Path, result: Result) -> None:
    """The figures, and the hyperparameters with the test scores, all in the run itself."""
    settings = {
        key: value if isinstance(value, int | float | str) else str(value)
        for key, value in result.config.flat().items()
        if key.startswith(("seed", "task.", "network.", "train."))
        and key != "task.population.table"
    }
    scores = {f"test/{key}": value for key, value in result.metrics.items() if key in TEST_SCORES}
    with board(folder, filename_suffix=".test") as writer:
        # Without the first summary, TensorBoard takes its columns from all the runs that it sees.
        for summary in hparams(settings, scores)[1:]:
            writer.file_writer.add_summary(summary)
        for tag, value in scores.items():
            writer.add_scalar(tag, value, result.config.train.steps)
        log_figures(writer, result.figures, result.config.train.steps)
