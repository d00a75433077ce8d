"""``ppcnet train``."""

from os import PathLike

from ppcnet.analysis.scoring.results import OUTPUTS, Result
from ppcnet.errors import InputError
from ppcnet.experiment.honouring import read_for
from ppcnet.experiment.reading import Overrides, Source, read_config
from ppcnet.experiment.schema import Experiment
from ppcnet.experiment.writing import config as as_yaml
from ppcnet.runtime.files import write_atomically
from ppcnet.runtime.fingerprint import fingerprint
from ppcnet.runtime.folders import claimed, refuse_to_overwrite
from ppcnet.trainers.runs import Checkpoint, Run

FREE_ON_RESUME = ("train.device", "train.checkpoint_every", "fit.", "fixed.", "subject.")


def train(
    config: Source,
    overrides: Overrides = (),
    *,
    out: str | PathLike[str],
    resume: bool = False,
    progress: bool = True,
) -> Result:
    """Train a network, score it on fresh trials, and leave a run folder.

    Args:
        config: A built-in name, a YAML path, a mapping of the same form, or a task.
        overrides: Dotted keys, as ``["train.steps=100"]`` or ``{"train.steps": 100}``.
        out: The run folder. One that already holds a run is refused.
        resume: Go on from the checkpoint in ``out``; start afresh if no run has begun there.
        progress: Show a progress bar.
    """
    experiment = read_for("train", config, overrides)
    return train_into(Run(out), experiment, fingerprint(type(experiment.task)), resume, progress)


def train_into(
    run: Run, experiment: Experiment, task_code: str, resume: bool, progress: bool
) -> Result:
    """The work of ``train``, for one run or for each of a sweep's.

    Args:
        task_code: The task's fingerprint, taken before the task ran and filled any cache.
    """
    experiment.initial_network()
    experiment.task.require_sound()
    # Lightning takes seconds to import, so a mistake in the config is reported first.
    from ppcnet.trainers.board import log_result
    from ppcnet.trainers.devices import accelerator
    from ppcnet.trainers.loop import train_run
    from ppcnet.trainers.module import Learner

    learner = Learner(experiment, task_code)
    device = accelerator(experiment.train)
    with claimed(run.folder, "train"):
        if not resume:
            _require_empty(run, ", or continue it with --resume" * run.config.exists())
        saved = require_resumable(experiment, task_code, run)
        finished = run.metrics.exists()
        if not finished:
            run.require_no_links()
        if not run.config.exists():
            write_atomically(run.config, as_yaml(experiment).encode())
        if saved is None or saved.steps < experiment.train.steps:
            saved = train_run(learner, run, device, progress)
        result = Result(experiment, saved.network, saved.steps, run.folder)
        if finished:
            result.folder = run.folder
        else:
            log_result(run.folder, result)
            result.write(run.folder)
    return result


def require_resumable(experiment: Experiment, task_code: str, run: Run) -> Checkpoint | None:
    """The folder must hold a run of this very config, or none. Gives its checkpoint, if any."""
    if not run.config.exists():
        _require_empty(run)
        return None
    saved = run.read() if run.checkpoint.exists() or run.metrics.exists() else None
    if saved is None:  # a fit has a config.yaml too
        refuse_to_overwrite(run.folder, ["fits.csv", *OUTPUTS])
    then, now = read_config(saved.config if saved else run.config).flat(), experiment.flat()
    changes = [
        f"{key} was {then.get(key)} and is now {now.get(key)}"
        for key in then | now
        if then.get(key) != now.get(key) and not key.startswith(FREE_ON_RESUME)
    ]
    if changes:
        raise InputError(
            f"cannot resume {run.folder} with another config: {'; '.join(changes[:5])}"
        )
    if saved and saved.task_code not in (None, task_code):
        raise InputError(
            f"cannot resume {run.folder}: the code of task {experiment.task.kind} has changed "
            "since it was trained; undo the change, or choose another --out"
        )
    return saved


def _require_empty(run: Run, advice: str = "") -> None:
    refuse_to_overwrite(run.folder, ["config.yaml", "checkpoints", *OUTPUTS], advice)
