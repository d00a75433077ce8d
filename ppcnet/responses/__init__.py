"""The kinds of answer that a task can ask for."""

from ppcnet.responses.base import Answers, InTurn, Response, Score
from ppcnet.responses.choices import Choice, Decided, Location, Posterior, YesNo
from ppcnet.responses.estimates import Angle, Number, NumberAfterChoice

__all__ = [
    "Angle",
    "Answers",
    "Choice",
    "Decided",
    "InTurn",
    "Location",
    "Number",
    "NumberAfterChoice",
    "Posterior",
    "Response",
    "Score",
    "YesNo",
]
