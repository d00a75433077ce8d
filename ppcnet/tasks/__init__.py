"""Tasks: each owns a generative model and lists its observers."""

from ppcnet.tasks import classics
from ppcnet.tasks.base import Task
from ppcnet.tasks.change import Change
from ppcnet.tasks.decision import DecisionTask
from ppcnet.tasks.estimation import EstimationTask
from ppcnet.tasks.sameness import Sameness
from ppcnet.tasks.search import Search
from ppcnet.tasks.self_consistent import SelfConsistent

__all__ = [
    "Change",
    "DecisionTask",
    "EstimationTask",
    "Sameness",
    "Search",
    "SelfConsistent",
    "Task",
    "classics",
]
