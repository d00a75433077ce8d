"""One fit: a model of a subject, with its parameters fixed or separated as the config asks."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ppcnet.analysis.data.trials import Subject
from ppcnet.analysis.inference.estimation import Estimation
from ppcnet.analysis.inference.fixing import Fixing
from ppcnet.analysis.inference.joined import Joined
from ppcnet.analysis.inference.priors import prior_keys, prior_of
from ppcnet.analysis.inference.table import Record
from ppcnet.analysis.models import FAMILIES
from ppcnet.errors import InputError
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
        by_trial: The log likelihood of each trial that was used.
        priors: Of the free parameters, in words.
        draws: From the posterior, if they were asked for.
        notes: Which parameters were fixed or left free without being asked for.
    """

    subject: Subject
    model: str
    parameters: list[Parameter] = field(repr=False)
    values: Values
    row: dict[str, Any]
    predicted: Any = field(repr=False)
    by_trial: pd.Series = field(repr=False)
    priors: dict[str, str] = field(repr=False)
    draws: pd.DataFrame | None = field(repr=False)
    notes: tuple[str, ...] = ()

    def of_kind(self, kind: str) -> Values:
        """Such as the noise of each level, or a parameter that was separated."""
        return {p.name: self.values[p.name] for p in self.parameters if p.kind == kind}


