"""Tables of displays, each with a choice."""

import numpy as np
import pandas as pd

from ppcnet.analysis.data import displays
from ppcnet.analysis.data.cells import Cells
from ppcnet.analysis.data.design_checks import design_fault
from ppcnet.analysis.data.designs import as_shown, features
from ppcnet.analysis.data.significance import run_against
from ppcnet.analysis.data.sources import Data, read_selected
from ppcnet.analysis.data.trials import FEWEST_TRIALS, TrialTable, level_fault
from ppcnet.errors import InputError
from ppcnet.runtime import limits
from ppcnet.tasks import DecisionTask

WORDS: dict[tuple[int, ...], dict[str, int]] = {
    (0, 1): {"no": 0, "yes": 1, "n": 0, "y": 1, "absent": 0, "present": 1},
    (-1, 1): {"ccw": 0, "cw": 1, "left": 0, "right": 1},
}


class DecisionTable(TrialTable):
    task: DecisionTask
    columns = displays.COLUMNS
    answers = ("response",)

    @property
    def optional(self) -> tuple[str, ...]:
        return displays.optional_columns(self.task)

    def complete(self, cells: Cells) -> Cells:
        return displays.complete(self.task, cells)

    def read_displays(self, data: Data) -> pd.DataFrame:
        tables = read_selected([data], self.columns, self.optional, self.options)
        parsed = [displays.parse(self.task, self.complete(cells)) for cells in tables]
        trials = pd.concat(parsed, ignore_index=True)
        shown = as_shown(self.task, trials)
        if self.options.check_design and (fault := design_fault(shown, trials)):
            raise InputError(fault)
        return trials

    def parse(self, cells: Cells) -> pd.DataFrame:
        trials, own = displays.parse(self.task, cells), self.options.responses
        if self.task.asks_location:
            places = {str(i + 1): i for i in range(trials["set_size"].max())}
            response = (
                cells.responses("response", places, own)
                if own
                else cells.numbers("response", optional=True) - 1
            )
            possible = (response % 1 == 0) & (response >= 0) & (response < trials["set_size"])
            cells.refuse("response", response.notna() & ~possible, "a location from 1 to set_size")
        else:
            codes = self.task.answer[1]
            meanings = {str(code): i for i, code in enumerate(codes)} | WORDS.get(codes, {})
            response = cells.responses("response", meanings, own)
        return trials.assign(
            response=response, left_out=np.where(response.isna(), "no response", "")
        )

    def fault(self, trials: pd.DataFrame) -> str | None:
        presented, trials = trials, trials.dropna(subset="response")
        if len(trials) < FEWEST_TRIALS:
            return None
        items = presented["set_size"].max()
        decisions = len(trials) * (items if self.task.asks_location else 1)
        limits.require_at_most(limits.FITTED_ITEMS, items, "items in a display to fit")
        limits.require_at_most(limits.FITTED_DECISIONS, decisions, "trials of one subject")
        if fault := level_fault("reliability", len(displays.levels(trials)[0]), len(trials), 10):
            return fault
        shown = as_shown(self.task, presented)
        if self.options.check_design and (fault := design_fault(shown, presented)):
            return fault
        if trials["response"].nunique() == 1 and not self.task.asks_location:
            missed = "; if no key is an answer, name its code, as in fit.responses.None=0"
            return "every response is the same" + (missed if len(presented) > len(trials) else "")
        if self.options.check_design and not self.task.asks_location:
            answer = features(self.task, trials)["answer"]
            right = (trials["response"] == answer).mean()
            if right < 0.5 and run_against(trials["response"], answer):
                return f"only {right:.0%} of the responses are right: are they coded backwards?"
        return None
