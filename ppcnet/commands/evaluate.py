"""``ppcnet evaluate``."""

from os import PathLike

from torch import nn

from ppcnet.analysis.scoring.results import OUTPUTS, Result
from ppcnet.commands.stored import open_network
from ppcnet.experiment.reading import Overrides, Source
from ppcnet.runtime.folders import fresh_output


def evaluate(
    run: str | PathLike[str] | nn.Module,
    overrides: Overrides = (),
    *,
    config: Source | None = None,
    out: str | PathLike[str] | None = None,
) -> Result:
    """Score a trained network on fresh trials. The run itself is left as it is.

    Args:
        run: A run folder, or any module from counts to the task's output.
        config: For a module, the config of its task, or a run folder that has it.
        overrides: Changes to the test, such as ``task.set_sizes=16``, ``seed=1`` or
            ``evaluate.trials=1000000``.
        out: A folder for ``metrics.json``, the report and its figures.

    Examples:
        >>> result = ppcnet.evaluate("runs/brief", ["task.set_sizes=8"])
        >>> list(result.table.index)
        ['network', 'optimal', 'max_d', 'max_x']
    """
    stored = open_network(run, config, overrides, "evaluate")
    with fresh_output(out, "evaluate", ["checkpoints", *OUTPUTS]) as folder:
        result = Result(*stored)
        if folder:
            result.write(folder)
    return result
