"""The questions that can be asked about targets among distractors (Ma et al. 2015).

A subclass supplies the items: how they are drawn, and their local log likelihood ratio. Each
question and each rule then works for it.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, Literal

import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor

from ppcnet.distributions import Distribution
from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.observers import choices, pooling, rules
from ppcnet.observers.rules import Rule
from ppcnet.responses import Choice, Location
from ppcnet.runtime import limits
from ppcnet.spec import Several
from ppcnet.tasks.decision import DecisionTask
from ppcnet.tasks.trials import Layout, pick

DETECTION_RULES = (rules.max_d, rules.max_x, rules.sum_d, rules.sum_x, rules.max_deviation)
CATEGORY_RULES = (rules.signed_max, rules.max_d1, rules.max_d2, rules.max_d3)
IN_DEGREES = (rules.max_x, rules.sum_x, rules.max_deviation, rules.signed_max, rules.item_x)


class TargetTask(DecisionTask):
    question: Literal["detect", "2afc", "localize", "categorize"] = "detect"
    """detect (is there a target), 2afc (in which array), localize, or categorize (its sign)."""
    targets: Annotated[int, Field(ge=1)] | Literal["all"] = 1
    """How many items are targets when any is: a number, or all."""
    shared_target: bool = False
    """With targets: all, they share one value, or one change."""
    location_prior: Several[Annotated[float, Field(ge=1e-12, le=1e12)]] | None = None
    """Relative probability of the target at each location. null is equal."""

    @property
    @abstractmethod
    def target_distribution(self) -> Distribution: ...

    @abstractmethod
    def items(self, is_target: Tensor, side: Tensor, rng: Generator) -> Tensor:
        """Draw stimuli, given which items are targets and each trial's sign: ±1, or 0 for any."""

    @abstractmethod
    def local_llr(self, evidence: Evidence, side: int = 0) -> Tensor: ...

    @abstractmethod
    def shared_llr(self, evidence: Evidence, side: int = 0) -> Tensor:
        """Log likelihood ratio of one target value in all the items to none, ``(trials,)``."""

    @abstractmethod
    def log_absent(self, evidence: Evidence) -> Tensor:
        """The log likelihood of a display with no target, from evidence on a grid."""

    @abstractmethod
    def measurements(self, evidence: Evidence) -> tuple[Tensor, Tensor]: ...

    @abstractmethod
    def salience(self, evidence: Evidence) -> tuple[Tensor, Tensor]: ...

    @property
    def title(self) -> str:
        return f"{self.kind} ({self.question})"

    @property
    def in_words(self) -> str:
        many = "one" if self.targets == 1 else self.targets
        if self.layout.of_changes:
            shown, subject = "A display of items is shown twice.", f"{many} of them changed"
        else:
            shown = (
                "Two displays of items are shown."
                if self.displays == 2
                else "A display of items is shown."
            )
            subject = f"{many} of them {'is a target' if self.targets == 1 else 'are targets'}"
        question = {
            "detect": f"Either {subject}, or none. Which is the case?",
            "2afc": f"In one display, {subject}. In which?",
            "localize": f"On every trial {subject}. Where?",
            "categorize": f"On every trial {subject}. Clockwise or counterclockwise?",
        }
        return f"{shown} {question[self.question]}"

    @property
    def asks_location(self) -> bool:
        return self.question == "localize"

    @property
    def displays(self) -> int:
        return 2 if self.question == "2afc" else 1

    @property
    def answer(self) -> tuple[str, tuple[int, ...]]:
        return {
            "detect": ("target_present", (0, 1)),
            "2afc": ("target_array", (1, 2)),
            "localize": ("target_location", tuple(range(1, max(self.set_sizes) + 1))),
            "categorize": ("category", (-1, 1)),
        }[self.question]

    @property
    def response(self) -> Choice:
        return (
            Location(self.answer[1], int(self.targets)) if self.asks_location else super().response
        )

    @property
    def mean_is_enough(self) -> bool:
        """Whether the optimal observer depends on the set size through a mean alone."""
        return self.targets == 1 and self.location_prior is None and not self.probes

    @property
    def own_figures(self) -> tuple[str, ...]:
        return () if self.question == "2afc" else ("local_evidence",)

    @property
    def layout(self) -> Layout:
        return Layout(targets=self.targets, detects=self.question == "detect")

    @property
    def wiring(self) -> dict[str, Any]:
        wiring = {} if self.mean_is_enough else super().wiring
        return wiring | {"locations": len(self.location_prior or ())}

    @property
    def rules(self) -> dict[str, Rule]:
        def named(functions: tuple[Callable[..., Tensor], ...], free: bool) -> dict[str, Rule]:
            return {
                f.__name__: Rule(partial(f, self), free, rules.DEGREES if f in IN_DEGREES else 1.0)
                for f in functions
            }

        match self.question:
            case "detect":
                return named(DETECTION_RULES, free=True)
            case "2afc":
                return {
                    name: rule._replace(variable=partial(self._second_less_first, rule.variable))
                    for name, rule in named(DETECTION_RULES, free=False).items()
                }
            case "localize":
                d, x = named((rules.item_d, rules.item_x), free=False).values()
                picking = {"random_pick": d._replace(free_criterion=True)}
                return {"max_d": d, "max_x": x} | (picking if self.targets == 1 else {})
            case "categorize":
                signed = named(CATEGORY_RULES, free=False)
                vote = signed["max_d3"]._replace(step=1.0)
                return signed | {"max_d3": vote, "max_x": signed["signed_max"]}

    def check(self) -> None:
        if self.targets != 1 and self.location_prior:
            raise InputError("location_prior needs targets=1")
        if self.shared_target and self.targets != "all":
            raise InputError("shared_target needs targets=all")
        room = self.probes or min(self.set_sizes)
        if self.targets != "all" and self.targets > room:
            raise InputError(f"{self.targets} targets do not fit in {room} items")
        if self.asks_location:
            if self.targets == "all" or self.probes:
                raise InputError("localize needs a number of targets, and no probes")
            sets = self.response.alternatives if self.targets > 1 else 0
            limits.require_at_most(limits.SETS, sets, "sets of locations to choose among")
        if self.location_prior and len(self.location_prior) < max(self.set_sizes):
            raise InputError(
                f"location_prior has {len(self.location_prior)} values, too few for "
                f"{max(self.set_sizes)} items; give one for each location, or null"
            )
        if self.question == "categorize":
            rarer = min(self.target_distribution.log_mass(self.space, side) for side in (1, -1))
            if rarer < -7:
                raise InputError("categorize needs targets on both sides of 0°")

    def log_prior(self, mask: Tensor) -> Tensor:
        return self.log_location_prior(mask) if self.asks_location else super().log_prior(mask)

    def stimuli(self, label: Tensor, mask: Tensor, rng: Generator) -> Tensor:
        second = label[:, None] == 1
        side = 2 * label - 1 if self.question == "categorize" else torch.zeros_like(label)
        if self.asks_location:
            places = Location(self.answer[1], int(self.targets)).places(label)
            return self.items(torch.zeros_like(mask).scatter_(1, places, True), side, rng)
        placed = self._place_targets(mask, rng)
        if self.question == "2afc":
            return torch.stack([self.items(placed & at, side, rng) for at in (~second, second)], -1)
        return self.items(placed & second if self.question == "detect" else placed, side, rng)

    def log_likelihood_ratio(self, evidence: Evidence) -> Tensor:
        match self.question:
            case "detect":
                return self._presence(evidence)
            case "2afc":
                return self._second_less_first(self._presence, evidence)
            case "localize":
                return self.local_llr(evidence)  # eq. 14
            case "categorize":
                return self._presence(evidence, 1) - self._presence(evidence, -1)  # eq. 16

    def log_reference(self, evidence: Evidence) -> Tensor:
        if self.question == "2afc":
            first, second = self.arrays(evidence)
            return self.log_absent(first) + self.log_absent(second) + self._presence(first)
        absent = self.log_absent(evidence)
        if self.question == "localize":
            if self.targets != 1:
                raise InputError("with these neurons, shared_reliability cannot localize several")
            return absent + self.local_llr(evidence)[:, 0]
        return absent + self._presence(evidence, -1) if self.question == "categorize" else absent

    def arrays(self, evidence: Evidence) -> Sequence[Evidence]:
        """In 2AFC, the evidence about each array if the other holds no target."""
        return evidence.views()

    def target_values(self, is_target: Tensor, side: Tensor, rng: Generator) -> Tensor:
        """One for each target, in the order of ``is_target``."""
        trial = is_target.nonzero()[:, 0]
        if self.shared_target:
            return self.target_distribution.sample_sides(self.space, side, rng)[trial]
        return self.target_distribution.sample_sides(self.space, side[trial], rng)

    def likeliest_target(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        """Its measurement, and which items are the others."""
        d = self.local_llr(evidence).where(evidence.mask, -torch.inf)
        place = d.argmax(-1, keepdim=True)
        others = evidence.mask.scatter(1, place, False)
        return self.measurements(evidence)[0].gather(1, place)[:, 0], others

    def _presence(self, evidence: Evidence, side: int = 0) -> Tensor:
        """Log likelihood ratio of a display with targets to one without."""
        if self.shared_target:
            return self.shared_llr(evidence, side)
        d = self.local_llr(evidence, side)
        if self.targets == "all":
            return pooling.all_targets(d, evidence.mask)
        if self.targets > 1:
            return pooling.several_targets(d, evidence.mask, self.targets)
        return pooling.one_target(d, self.log_location_prior(evidence.mask))

    def log_location_prior(self, mask: Tensor) -> Tensor:
        weights = mask.double()
        if self.location_prior:
            weights = weights * weights.new_tensor(self.location_prior[: mask.shape[1]])
        return (weights / weights.sum(-1, keepdim=True)).log()

    def _place_targets(self, mask: Tensor, rng: Generator) -> Tensor:
        if self.targets == "all":
            return mask
        if self.targets > 1:
            return pick(mask, self.targets, rng)
        places = choices.draw(self.log_location_prior(mask).exp(), rng)[:, None]
        return torch.zeros_like(mask).scatter_(1, places, True)

    def _second_less_first(
        self, variable: Callable[[Evidence], Tensor], evidence: Evidence
    ) -> Tensor:
        first, second = self.arrays(evidence)
        return variable(second) - variable(first)
