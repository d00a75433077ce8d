"""``ppcnet simulate``."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import overload

import numpy as np
import pandas as pd
import torch

from ppcnet.analysis.data.writing import write_csv
from ppcnet.commands.stored import open_run
from ppcnet.configs import BUILT_IN
from ppcnet.errors import InputError
from ppcnet.experiment.reading import Overrides, Source, read_config
from ppcnet.experiment.schema import Experiment
from ppcnet.networks import Network
from ppcnet.seeds import stream

DECIMALS = 6


@overload
def simulate(
    source: Source, overrides: Overrides = (), *, trials: int, observer: str | None = None
) -> pd.DataFrame: ...


@overload
def simulate(
    source: Source,
    overrides: Overrides = (),
    *,
    trials: int,
    observer: str | None = None,
    out: str | PathLike[str],
) -> Path: ...


def simulate(
    source: Source,
    overrides: Overrides = (),
    *,
    trials: int,
    observer: str | None = None,
    out: str | PathLike[str] | None = None,
) -> pd.DataFrame | Path:
    """Fresh trials with their responses, a row for each.

    Args:
        source: A config, or a run folder.
        observer: Who responds. The default is a run's ``network``, or a config's first observer.
        out: A new CSV file. It is written a chunk at a time, and its path is returned in place
            of a data frame.
    """
    if trials < 1:
        raise InputError(f"trials must be at least 1, not {trials}")
    if isinstance(source, str | PathLike) and source not in BUILT_IN and Path(source).is_dir():
        experiment, network, _ = open_run(source, overrides)
        responder: str | Network = network if observer in (None, "network") else str(observer)
    elif observer == "network":
        raise InputError("a config has no trained network; give a run folder")
    else:
        experiment = read_config(source, overrides)
        responder = observer or experiment.task.observer_names[0]
    chunks = _chunks(experiment, responder, trials)
    if out is None:
        return pd.concat(chunks, ignore_index=True)
    if Path(out).exists():
        raise InputError(f"{out} already exists; choose another --out")
    write_csv(Path(out), chunks)
    return Path(out)


def _chunks(
    experiment: Experiment, responder: str | Network, trials: int
) -> Iterator[pd.DataFrame]:
    rng, start = stream(experiment.seed, "simulate"), 1
    subject = responder if isinstance(responder, str) else "network"
    for n in experiment.task.chunks(trials):
        with torch.no_grad():
            columns = experiment.task.simulate(responder, n, rng)
        values = {name: column.numpy().round(DECIMALS) for name, column in columns.items()}
        yield pd.DataFrame({"subject": subject, "trial": np.arange(start, start + n), **values})
        start += n
