"""One fit: a model of a subject, with its parameters fixed or separated as the config asks."""

import json
import math
from dataclasses import dataclass, field, replace
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ppcnet.analysis.data.trials import Subject
from ppcnet.analysis.inference.anchored_search import AnchoredSearch
from ppcnet.analysis.inference.bootstrap import bootstrap
from ppcnet.analysis.inference.fixing import Fixing
from ppcnet.analysis.inference.joined import Joined
from ppcnet.analysis.inference.laplace import Laplace
from ppcnet.analysis.inference.optimize import Search
from ppcnet.analysis.inference.table import Record
from ppcnet.analysis.models import FAMILIES
from ppcnet.experiment.schema import Experiment
from ppcnet.parameters import Parameter, Values
from ppcnet.runtime.files import write_atomically
from ppcnet.runtime.seeds import stream


@dataclass(frozen=True)
class Fit:
    """One model of one subject.

    Attributes:
        row: Its line in ``fits.csv``.
        predicted: What the model predicts, in the form that the family's figures want.
        notes: Which parameters were fixed or left free without being asked for.
    """

    subject: Subject
    model: str
    parameters: list[Parameter] = field(repr=False)
    values: Values
    row: dict[str, Any]
    predicted: Any = field(repr=False)
    notes: tuple[str, ...] = ()

    def of_kind(self, kind: str) -> Values:
        """Such as the noise of each level, or a parameter that was separated."""
        return {p.name: self.values[p.name] for p in self.parameters if p.kind == kind}


class Job:
    """A fit depends on its own trials and the config alone, whoever else is fitted beside it.

    Args:
        among_rivals: Other rules are fitted too, which decides whom a fixed criterion is meant for.

    Attributes:
        file: A name that differs for any other trials, config, model or code of the task.
    """

    def __init__(
        self, experiment: Experiment, subject: Subject, model: str, among_rivals: bool = False
    ) -> None:
        task, options, family = (
            experiment.task,
            experiment.fit,
            FAMILIES[experiment.task.subject_models],
        )
        self.subject, self.model, self.seed, self.options = subject, model, experiment.seed, options
        by, trials = (
            sorted({f"by {column}" for column in options.separate.values()}),
            subject.trials,
        )
        self.parts = [rows for _, rows in trials.groupby(by, sort=False)] if by else [trials]
        self.parts = [rows for rows in self.parts if (rows["left_out"] == "").any()]
        parts = []
        for i, rows in enumerate(self.parts):
            seed = int(stream(self.seed, "draws", i).integers(2**63))
            part = family(task, model, options, rows[rows["left_out"] == ""], subject.used, seed)
            joint = {k: _separated(p, options.separate, rows) for k, p in part.parameters.items()}
            parts.append((part, joint))
        self.likelihood = Joined(parts)
        self.parameters = list(self.likelihood.parameters.values())
        measured = family.table(task, options).measured(subject)
        self.fixing = Fixing(
            experiment.fixed, self.parameters, model, among_rivals, subject, measured
        )
        self.fixed = self.fixing.values
        code = version("ppcnet"), parts[0][0].code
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
        parts = zip(self.likelihood.at(values), self.parts, strict=True)
        predicted = [part.predicted(own, rows) for (part, own), rows in parts]
        notes = tuple(self.fixing.notes)
        return Fit(self.subject, self.model, self.parameters, values, row, predicted, notes)

    def kept(self, store: Path | None) -> Record | None:
        if store and (store / self.file).exists():
            return Record(*json.loads((store / self.file).read_bytes()))
        return None

    def _fit(self) -> Record:
        n, rng = len(self.subject.used), stream(self.seed, "fit")
        method = AnchoredSearch if self.likelihood.parts[0][0].is_simulated else Search
        search = method(self.likelihood, self.fixed, self.options)
        (peak, how_found), surface = search.run(rng), search.surface
        values, k = surface.values(peak.position), len(surface.free)
        laplace = Laplace(surface, peak.position)
        occam_factor = laplace.log_occam_factor(search.occam_factors(values), rng)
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
            **self._derived(values),
            "log_marginal_likelihood": peak.log_likelihood + occam_factor,
            **how_found,
            "at_bound": " ".join(laplace.at_bound),
            "not_identified": " ".join(laplace.not_identified),
            "n_left_out": len(self.subject.trials) - n,
            **({"experiments": self.subject.group} if self.subject.group else {}),
        }
        if self.options.bootstrap:
            starts = [peak.position, *map(surface.position, search.rivals(values))]
            refits = bootstrap(surface, starts, n, self.options.bootstrap, rng)
            samples = pd.DataFrame([refit | self._derived(refit) for refit in refits])
            for name in samples.columns.drop(list(self.fixed)):
                # Weibull's plotting positions keep the coverage when the samples are few.
                interval = np.quantile(samples[name], [0.025, 0.975], method="weibull")
                row[f"{name}_low"], row[f"{name}_high"] = interval
        return Record(values, row)

    def _derived(self, values: Values) -> Values:
        shared = {p: values[p.name] for p in self.parameters if p.part is None}
        return dict(self.likelihood.parts[0][0].derived(shared))


def _separated(parameter: Parameter, separate: dict[str, str], rows: pd.DataFrame) -> Parameter:
    column = next((separate[name] for name in parameter.names if name in separate), None)
    return replace(parameter, part=rows[f"by {column}"].iloc[0]) if column else parameter
