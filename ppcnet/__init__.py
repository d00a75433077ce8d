"""Probabilistic population code networks, and the analytic observers that they approximate.

The names below are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ppcnet.errors import InputError

if TYPE_CHECKING:
    from ppcnet.analysis.fitting.table import load_fits
    from ppcnet.commands.demo import demo
    from ppcnet.commands.evaluate import evaluate
    from ppcnet.commands.fit import fit
    from ppcnet.commands.predict import predict
    from ppcnet.commands.recover import recover
    from ppcnet.commands.simulate import simulate
    from ppcnet.commands.sweep import sweep
    from ppcnet.commands.train import train
    from ppcnet.experiment.reading import read_config
    from ppcnet.experiment.writing import config
    from ppcnet.studies import catalog
    from ppcnet.studies.running import study
    from ppcnet.trainers.runs import load

_HOMES = {
    "catalog": "studies",
    "study": "studies.running",
    "sweep": "commands.sweep",
    "config": "experiment.writing",
    "demo": "commands.demo",
    "evaluate": "commands.evaluate",
    "fit": "commands.fit",
    "predict": "commands.predict",
    "load": "trainers.runs",
    "load_fits": "analysis.fitting.table",
    "read_config": "experiment.reading",
    "recover": "commands.recover",
    "simulate": "commands.simulate",
    "train": "commands.train",
}

__all__ = [
    "InputError",
    "catalog",
    "config",
    "demo",
    "evaluate",
    "fit",
    "load",
    "load_fits",
    "predict",
    "read_config",
    "recover",
    "simulate",
    "study",
    "sweep",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ppcnet' has no attribute '{name}'")
    return getattr(import_module(f"ppcnet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
