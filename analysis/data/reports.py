"""Tables of choices about a boundary, each followed by an estimate."""

import numpy as np
import pandas as pd

from ppcnet.analysis.data import completion, luu2018
from ppcnet.analysis.data.cells import Cells
from ppcnet.analysis.data.estimate_checks import estimate_fault
from ppcnet.analysis.data.trials import FEWEST_TRIALS, Subject, TrialTable, level_fault
from ppcnet.observers.reports import GUESS_REACH
from ppcnet.parameters import Values
from ppcnet.tasks import SelfConsistent

SIDES = {"cw": 1, "ccw": -1, "1": 1, "-1": -1}
FLAGS = {"1": 1, "0": 0, "yes": 1, "no": 0}
INCONSISTENT = "estimate on the other side from the choice"


class ReportTable(TrialTable):
    task: SelfConsistent
    columns = ("stimulus", "noise", "choice", "estimate")
    answers = ("choice", "estimate")
    pools_subjects = True

    @property
    def optional(self) -> tuple[str, ...]:
        return "category_given", "boundary_remembered", "boundary_shift", "cue_missed"

    def complete(self, cells: Cells) -> Cells:
        return completion.one_noise_level(
            cells, ["subject", "fit_group", *self.columns, *self.optional], self.options
        )

    def parse(self, cells: Cells) -> pd.DataFrame:
        def flag(column: str, default: bool) -> pd.Series:
            if not cells.has(column):
                return pd.Series(default, cells.text.index)
            return cells.codes(column, FLAGS | SIDES, optional=True).fillna(0) != 0

        theta, estimate = cells.numbers("stimulus"), cells.numbers("estimate", optional=True)
        cells.refuse("stimulus", theta.abs() > 180, "degrees from the boundary")
        if "noise" in cells:
            cells.refuse("noise", cells.blank("noise"), "a noise level")
        choice = cells.responses("choice", SIDES, self.options.responses)
        given = flag("category_given", self.task.category_given)
        if (
            "category_given" in cells
            and cells.labels("category_given").isin(["cw", "ccw", "-1"]).any()
        ):
            choice = choice.mask(given, cells.codes("category_given", FLAGS | SIDES, optional=True))
        choice = choice.mask(given & choice.isna() & (theta != 0), np.sign(theta))
        remembered = flag("boundary_remembered", self.task.sigma_boundary > 0)
        by_trial = cells.has("boundary_shift") or len(self.task.boundary_shifts) > 1
        shift = cells.numbers("boundary_shift") if by_trial else self.task.boundary_shifts[0]
        keep = self.options.keep_inconsistent
        keep = not self.options.as_published if keep is None else keep
        # With the boundary out of sight, estimates on its other side are part of the model.
        screened = choice.notna() & ~remembered & (not keep)
        inconsistent = choice * (estimate - shift) < 0
        reasons = {
            "no response": estimate.isna() & (choice.isna() | given),
            "no estimate": estimate.isna(),
            "no category": given & choice.isna(),
            "estimate past ±90°": estimate.abs() > GUESS_REACH,
            INCONSISTENT: screened & inconsistent,
        }
        return pd.DataFrame(
            {
                "stimulus": theta,
                "noise": cells.labels("noise") if "noise" in cells else "",
                "choice": choice,
                "estimate": estimate,
                "given": given,
                "remembered": remembered,
                "shift": shift,
                "screened": screened,
                "inconsistent": inconsistent,
                "cue_missed": flag("cue_missed", False) if "cue_missed" in cells else np.nan,
                "luu2018": cells["subject"] if cells.data_set == "luu2018" else "",
                "left_out": np.select(list(reasons.values()), list(reasons), ""),
            }
        )

    def fault(self, trials: pd.DataFrame) -> str | None:
        trials = trials.dropna(subset="estimate")
        if len(trials) < FEWEST_TRIALS:
            return None
        fault = level_fault("noise", trials["noise"].nunique(), len(trials), 5)
        return fault or (estimate_fault(trials) if self.options.check_design else None)

    def measured(self, subject: Subject) -> Values:
        people = subject.trials["luu2018"]
        motor = luu2018.MOTOR_NOISE.get(tuple(sorted(set(people))))
        return {} if motor is None else {"sigma_motor": motor}
