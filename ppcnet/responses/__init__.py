"""The kinds of answer that a task can ask for."""

from ppcnet.responses.base import Answers, InTurn, Response, Score
from ppcnet.responses.choices import Choice, Decided, Location, OneOf, Posterior, YesNo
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
    "OneOf",
    "Posterior",
    "Response",
    "Score",
    "YesNo",
]
