"""Training in time: our networks, a user's module and a user's task."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import nn

import ppcnet
from ppcnet import InputError
from ppcnet.analysis.figures import over_time
from ppcnet.analysis.scoring.probe import Probe
from ppcnet.responses import Angle, YesNo
from ppcnet.runtime.seeds import stream
from ppcnet.tasks import Sequences, SequenceTask
from tests.conftest import LIGHT, at_step, same_weights

CIRCUIT = "self-consistent-circuit"
SHORT_DELAYS = ["task.first_delay=0,1", "task.second_delay=0,1"]


class Sequential(nn.Module):
    def __init__(self, inputs, outputs, bidirectional=False, batch_first=True):
        super().__init__()
        self.loop = nn.GRU(inputs, 16, batch_first=batch_first, bidirectional=bidirectional)
        self.readout = nn.Linear(16 * (1 + bidirectional), outputs)
        nn.init.zeros_(self.readout.weight)

    def forward(self, counts):
        return self.readout(self.loop(counts)[0])


class Recall(SequenceTask):
    kind: str = "recall-after-a-delay"
    peeks: bool = False

    @property
    def epochs(self):
        return {"stimulus": 2, "delay": [0, 2], "report": 1}

    @property
    def answer(self):
        return Angle("orientation", self.space)

    def sequences(self, timeline, rng):
        theta = torch.from_numpy(rng.uniform(-90, 90, (len(timeline), 1))).expand(
            -1, timeline.steps
        )
        return Sequences(theta.where(timeline.during("stimulus"), torch.nan), theta)

    def optimal(self, evidence, timeline, cues):
        so_far = evidence.natural.cumsum(-1)
        return self.space.measurement(so_far[..., -1:].expand_as(so_far) if self.peeks else so_far)


def test_tracking_is_learned_from_labels_and_holds_for_longer_trials(train, tmp_path):
    result = train("task.steps=6", "train.steps=300", config="tracking")
    assert result.metrics["excess_error"] < 0.05
    assert result.metrics["uncertainty_error"] < 0.15
    longer = ppcnet.evaluate(result.folder, ["task.steps=200", "evaluate.trials=100"])
    scores = longer.table["rms_from_stimulus"]
    assert longer.metrics["excess_error"] == pytest.approx(
        scores["network"] / scores["optimal"] - 1, rel=0.2
    )
    trials = result.config.task.sample(5, stream(0, ""))
    network = ppcnet.load(tmp_path / "run")
    assert network(trials.counts).shape == (5, 6)
    assert torch.equal(network(trials.counts, uncertainty=True)[..., 0], network(trials.counts))


def test_glimpses_are_learned_better_than_the_max_rules_do(train):
    result = train("task.steps=2,4", "train.steps=200", "evaluate.figures=true", config="glimpses")
    loss = result.table["information_loss"]
    assert loss["network"] < loss["max_d"] < loss["max_x"]
    assert {"answers_over_time", "activity_over_time", "trajectories"} <= set(result.figures)


def test_a_circuit_learns_to_use_its_choice_and_can_be_fitted_as_a_subject(train):
    result = train(
        *SHORT_DELAYS,
        "train.steps=500",
        "network.units=32",
        "evaluate.figures=true",
        config=CIRCUIT,
    )
    distance = result.table["rms_from_network"]
    assert distance["self-consistent"] < 1 < distance["independent"]
    assert {"posterior_over_time", "error_against_delay"} <= set(result.figures)
    cut = ppcnet.evaluate(result.folder, ["task.feedback=false"]).metrics
    assert cut["estimate_rmse"] > 1.5 * result.metrics["estimate_rmse"]
    assert cut["choice_information_loss"] == result.metrics["choice_information_loss"]
    options = ["fit.as_published=true", "fit.starts=1"]
    models = ["self-consistent", "independent"]
    fits = ppcnet.fit("self-consistent", result.folder, options, models=models, progress=False)
    assert fits.comparison.loc["independent", "log_likelihood"] > 10
    with pytest.raises(InputError, match="cannot change after training"):
        ppcnet.evaluate(result.folder, ["task.alpha=30", "task.beta=12.91"])


def test_spikes_and_dales_law_hold_in_time(train):
    changes = ["network.spikes=300", "network.dale=true", "network.item_layers=1", "task.steps=4"]
    result = train(*changes, "train.steps=300", config="tracking")
    counts = result.config.task.sample(500, stream(0, "")).counts
    for spikes in ppcnet.activity(result.network, counts).values():
        assert torch.equal(spikes, spikes.round())
        assert spikes.sum(-1).mean() == pytest.approx(300, rel=0.1)
    gate = result.network.state.layer.gate
    assert min(weights.min() for weights in gate.weights()[:2]) >= 0
    assert result.metrics["excess_error"] < 0.6


def test_a_cost_on_spikes_lowers_the_rates(train):
    def mean_rate(cost):
        result = train("task.steps=3", f"train.spike_cost={cost}", config="tracking", out=str(cost))
        counts = result.config.task.sample(200, stream(0, "")).counts
        return ppcnet.activity(result.network, counts)["state"].mean()

    assert mean_rate(3) < mean_rate(0) / 2


def test_the_cost_of_inconsistency_is_by_the_degree():
    free, costly = (ppcnet.read_config(CIRCUIT, [f"task.consistency={c}"]).task for c in (0, 3))
    examples = free.examples(6, stream(0, ""), "labels")
    output = torch.zeros(6, free.longest, 3 + free.bins)
    output[..., 0] = 1  # clockwise
    boundary = torch.atan2(*examples["boundary"].T.flip(0))
    for degrees, cost in ((-2, 6), (2, 0)):
        phase = boundary + np.radians(2 * degrees)
        output[..., 1:3] = torch.stack([phase.cos(), phase.sin()], -1)[:, None]
        assert costly.loss(output, examples) - free.loss(output, examples) == pytest.approx(
            cost, abs=0.01
        )


def test_a_noisy_circuit_resumes_exactly(train, monkeypatch):
    changes = [*SHORT_DELAYS, "network.noise=0.1", "train.steps=8", "train.checkpoint_every=4"]
    whole = train(*changes, config=CIRCUIT, out="whole")
    with monkeypatch.context() as patch:
        at_step(patch, 6, lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            train(*changes, config=CIRCUIT)
    assert same_weights(whole, train(*changes, config=CIRCUIT, resume=True))


def test_a_module_of_ones_own_tracks_unless_it_looks_ahead(tmp_path):
    def trained(bidirectional):
        torch.manual_seed(0)
        module, out = Sequential(50, 1, bidirectional), tmp_path / str(bidirectional)
        changes = [*LIGHT, "task.steps=4", "train.steps=150"]
        return ppcnet.train("tracking", changes, network=module, out=out, progress=False)

    assert trained(False).metrics["excess_error"] < 0.5
    assert ppcnet.load(tmp_path / "False")(torch.ones(2, 7, 50)).shape == (2, 7, 1)
    with pytest.raises(InputError, match="depend on later steps"):
        trained(True)


def test_a_module_of_ones_own_hears_its_choice_with_the_same_noise():
    class Echo(nn.Module):
        """Chooses at random, and then repeats what the choice units say."""

        def forward(self, counts):
            output = torch.randn(*counts.shape[:2], 47)
            output[..., 3] = (counts[..., -2] - counts[..., -3]).cumsum(1)
            return output

    task = ppcnet.read_config(CIRCUIT).task
    trials = task.sample(100, stream(0, ""))
    got = task.read(trials, task.respond(Echo(), trials, stream(0, "")))
    assert set(got.choice.tolist()) == {-1, 1}
    assert torch.equal(got.log_posterior[:, 0].long(), got.choice)


def test_a_task_of_ones_own_is_learned_unless_its_observer_looks_ahead(train):
    assert train("train.steps=200", config=Recall(gains=3)).metrics["excess_error"] < 0.2

    class Late(Recall):
        kind: str = "late"

        @property
        def epochs(self):
            return {"stimulus": 4}

    with pytest.raises(InputError, match="evidence from later steps"):
        train(config=Late(peeks=True), out="late")


def test_a_loop_that_runs_across_trials_is_refused():
    module = Sequential(50, 1, batch_first=False)
    nn.init.ones_(module.readout.weight)
    with pytest.raises(InputError, match="batch_first"):
        ppcnet.evaluate(module, config="tracking")


def test_the_figures_show_a_modules_loop_and_not_its_wider_readout():
    module, task = Sequential(31, 47), ppcnet.read_config(CIRCUIT, SHORT_DELAYS).task
    figure = over_time.activity_over_time(Probe(task, module))
    assert figure.axes[0].collections[0].get_array().shape == (16, task.longest)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ("none", None),
        ("no prior", "as often as it says"),
        ("probabilities", "as often as it says"),
        ("too sure", "as often as it says"),
        ("no sum", "no account of the spikes"),
        ("signs", "from 0 to 1"),
    ],
)
def test_the_usual_slips_in_an_observer_are_refused(slip, message):
    class Side(SequenceTask):
        epochs = property(lambda _: {"stimulus": 3, "report": 1})
        answer = property(lambda _: YesNo((-1, 1)))

        def sequences(self, timeline, rng):
            truth = (rng.random((len(timeline), 1)) < 0.7).repeat(4, 1)
            stimuli = np.where(timeline.during("stimulus").numpy(), 6.0 * truth - 3, np.nan)
            return Sequences(
                stimuli, 2 * truth - 1 if slip == "signs" else truth, timeline.during("report")
            )

        def optimal(self, evidence, timeline, cues):
            d = self.space.log_likelihood(evidence.natural, 3) - self.space.log_likelihood(
                evidence.natural, -3
            )
            right = d.cumsum(1) + np.log(0.7 / 0.3)
            wrong = {
                "no prior": d.cumsum(1),
                "probabilities": right.sigmoid(),
                "too sure": 3 * right,
                "no sum": d,
            }
            return wrong.get(slip, right)

    with pytest.raises(InputError, match=message) if message else nullcontext():
        Side(kind="side").require_sound()
