"""What an observer of Luu & Stocker 2018 predicts, all read off its density of reports."""

import math
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.special import owens_t

from ppcnet.analysis.bias import away_from_boundary
from ppcnet.observers.reports import GUESS_REACH, REACH, Design, Observer, Reports


class Predictions:
    """Predictions for one design, at every noise level and some stimuli.

    Args:
        shift: How far the boundary moves before the estimate, in degrees.
        lapse: How often the wrong button is pressed, or a given category is misremembered.

    Attributes:
        reports: An even grid of reports in degrees, with the boundary between two of them.
        density: ``p(report, choice | stimulus)`` per degree and before lapses, of shape
            ``(noise levels, stimuli, 2, reports)``, with counterclockwise first. If the category
            is given, each of the two is the density after being told that category.
    """

    def __init__(
        self,
        observer: Observer,
        stimuli: ArrayLike,
        design: Design,
        shift: float = 0.0,
        lapse: float = 0.0,
    ) -> None:
        self.observer, self.design, self.shift, self.lapse = observer, design, shift, lapse
        self.stimuli = np.atleast_1d(np.asarray(stimuli, dtype=float))
        motor, boundary = float(observer.sigma_motor), float(observer.sigma_boundary)
        self.step = min(0.5, motor / 4)
        reach = observer.reach + REACH * math.hypot(motor, boundary * design.remembered)
        if observer.habits is not None:
            reach = max(reach, GUESS_REACH + abs(shift))
        half = math.ceil(reach / self.step)
        self.reports = shift + (np.arange(-half, half) + 0.5) * self.step
        shape = len(self.stimuli), 2, len(self.reports)
        self.density = np.stack(
            [self._density(level).reshape(shape) for level in range(len(observer.sigma_sensory))]
        )

    @cached_property
    def observed_density(self) -> np.ndarray:
        """As ``density``, by the recorded choice or the true category, and with lapses."""
        recorded = (1 - self.lapse) * self.density + self.lapse * self.density[:, :, ::-1]
        return recorded * self._category[..., None] if self.design.given else recorded

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each noise level and stimulus.

        ``mean_cw`` and ``sd_cw`` describe consistent reports after a clockwise choice. ``bias``
        is away from the boundary, on correct and consistent trials. The last three columns are
        shares of inconsistent trials: from lapses and from motor or other late noise (Fig. 8),
        and from memory noise if estimates were not conditioned on the choice (Fig. 9).
        """
        sides, theta = np.array([-1, 1])[:, None], self.stimuli
        sensory = self.observer.sigma_sensory.numpy()[:, None]
        memory = float(self.observer.sigma_memory)
        own_side = sides * (self.reports - self.shift) > 0
        mass = self.density * self.step
        consistent = mass * own_side
        clockwise = consistent[:, :, 1] / consistent[:, :, 1].sum(-1, keepdims=True).clip(1e-300)
        mean = clockwise @ self.reports
        correct = consistent * self._category[..., None]
        away = away_from_boundary(theta[:, None, None], sides, self.reports)
        weight = self._category if self.design.given else np.ones(2)
        crossing = ((mass * ~own_side).sum(-1) * weight).sum(-1)
        lapsed = (consistent.sum(-1) * weight[..., ::-1]).sum(-1)
        chosen = self.observer.p_clockwise(theta, sensory)
        p_cw = self._category[:, 1] if self.design.given else chosen
        columns = {
            "sigma_sensory": sensory,
            "stimulus": theta,
            "p_cw": p_cw if self.design.given else self.lapse + (1 - 2 * self.lapse) * p_cw,
            "mean_cw": mean,
            "sd_cw": np.sqrt((clockwise * (self.reports - mean[..., None]) ** 2).sum(-1)),
            "bias": (correct * away).sum((2, 3)) / correct.sum((2, 3)).clip(1e-300),
            "inconsistent_lapse": self.lapse * lapsed,
            "inconsistent_motor": (1 - self.lapse) * crossing,
            "inconsistent_unconditioned": 2
            * owens_t(theta / np.hypot(sensory, memory), memory / sensory),
        }
        flat = (array.ravel() for array in np.broadcast_arrays(*columns.values()))
        return pd.DataFrame(dict(zip(columns, flat, strict=True)))

    @property
    def _category(self) -> np.ndarray:
        """The probability of each true category, ``(stimuli, 2)``."""
        clockwise = (1 + np.sign(self.stimuli)) / 2
        return np.stack([1 - clockwise, clockwise], -1)

    @torch.no_grad()
    def _density(self, level: int) -> np.ndarray:
        choice = np.array([[-1], [1]])
        parts = np.array_split(
            self.stimuli[:, None, None], -(-len(self.stimuli) // 4)
        )  # for memory
        symmetric = self.observer.habits is None
        trials = (
            Reports(self.design, theta, level, choice, self.reports, self.shift, symmetric)
            for theta in parts
        )
        return torch.cat([part.log_density(self.observer) for part in trials]).exp().numpy()
