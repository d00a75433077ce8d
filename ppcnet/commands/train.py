"""``ppcnet train``."""

from os import PathLike
from pathlib import Path

from torch import nn

from ppcnet.analysis.scoring.results import OUTPUTS, Result
from ppcnet.commands.stored import with_own_network
from ppcnet.errors import InputError
from ppcnet.experiment.honouring import read_for
from ppcnet.experiment.reading import Overrides, Source, parse_overrides, read_config
from ppcnet.experiment.schema import Experiment
from ppcnet.experiment.writing import TUNING, write_config
from ppcnet.networks.calling import OwnNetwork, on_cpu
from ppcnet.runtime.fingerprint import fingerprint
from ppcnet.runtime.folders import claimed, refuse_to_overwrite
from ppcnet.trainers.runs import Checkpoint, Run

OWN_NETWORK = {"network.kind": "own", "network.dale": False, "network.spikes": None}
"""Said as the config is read, because the length that is chosen depends on the network."""
FREE_ON_RESUME = (
    "train.device",
    "train.checkpoint_every",
    "fit.",
    "fixed.",
    "subject.",
    "task.population.file",
)


def train(
    config: Source,
    overrides: Overrides = (),
    *,
    out: str | PathLike[str],
    network: OwnNetwork | None = None,
    resume: bool = False,
    progress: bool = True,
) -> Result:
    """Train a network, score it on fresh trials, and leave a run folder.

    Args:
        config: A built-in name, a YAML path, a mapping of the same form, or a task.
        overrides: Dotted keys, as ``["train.steps=100"]`` or ``{"train.steps": 100}``.
        out: The run folder. One that already holds a run is refused.
        network: Any module from counts to the task's output, which is trained in place. Or a class
            or function that makes one, whose initial weights then follow from the seed.
        resume: Go on from the checkpoint in ``out``; start afresh if no run has begun there.
        progress: Show a progress bar.

    Examples:
        >>> brief = {"train.steps": 200, "evaluate.trials": 2000, "evaluate.figures": False}
        >>> result = ppcnet.train("search", brief, out="runs/brief", progress=False)
        >>> result.metrics["information_loss"] < 0.05
        True
    """
    own = {} if network is None else OWN_NETWORK
    experiment = read_for("train", config, parse_overrides(overrides) | own)
    code = fingerprint(type(experiment.task))
    if network is None:
        return train_into(Run(out), experiment, code, resume, progress)
    experiment = with_own_network(experiment, overrides)
    module = experiment.initial_network(network)
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError(f"{type(module).__name__} has no parameters to train")
    return train_into(Run(out), experiment, code, resume, progress, module)


def train_into(
    run: Run,
    experiment: Experiment,
    task_code: str,
    resume: bool,
    progress: bool,
    own: nn.Module | None = None,
    shares_gpus_in: Path | None = None,
) -> Result:
    """The work of ``train``, for one run or for each of a sweep's.

    Args:
        task_code: The task's fingerprint, taken before the task ran and filled any cache.
        shares_gpus_in: The folder of the jobs with which this one takes turns at the GPUs.
    """
    # A run of a user's module can go on from its checkpoint alone.
    goes_on = (
        resume and own is None and experiment.network.kind == "own" and run.checkpoint.exists()
    )
    network = run.read().network if goes_on else experiment.initial_network(own)
    experiment.task.require_suitable(on_cpu(network))
    experiment.task.require_sound()
    # Lightning takes seconds to import, so a mistake in the config is reported first.
    from ppcnet.trainers.board import log_result
    from ppcnet.trainers.devices import chosen
    from ppcnet.trainers.loop import train_run
    from ppcnet.trainers.module import Learner

    with chosen(experiment, network, shares_gpus_in) as device, claimed(run.folder, "train"):
        if not resume:
            _require_empty(run, ", or continue it with --resume" if run.config.exists() else "")
        saved = require_resumable(experiment, task_code, run, own)
        finished = run.metrics.exists()
        if not finished:
            run.require_no_links()
        if not run.config.exists():
            write_config(run.config, experiment)
        if saved is None or saved.steps < experiment.train.steps:
            learner = Learner(experiment, task_code, saved.network if saved else network)
            saved = train_run(learner, run, device, progress)
            experiment.task.require_suitable(on_cpu(saved.network))  # zero weights hide some faults
        result = Result(experiment, on_cpu(saved.network), saved.steps, run.folder)
        if finished:
            result.folder = run.folder
        else:
            result.write(run.folder, also=log_result)
    return result


def require_resumable(
    experiment: Experiment, task_code: str, run: Run, own: nn.Module | None = None
) -> Checkpoint | None:
    """The folder must hold a run of this very config, or none. Gives its checkpoint, if any."""
    if not run.config.exists():
        _require_empty(run)
        return None
    begun = run.checkpoint.exists() or run.metrics.exists()
    if not begun:  # a fit has a config.yaml too
        refuse_to_overwrite(run.folder, ["fits.csv", *OUTPUTS])
    then, now = read_config(run.trained_config() if begun else run.config).flat(), experiment.flat()
    changes = [
        "the table of tuning has changed"
        if key == "task.population.table"
        else f"{key} was {then.get(key)!s:.60} and is now {now.get(key)!s:.60}"
        for key in then | now
        if then.get(key) != now.get(key) and not key.startswith(FREE_ON_RESUME)
    ]
    if own is not None and begun:
        changes += run.changes_to(own)
    if changes:
        raise InputError(
            f"cannot resume {run.folder} with another config: {'; '.join(changes[:5])}"
        )
    saved = run.read(own) if begun else None
    if saved and saved.task_code not in (None, task_code):
        raise InputError(
            f"cannot resume {run.folder}: the code of task {experiment.task.kind} has changed "
            "since it was trained; undo the change, or choose another --out"
        )
    return saved


def _require_empty(run: Run, advice: str = "") -> None:
    refuse_to_overwrite(
        run.folder, ["config.yaml", TUNING, "checkpoints", "observers", *OUTPUTS], advice
    )
