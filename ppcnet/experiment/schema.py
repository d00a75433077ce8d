"""Everything that a config can say."""

from typing import Any, Literal, Self

import torch
from pydantic import (
    Field,
    ModelWrapValidatorHandler,
    PositiveFloat,
    PositiveInt,
    SerializeAsAny,
    field_validator,
    model_validator,
)
from torch import nn

from ppcnet.errors import InputError
from ppcnet.experiment.migrations import migrated_network, migrated_task
from ppcnet.networks import Architecture
from ppcnet.networks.base import values_per_trial
from ppcnet.networks.calling import OwnNetwork, built
from ppcnet.runtime import limits
from ppcnet.runtime.seeds import stream
from ppcnet.spec import Several, Spec, Text, unknown
from ppcnet.tasks.base import TASKS, Targets, Task

Device = Literal["auto", "cpu", "cuda"]


class Training(Spec):
    targets: Targets = "observer"
    """observer (learn the observer's output) or labels (learn from the true answers alone)."""
    steps: int = Field(6000, ge=1, le=limits.STEPS)
    """Optimizer steps, each on fresh trials. null lets ppcnet choose them, and also brisk."""
    brisk: bool = False
    """Bolder steps, of which fewer will do. For qdn layers of rates that an observer teaches."""
    batch_size: int | None = Field(None, ge=1, le=2**20)
    """Trials in a step. null takes 512 from the observer and 2048 from labels; on a GPU, more."""
    learning_rate: PositiveFloat = 0.02
    """Peak rate of the SOAP optimizer. It warms up for 50 steps, and ends at 0."""
    weight_decay: float = Field(0.0, ge=0, le=1)
    """An L2 penalty: this share of each weight is added to its gradient."""
    spike_cost: float = Field(0.0, ge=0)
    """A cost of activity: so many times the hidden units' mean rate is added to the loss."""
    gradient_limit: PositiveFloat | None = None
    """A gradient that is longer than this is shortened to it, which steadies recurrent networks."""
    checkpoint_every: PositiveInt = 500
    """Steps between checkpoints."""
    snapshots: Several[PositiveInt] | None = None
    """Steps at which to keep a checkpoint for good, as checkpoints/step-N.ckpt."""
    processes: int = Field(1, ge=1, le=limits.PROCESSES)
    """Processes or GPUs that share the run (DDP). Each draws its own batch."""
    device: Device = "auto"
    """cpu, cuda, or auto: CUDA if it works, and if the run is large enough to gain from it."""
    threads: int = Field(1, ge=1, le=limits.PROCESSES)
    """CPU threads in a step. More help only large networks, and change the rounding."""

    @property
    def trials_per_step(self) -> int:
        return self.batch_size or (512 if self.targets == "observer" else 2048)


class Evaluation(Spec):
    trials: int = Field(200_000, ge=100, le=limits.TEST_TRIALS)
    """Fresh trials on which the network is scored."""
    figures: bool = True
    """Draw figures, for TensorBoard and the report. Without them a short run ends much sooner."""


