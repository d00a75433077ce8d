"""Tasks: each owns a generative model and lists its observers."""

from ppcnet.tasks import classics
from ppcnet.tasks.base import Task
from ppcnet.tasks.change import Change
from ppcnet.tasks.decision import DecisionTask
from ppcnet.tasks.estimation import EstimationTask
from ppcnet.tasks.sameness import Sameness
from ppcnet.tasks.search import Search
from ppcnet.tasks.self_consistent import SelfConsistent
from ppcnet.tasks.time.circuit import Circuit
from ppcnet.tasks.time.glimpses import Glimpses
from ppcnet.tasks.time.sequences import Sequences, SequenceTask
from ppcnet.tasks.time.timeline import Delays, Timeline
from ppcnet.tasks.time.tracking import Tracking

__all__ = [
    "Change",
    "Circuit",
    "DecisionTask",
    "Delays",
    "EstimationTask",
    "Glimpses",
    "Sameness",
    "Search",
    "SelfConsistent",
    "SequenceTask",
    "Sequences",
    "Task",
    "Timeline",
    "Tracking",
    "classics",
]