class Job:
    """A fit depends on its own trials and the config alone, whoever else is fitted beside it.

    Args:
        among_rivals: Other rules are fitted too, which decides whom a fixed criterion is meant for.

    Attributes:
        files: Of the fit and of each fold. The names differ for any other trials, config, model
            or code of the task.
    """

    def __init__(
        self, experiment: Experiment, subject: Subject, model: str, among_rivals: bool = False
    ) -> None:
        task, options, trials = experiment.task, experiment.fit, subject.trials
        self.task, self.family = task, FAMILIES[task.subject_models]
        self.subject, self.model, self.seed, self.options = subject, model, experiment.seed, options
        by = sorted({f"by {column}" for column in options.separate.values()})
        self.parts = [rows for _, rows in trials.groupby(by, sort=False)] if by else [trials]
        self.parts = [rows for rows in self.parts if (rows["left_out"] == "").any()]
        self.likelihood = self._joined(self.parts)
        self.parameters = list(self.likelihood.parameters.values())
        measured = self.family.table(task, options).measured(subject)
        self.fixing = Fixing(
            experiment.fixed, self.parameters, model, among_rivals, subject, measured
        )
        self.fixed = self.fixing.values
        free = {
            p: prior_keys(p, model, among_rivals)
            for p in self.parameters
            if p.name not in self.fixed
        }
        self.priors = [prior_of(p, keys, options.priors) for p, keys in free.items()]
        self.prior_keys = {key for keys in free.values() for key in keys}
        if options.folds > len(subject.used) // 2:
            raise InputError(
                f"subject {subject.title} has too few trials for {options.folds} folds"
            )
        code = version("ppcnet"), self.likelihood.parts[0][0].code
        about = code, experiment.model_dump_json(), subject.title, model, self.fixed
        rows = pd.util.hash_pandas_object(trials, index=False).to_numpy()
        digest = sha256(repr(about).encode() + rows.tobytes()).hexdigest()[:24]
        self.files = [f"{digest}.json", *(f"{digest}-{i}.json" for i in range(options.folds))]

    def run(self, store: Path | None = None) -> Fit:
        """Fit, or read back the same fit from a folder in which each is kept as it finishes."""
        values, row, by_trial, draws = _once(self._fit, store and store / self.files[0])
        parts = zip(self.likelihood.at(values), self.parts, strict=True)
        return Fit(
            self.subject,
            self.model,
            self.parameters,
            values,
            row,
            [part.predicted(own, rows) for (part, own), rows in parts],
            pd.Series(by_trial, self.subject.used.index),
            {prior.name: str(prior) for prior in self.priors},
            None if draws is None else pd.DataFrame(draws),
            tuple(self.fixing.notes),
        )

    def kept(self, store: Path | None) -> Record | None:
        """Its fit, if that and all its folds have finished."""
        if not (store and all((store / file).exists() for file in self.files)):
            return None
        record = _once(self._fit, store / self.files[0])
        if folds := [self.validate(fold, store) for fold in range(self.options.folds)]:
            record.row["cv_log_likelihood"] = sum(folds)
        return record

    def simulate(self, values: Values, seed: int) -> pd.DataFrame:
        """The same trials with this model's responses, under ppcnet's own names and codes."""
        tables = []
        for i, (part, own) in enumerate(self.likelihood.at(values)):
            table = part.simulate(own, stream(seed, "simulate", i))
            by = {column: part.trials[f"by {column}"] for column in self.options.separate.values()}
            tables.append(table.assign(**{k: v for k, v in by.items() if k not in table}))
        table = pd.concat(tables).sort_index()
        table.insert(0, "subject", self.subject.name)
        return table

    def per_trial(self, values: Values) -> pd.Series:
        """The log likelihood of each trial that is used."""
        index = np.concatenate([part.trials.index for part, _ in self.likelihood.parts])
        return pd.Series(self.likelihood.log_prob(values).numpy(), index).sort_index()

    def validate(self, fold: int, store: Path | None = None) -> float:
        """The log likelihood of one fold of the trials, under a fit to all the others."""

        def held_out() -> Record:
            used = self.subject.used
            out = used.index[_folds(used, self.options.folds, self.seed) == fold]
            rest = self._joined([rows.drop(out, errors="ignore") for rows in self.parts])
            fixed = {name: value for name, value in self.fixed.items() if name in rest.parameters}
            values = Estimation(rest, fixed, self.options, stream(self.seed, "fold", fold)).values
            # A condition that has a single trial is missing from the others.
            values = {p.name: p.usual for p in self.parameters} | self.fixed | values
            return Record(values, {"held_out": float(self.per_trial(values)[out].sum())})

        return float(_once(held_out, store and store / self.files[1 + fold]).row["held_out"])

    def _fit(self) -> Record:
        estimation = Estimation(self.likelihood, self.fixed, self.options, stream(self.seed, "fit"))
        record, subject = estimation.record(self.priors), self.subject
        row = {"subject": subject.name, "model": self.model, **record.row}
        row["n_left_out"] = len(subject.trials) - len(subject.used)
        return record._replace(row=row | ({"experiments": subject.group} if subject.group else {}))

    def _joined(self, parts: list[pd.DataFrame]) -> Joined:
        models = []
        for i, rows in enumerate(parts):
            if len(used := rows[rows["left_out"] == ""]):
                seed = int(stream(self.seed, "draws", i).integers(2**63))
                model = self.family(
                    self.task, self.model, self.options, used, self.subject.used, seed
                )
                separate = self.options.separate
                models.append(
                    (model, {k: _separated(p, separate, rows) for k, p in model.parameters.items()})
                )
        return Joined(models)


def _once(work: Callable[[], Record], file: Path | None) -> Record:
    if file and file.exists():
        return Record(*json.loads(file.read_bytes()))
    record = work()
    if file:
        write_atomically(file, json.dumps(record).encode())
    return record


def _folds(trials: pd.DataFrame, count: int, seed: int) -> np.ndarray:
    """The fold of each trial, the same for every model. Conditions are dealt out evenly."""
    conditions = list(trials.filter(regex="^(by |set_size$|noise$|given$|reliability_1$)"))
    shuffled = trials.iloc[stream(seed, "folds").permutation(len(trials))]
    dealt = shuffled.sort_values(conditions, kind="stable").index
    return np.asarray(dealt.get_indexer(trials.index) % count)


def _separated(parameter: Parameter, separate: dict[str, str], rows: pd.DataFrame) -> Parameter:
    column = next((separate[name] for name in parameter.names if name in separate), None)
    return replace(parameter, part=rows[f"by {column}"].iloc[0]) if column else parameter