class Fitting(Spec):
    columns: dict[str, Text] = Field(default_factory=dict)
    """What your table calls our columns, as in {stimulus: theta}."""
    ignore: Several[Text] | None = None
    """Columns that look as if they mattered to the fit, but do not."""
    where: dict[str, Several[Text]] = Field(default_factory=dict)
    """Keep only the rows with these values, as in {condition: ellipse, in_paper: 1}."""
    exclude: Several[Text] | None = None
    """Subjects to leave out."""
    sheets: Several[Text] | None = None
    """The sheets to read, where a workbook has several tables."""
    responses: dict[Text, Text | None] = Field(default_factory=dict)
    """Your codes for responses or choices, as in {z: 0, m: 1, timeout: null}."""
    groups: Several[Text] | None = None
    """Experiments to fit together, as in [1, 2+3]. null: all, or that split for luu2018."""
    separate: dict[str, Text] = Field(default_factory=dict)
    """Parameters that take their own value at each level of a column, as in {alpha: experiment}."""
    as_published: bool = False
    """The papers' exact models: one criterion or none, and estimates with no guesses or bias."""
    bootstrap: int = Field(0, ge=0, le=100_000)
    """Refits to resampled trials, for 95% intervals. 200 is a fair number."""
    posterior: bool = False
    """Draw from each posterior, for 95% intervals, a corner plot and a file that ArviZ opens."""
    draws: int = Field(1000, ge=100, le=100_000)
    """Independent draws that a posterior should be worth. A slow one stops at a fifth of this."""
    priors: dict[str, Text] = Field(default_factory=dict)
    """In place of the uniform ones, as in {lapse: "beta(1, 9)", sigma: "log-normal(5, 1)"}."""
    folds: int = Field(0, ge=0, le=100)
    """Cross-validate in so many folds, each of which takes one more fit."""
    starts: int = Field(4, ge=1, le=1000)
    """How widely to search for the highest peak. Simpler models are climbed as well."""
    keep_inconsistent: bool | None = None
    """Self-consistent task: keep estimates against the choice. null: unless as_published."""
    precision: Literal["equal", "variable", "both"] = "equal"
    """Decision tasks: equal or variable (gamma) precision, or both for every rule."""
    free_criterion: bool | None = None
    """Decision tasks: fit a criterion for rules that can do without. null: for two-way answers."""
    decision_noise: bool = False
    """Decision tasks: fit Gaussian noise on the decision variable."""
    error: float = Field(0.4, ge=0.02)
    """Decision tasks: the Monte Carlo error to reach in a subject's log likelihood."""
    check_design: bool = True
    """Refuse a table that plainly contradicts the task, or the meaning of its columns."""

    @field_validator("bootstrap")
    @classmethod
    def _enough_for_an_interval(cls, samples: int) -> int:
        if 0 < samples < 40:
            raise InputError("a 95% interval needs at least 40 samples")
        return samples

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        if self.folds == 1:
            raise InputError("cross-validation needs at least 2 folds")
        if self.posterior and self.bootstrap:
            raise InputError("posterior and bootstrap both give the intervals; choose one")
        return self


