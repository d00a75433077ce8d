"""``ppcnet train``."""

from os import PathLike

from ppcnet.analysis.results import OUTPUTS, Result
from ppcnet.errors import InputError
from ppcnet.experiment.reading import Overrides, Source, read_config
from ppcnet.experiment.schema import Experiment
from ppcnet.experiment.writing import config as as_yaml
from ppcnet.files import claimed, refuse_to_overwrite, write_atomically
from ppcnet.trainers.runs import Run, restore

FREE_ON_RESUME = ("train.device", "train.checkpoint_every")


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
    experiment, run = read_config(config, overrides), Run(out)
    # Lightning takes seconds to import, so a mistake in the config is reported first.
    from ppcnet.trainers.loop import accelerator, train_run
    from ppcnet.trainers.module import Learner
    from ppcnet.trainers.monitor import log_final

    learner = Learner(experiment)
    accelerator(experiment.train)
    with claimed(run.folder):
        finished = resume and (run.folder / "metrics.json").exists()
        done = 0
        if resume and run.config.exists():
            _require_same(experiment, run)
            if finished or run.checkpoint.exists():
                done = run.read()["global_step"]
        else:
            advice = ", or continue it with --resume" if run.config.exists() else ""
            refuse_to_overwrite(run.folder, ["config.yaml", "checkpoints", *OUTPUTS], advice)
            write_atomically(run.config, as_yaml(experiment).encode())
        if done < experiment.train.steps:
            train_run(learner, run, progress)
        result = Result(experiment, restore(run.read()), experiment.train.steps)
        if finished:
            result.folder = run.folder
        else:
            log_final(run.folder, experiment, result.metrics)
            result.write(run.folder)
    return result


def _require_same(experiment: Experiment, run: Run) -> None:
    stored = run.read()["config"] if run.checkpoint.exists() else run.config
    then, now = read_config(stored).flat(), experiment.flat()
    changes = [
        f"{key} was {then.get(key)} and is now {now.get(key)}"
        for key in then | now
        if then.get(key) != now.get(key) and key not in FREE_ON_RESUME
    ]
    if changes:
        raise InputError(
            f"cannot resume {run.folder} with another config: {'; '.join(changes[:5])}"
        )
