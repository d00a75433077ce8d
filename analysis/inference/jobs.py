"""One fit: a model of a subject, with its parameters fixed or separated as the config asks."""

import json
import math
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ppcnet.analysis.inference.fixing import Fixing
from ppcnet.analysis.inference.laplace import Curvature, bootstrap
from ppcnet.analysis.inference.optimize import Surface
from ppcnet.analysis.inference.table import Record
from ppcnet.analysis.models.base import Joined, Parameter, local
from ppcnet.analysis.models.family import Family, Fit, Subject
from ppcnet.experiment.schema import Experiment
from ppcnet.runtime.files import write_atomically
from ppcnet.runtime.seeds import stream


class Job:
    """A fit depends on its own trials and the config alone, whoever else is fitted beside it.

    Args:
        among_rivals: Other rules are fitted too, which decides whom a fixed criterion is meant for.

    Attributes:
        file: A name that differs for any other trials, config, model or code of the task.
    """

    def __init__(
        self,
        experiment: Experiment,
        family: Family,
        subject: Subject,
        model: str,
        among_rivals: bool = False,
    ) -> None:
        self.family, self.subject, self.model, self.seed = family, subject, model, experiment.seed
        separate = family.options.separate
        by = sorted({f"by {column}" for column in separate.values()})
        trials = subject.trials
        self.parts = [rows for _, rows in trials.groupby(by, sort=False)] if by else [trials]
        self.parts = [rows for rows in self.parts if (rows["left_out"] == "").any()]
        parts = []
        for i, rows in enumerate(self.parts):
            seed = int(stream(self.seed, "draws", i).integers(2**63))
            part = family.likelihood(model, rows[rows["left_out"] == ""], subject, seed)
            parts.append((part, {p.name: _joint_name(p, separate, rows) for p in part.parameters}))
        self.likelihood = Joined(parts)
        parameters, measured = self.likelihood.parameters, family.measured(subject)
        self.fixing = Fixing(experiment.fixed, parameters, subject, model, measured, among_rivals)
        self.fixed = self.fixing.values
        code = version("ppcnet"), family.task_code
        about = code, experiment.model_dump_json(), subject.title, model, self.fixed
        rows = pd.util.hash_pandas_object(trials, index=False).to_numpy()
        self.file = sha256(repr(about).encode() + rows.tobytes()).hexdigest()[:24] + ".json"

    def run(self, store: Path | None = None) -> Fit:
        """Fit, or read back the same fit from a folder in which each is kept as it finishes."""
        record = self.kept(store)
        if record is None:
            record = self._fit()
            if store:
                write_atomically(store / self.file, json.dumps(record).encode())
        values, row = record
        predicted = [
            self.family.predict(self.model, part, rows, local(values, names))
            for (part, names), rows in zip(self.likelihood.parts, self.parts, strict=True)
        ]
        return Fit(self.subject, self.model, values, row, predicted, tuple(self.fixing.notes))

    def kept(self, store: Path | None) -> Record | None:
        if store and (store / self.file).exists():
            return Record(*json.loads((store / self.file).read_bytes()))
        return None

    def _fit(self) -> Record:
        family, n = self.family, len(self.subject.used)
        surface, rng = Surface(self.likelihood, self.fixed), stream(self.seed, "fit")
        peak, search = family.maximize(surface, rng)
        values, k = surface.values(peak.position), len(surface.free)
        curvature = Curvature(surface, peak.position)
        occam_factor = curvature.log_occam_factor(family.occam_factors(surface, values), rng)
        row: dict[str, Any] = {
            "subject": self.subject.name,
            "model": self.model,
            "n_trials": n,
            "n_parameters": k,
            "log_likelihood": peak.log_likelihood,
            "aic": 2 * k - 2 * peak.log_likelihood,
            "bic": k * math.log(n) - 2 * peak.log_likelihood,
            "converged": peak.converged,
            **values,
            **family.derived(self.model, values),
            "log_marginal_likelihood": peak.log_likelihood + occam_factor,
            **search,
            "at_bound": " ".join(curvature.at_bound),
            "not_identified": " ".join(curvature.not_identified),
            "n_left_out": len(self.subject.trials) - n,
            **({"experiments": self.subject.group} if self.subject.group else {}),
        }
        if family.options.bootstrap:
            starts = [peak.position, *map(surface.position, family.rivals(values))]
            refits = bootstrap(surface, starts, n, family.options.bootstrap, rng)
            samples = pd.DataFrame([refit | family.derived(self.model, refit) for refit in refits])
            for name in samples.columns.drop(list(self.fixed)):
                # Weibull's plotting positions keep the coverage when the samples are few.
                interval = np.quantile(samples[name], [0.025, 0.975], method="weibull")
                row[f"{name}_low"], row[f"{name}_high"] = interval
        return Record(values, row)


def _joint_name(parameter: Parameter, separate: dict[str, str], rows: pd.DataFrame) -> str:
    column = next((separate[name] for name in parameter.names if name in separate), None)
    return f"{parameter.name}[{rows[f'by {column}'].iloc[0]}]" if column else parameter.name