class Experiment(Spec):
    seed: int = Field(0, ge=0)
    """Decides the initial weights and every trial."""
    task: SerializeAsAny[Task]
    network: Architecture = Architecture()
    train: Training = Training()
    evaluate: Evaluation = Evaluation()
    fit: Fitting = Fitting()
    fixed: dict[str, float | None] = Field(default_factory=dict)
    """Parameters not to fit: {lapse: 0}; for a subject, {lapse: {S1: 0}}; or for a model,
    {max_x: {criterion: -8}}."""
    subject: dict[str, float | None] = Field(default_factory=dict)
    """Parameters of a simulated subject, named as in fits.csv: {sigma: 5, criterion: 0.5}."""

    @classmethod
    def nested_keys(cls) -> list[str]:
        of_tasks = [f"task.{key}" for task in TASKS.values() for key in task.model_fields]
        return of_tasks + super().nested_keys()

    @field_validator("task", mode="before")
    @classmethod
    def _of_its_kind(cls, task: Any) -> Any:
        if isinstance(task, Task):
            return task
        if not isinstance(task, dict) or not isinstance(task.get("kind"), str):
            raise InputError(f"needs a kind: one of {', '.join(TASKS)}")
        task = migrated_task(task)
        if task["kind"] not in TASKS:
            raise InputError(
                f"{unknown('kind', task['kind'], TASKS)} (for a task of your own, name its file "
                "with --task-file, or import it in Python)"
            )
        if lacking := sorted(TASKS[task["kind"]].__abstractmethods__):
            raise InputError(f"the class of {task['kind']} must define {', '.join(lacking)}")
        return TASKS[task["kind"]].model_validate(task)

    @field_validator("network", mode="before")
    @classmethod
    def _as_stored(cls, network: Any) -> Any:
        return migrated_network(network) if isinstance(network, dict) else network

    @field_validator("fixed", "subject", mode="before")
    @classmethod
    def _by_dotted_key(cls, fixed: Any) -> Any:
        return dict(flatten(fixed)) if isinstance(fixed, dict) else {} if fixed is None else fixed

    @model_validator(mode="wrap")
    @classmethod
    def _of_a_chosen_length(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        train = data.get("train") if isinstance(data, dict) else None
        if not isinstance(train, dict) or train.get("steps", 1) is not None:
            return validate(data)
        experiment = validate(data | {"train": {k: v for k, v in train.items() if k != "steps"}})
        network, task = experiment.network, experiment.task
        # Noise in the labels or in the layers has to be averaged out, and that takes its time.
        has_noise = experiment.train.targets == "labels" or network.spikes or network.noise
        is_easy = network.kind == "qdn" and not (has_noise or network.dale) and task.is_poisson_like
        is_easy = is_easy and task.gain_levels[-1] <= 10 * task.gain_levels[0]
        brisk = experiment.train.brisk if "brisk" in train else bool(is_easy)
        chosen = task.brisk_settings if brisk else task.steady_settings
        sections = {
            name: getattr(experiment, name).with_defaults(settings)
            for name, settings in chosen.items()
        }
        return experiment.model_copy(update=sections)

    @model_validator(mode="after")
    def _suits_the_task(self) -> Self:
        network = self.network
        if network.display_layers and self.task.displays < 2:
            raise InputError("network.display_layers needs a task that shows each item twice")
        if network.posterior_scale != 1 and not self.task.has_a_posterior_scale:
            raise InputError("network.posterior_scale is only for the task self-consistent")
        network.require_to_suit(self.task.unfolds_in_time)
        if network.kind != "own":
            # The experiment is frozen, but nothing has seen it yet.
            self.__dict__["network"] = network.with_defaults(self.task.architecture)
        return self

    def initial_network(self, own: OwnNetwork | None = None) -> nn.Module:
        """The network that training starts from, unless a step would take too much memory."""
        self.task.require_trainable()
        if own is None and self.network.kind == "own":
            raise InputError(
                "network.kind is own, so give your module: as network= in Python, or with "
                "--task-file and --network"
            )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(stream(self.seed, "weights").integers(2**32)))
            network = self.task.network(self.network) if own is None else built(own)
        trials, counts = self.train.trials_per_step, self.task.counts_per_trial
        advice = "lower train.batch_size"
        limits.require_at_most(limits.COUNTS_IN_A_STEP, trials * counts, "counts in a step", advice)
        values = trials * values_per_trial(network, counts)
        limits.require_at_most(limits.VALUES_IN_A_STEP, values, "rates in a step", advice)
        return network

    def with_length_open(self) -> dict[str, Any]:
        """The settings, less any that ``train.steps=null`` would choose for a brisk run anyway.

        Whoever changes them then gets a choice that suits the change.
        """
        settings = self.model_dump(mode="json")
        for section, chosen in self.task.brisk_settings.items():
            settings[section] = {
                key: value
                for key, value in settings[section].items()
                if (key, value) not in chosen.items()
            }
        settings["train"]["steps"] = None
        is_same = self.train.brisk and self.model_validate(settings).flat() == self.flat()
        return settings if is_same else self.model_dump(mode="json")

    def without(self, *fit_keys: str) -> Self:
        """With these options of ``fit`` at their defaults."""
        usual = {key: getattr(Fitting(), key) for key in fit_keys}
        return self.model_copy(update={"fit": self.fit.model_copy(update=usual)})

    def flat(self) -> dict[str, Any]:
        """Every setting, by its dotted key."""
        return dict(flatten(self.model_dump(mode="json")))


def flatten(section: dict[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    return [
        pair
        for key, value in section.items()
        for pair in (
            flatten(value, f"{prefix}{key}.")
            if isinstance(value, dict)
            else [(f"{prefix}{key}", value)]
        )
    ]
