"""Tables of displays, each with a choice or an estimate."""

from abc import abstractmethod

import numpy as np
import pandas as pd
import torch

from ppcnet.analysis.data import displays
from ppcnet.analysis.data.cells import Cells, label, stem_of
from ppcnet.analysis.data.design_checks import design_fault
from ppcnet.analysis.data.designs import as_shown, features, true_values
from ppcnet.analysis.data.significance import Z, run_against
from ppcnet.analysis.data.sources import Data, read_selected
from ppcnet.analysis.data.trials import FEWEST_TRIALS, TrialTable, level_fault
from ppcnet.errors import InputError
from ppcnet.runtime import limits
from ppcnet.runtime.seeds import stream
from ppcnet.tasks import DecisionTask, EstimationTask
from ppcnet.tasks.display import DisplayTask

WORDS: dict[tuple[int, ...], dict[str, int]] = {
    (0, 1): {"no": 0, "yes": 1, "n": 0, "y": 1, "absent": 0, "present": 1},
    (-1, 1): {"ccw": 0, "cw": 1, "left": 0, "right": 1},
}


ENOUGH_TO_TELL = 300
"""Trials in which even someone who guesses on half of them plainly follows the stimuli."""


class DisplayTable(TrialTable):
    task: DisplayTask

    @property
    def optional(self) -> tuple[str, ...]:
        return displays.optional_columns(self.task)

    def complete(self, cells: Cells) -> Cells:
        return displays.complete(self.task, cells)

    def read_displays(self, data: Data) -> pd.DataFrame:
        tables = read_selected([data], self.columns, self.optional, self.options)
        parsed = [self._with_who_and_what(self.complete(cells)) for cells in tables]
        trials = pd.concat(parsed, ignore_index=True)
        shown = as_shown(self.task, trials)
        if self.options.check_design and (fault := design_fault(shown, trials)):
            raise InputError(fault)
        return trials

    def parse(self, cells: Cells) -> pd.DataFrame:
        trials = displays.parse(self.task, cells)
        response = self.responses(cells, trials["set_size"])
        return trials.assign(response=response, left_out=self.left_out(response))

    def _with_who_and_what(self, cells: Cells) -> pd.DataFrame:
        """The displays, and any subject and responses as the table has them."""
        trials, answer = displays.parse(self.task, cells), self.columns[-1]
        kept = {f"human_{name}": cells[name] for name in cells.text if stem_of(name) == answer}
        return trials.assign(
            **({"subject": cells["subject"]} if "subject" in cells else {}), **kept
        )

    def left_out(self, response: pd.Series) -> np.ndarray:
        return np.where(response.isna(), "no response", "")

    def fault(self, trials: pd.DataFrame) -> str | None:
        presented, trials = trials, trials.dropna(subset="response")
        if len(trials) < FEWEST_TRIALS:
            return None
        items = presented["set_size"].max()
        limits.require_at_most(limits.FITTED_ITEMS, items, "items in a display to fit")
        shown = as_shown(self.task, presented)
        each = 1 if shown.two_way else getattr(shown.response, "alternatives", 1)
        limits.require_at_most(limits.FITTED_DECISIONS, each * len(trials), "trials of one subject")
        if fault := level_fault("reliability", len(displays.levels(trials)[0]), len(trials), 10):
            return fault
        if self.options.check_design and (fault := design_fault(shown, presented)):
            return fault
        if trials["response"].nunique() == 1 and not self.task.asks_location:
            missed = "; if no key is an answer, name its code, as in fit.responses.None=0"
            return "every response is the same" + (missed if len(presented) > len(trials) else "")
        return self.response_fault(trials) if self.options.check_design else None

    @abstractmethod
    def responses(self, cells: Cells, set_size: pd.Series) -> pd.Series:
        """The index of each alternative, or degrees; NaN for a miss."""

    @abstractmethod
    def response_fault(self, trials: pd.DataFrame) -> str | None: ...


class DecisionTable(DisplayTable):
    task: DecisionTask
    columns = (*displays.COLUMNS, "response")
    answers = ("response",)

    def responses(self, cells: Cells, set_size: pd.Series) -> pd.Series:
        own, codes = self.options.responses, self.task.answer[1]
        if self.task.asks_location:
            return displays.chosen_locations(self.task, cells, "response", set_size, own)
        meanings = {str(code): i for i, code in enumerate(codes)} | WORDS.get(codes, {})
        return cells.responses("response", meanings, own)

    def response_fault(self, trials: pd.DataFrame) -> str | None:
        if self.task.asks_location:
            return None
        answer = features(self.task, trials)["answer"]
        right = (trials["response"] == answer).mean()
        if right < 0.5 and run_against(trials["response"], answer):
            return f"only {right:.0%} of the responses are right: are they coded backwards?"
        return None


class EstimateTable(DisplayTable):
    task: EstimationTask
    columns = (*displays.COLUMNS, "estimate")
    answers = ("response",)

    def responses(self, cells: Cells, set_size: pd.Series) -> pd.Series:
        codes = self.options.responses
        if any(meaning is not None for meaning in codes.values()):
            raise InputError(
                "an estimate is in degrees; fit.responses can only name misses, by null"
            )
        missed = cells.labels("estimate").isin(list(map(label, codes)))
        estimate = cells.assign(estimate=cells["estimate"].mask(missed, "")).numbers(
            "estimate", True
        )
        if not self.task.space.is_line:  # or a code such as 999 would wrap into a likely value
            cells.refuse("estimate", estimate.abs() > 360, "degrees within a turn")
        return estimate

    def left_out(self, response: pd.Series) -> np.ndarray:
        reach = self.task.guess_reach if self.task.space.is_line else np.inf
        return np.where(
            response.abs() > reach, f"estimate past ±{reach:g}°", super().left_out(response)
        )

    def response_fault(self, trials: pd.DataFrame) -> str | None:
        value = true_values(self.task, trials)
        estimate = torch.tensor(trials["response"].to_numpy(float))
        advice = "they must be degrees, on the scale of the stimuli; or set fit.check_design=false"
        if estimate.abs().max() <= 2 * np.pi and value.std() > 4 * np.pi:
            return f"the estimates are under 6.3, as radians would be: {advice}"

        def nearer(to: torch.Tensor, than: torch.Tensor) -> float:
            """By how many standard errors."""
            gain = (
                self.task.space.wrap(estimate - than).abs()
                - self.task.space.wrap(estimate - to).abs()
            )
            return float(gain.sum() / gain.norm().clamp_min(1e-9))

        others = value[torch.from_numpy(stream(0, "shuffle").permutation(len(value)))]
        if nearer(-value, than=value) > Z:
            return f"the estimates run against the stimuli: {advice}"
        if len(value) >= ENOUGH_TO_TELL and value.std() > 1 and nearer(value, than=others) < 2:
            doubt = "are they errors, or is the probe misnumbered?"
            return f"the estimates do not follow the stimuli: {doubt} {advice.capitalize()}"
        return None
