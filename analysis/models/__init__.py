"""Subject models: whatever can be fitted can also be simulated."""

from ppcnet.analysis.data.trials import TrialTable
from ppcnet.analysis.models.base import SubjectModel
from ppcnet.analysis.models.conditioned import ConditionedModel
from ppcnet.analysis.models.estimates import EstimateModel
from ppcnet.analysis.models.in_time import ModelInTime
from ppcnet.analysis.models.rules import RuleModel
from ppcnet.experiment.schema import Experiment

FAMILIES: dict[str, type[SubjectModel]] = {
    "rules": RuleModel,
    "estimates": EstimateModel,
    "conditioned": ConditionedModel,
    "in time": ModelInTime,
}
"""By the name that a task gives in ``subject_models``."""


def table_of(experiment: Experiment) -> TrialTable:
    """The reader of an experiment's trials."""
    return FAMILIES[experiment.task.subject_models].table(experiment.task, experiment.fit)
