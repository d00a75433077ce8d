"""``ppcnet evaluate``."""

from os import PathLike
from pathlib import Path

from ppcnet.analysis.results import OUTPUTS, Result
from ppcnet.commands.stored import open_run
from ppcnet.experiment.reading import Overrides
from ppcnet.files import claimed, refuse_to_overwrite


def evaluate(
    run: str | PathLike[str], overrides: Overrides = (), *, out: str | PathLike[str] | None = None
) -> Result:
    """Score a trained network on fresh trials. The run itself is left as it is.

    Args:
        overrides: Changes to the test, such as ``task.set_sizes=16``, ``seed=1`` or
            ``evaluate.trials=1000000``.
        out: A folder for ``metrics.json``, the report and its figures.
    """
    stored = open_run(run, overrides)
    if out is None:
        return Result(*stored)
    folder = Path(out)
    with claimed(folder):
        refuse_to_overwrite(folder, ["checkpoints", *OUTPUTS])
        result = Result(*stored)
        result.write(folder)
    return result
