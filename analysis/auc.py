"""Sensitivity against external noise (Ma et al. 2015, Fig. 1C)."""

from collections.abc import Iterable

import pandas as pd

from ppcnet.distributions import Gaussian
from ppcnet.noise import MeasurementNoise
from ppcnet.numerics.statistics import auc
from ppcnet.parameters import Values
from ppcnet.runtime.seeds import stream
from ppcnet.tasks import Search


def auc_by_external_noise(
    task: Search,
    rule: str,
    noise: MeasurementNoise,
    external_noise: Iterable[float],
    trials: int = 20_000,
    values: Values | None = None,
) -> pd.DataFrame:
    """The area under a rule's ROC curve, for each standard deviation of Gaussian distractors.

    Args:
        values: Of the rule's own parameters, if it has any.
    """
    rows = {}
    for sd in external_noise:
        distractor = Gaussian(mean=task.distractor.centre, sd=sd)
        varied = task.model_copy(update={"distractor": distractor, "noise": noise})
        sample = varied.sample(trials, stream(0, "auc"))
        variable = varied.variable(rule, sample.evidence, **values or {})
        rows[sd] = auc(variable.numpy(), sample.label.numpy())
    table = pd.DataFrame(list(rows.values()), list(rows), ["auc", "auc_se"])
    return table.rename_axis("external_noise")
