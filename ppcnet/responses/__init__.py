"""The kinds of answer that a task can ask for."""

from ppcnet.responses.base import Answers, InTurn, Response, Score
from ppcnet.responses.choices import Choice, Decided, Location, OneOf, Posterior, YesNo
from ppcnet.responses.estimates import Angle, Number, NumberAfterChoice
from ppcnet.responses.steps import AtEveryStep

__all__ = [
    "Angle",
    "Answers",
    "AtEveryStep",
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
