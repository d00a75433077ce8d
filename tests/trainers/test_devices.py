"""Nothing is tied to the CPU. The meta device stands in for a GPU where there is none."""

from dataclasses import replace

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import ppcnet
from benchmarks.configs import DECISION_TASKS
from ppcnet.networks import LAYERS
from ppcnet.populations import CirclePopulation, LinePopulation
from ppcnet.runtime.seeds import stream
from ppcnet.trainers.module import Learner

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
CONFIGS = ppcnet.catalog()["configs"]


class OneDevice(TorchFunctionMode):
    """Refuses every mix of devices, where the meta device itself lets some pass."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor) and x.ndim]
        if function.__name__ != "to":
            assert len({x.device for x in tensors}) <= 1, function
        return function(*args, **(kwargs or {}))


@pytest.fixture(params=["meta", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    return request.param


def test_the_guard_notices_a_stray_tensor():
    with OneDevice(), pytest.raises(AssertionError):
        torch.ones(3, device="meta")[torch.arange(2)]


@pytest.mark.parametrize(
    "line",
    [
        *CONFIGS,
        *(f"localization network.kind={kind} task.set_sizes=2,4" for kind in LAYERS),
        "search task.location_prior=4,3,2,1",
        "self-consistent task.category_given=true",
    ],
)
def test_a_training_step(line, device):
    config, *changes = line.split()
    experiment = ppcnet.read_config(config, changes)
    task, learner = experiment.task, Learner(experiment).to(device)
    batch = {k: v.to(device) for k, v in task.examples(8, stream(0, ""), "observer").items()}
    with OneDevice():
        task.loss(task.call(learner.network, *task.inputs(batch)), batch).backward()
        learner.configure_optimizers().step()
        output = learner.network.eval().respond(task.inputs(batch)[0])
    assert {part.device.type for part in tree_leaves(output)} == {device}
    assert {weight.grad.device.type for weight in learner.parameters()} == {device}


@pytest.mark.parametrize("config", DECISION_TASKS)
def test_every_decision_variable(config, device):
    task = ppcnet.read_config(config, ["task.observers=null"]).task
    here = task.sample(8, stream(0, "")).evidence
    there = replace(here, natural=here.natural.to(device), mask=here.mask.to(device))
    for name in task.observer_names:
        with OneDevice():
            variable = task.variable(name, there)
        assert variable.device.type == device
        if device != "meta":
            torch.testing.assert_close(variable.cpu(), task.variable(name, here))


def test_the_self_consistent_observers(device):
    task = ppcnet.read_config("self-consistent").task
    trials = task.sample(8, stream(0, ""))
    trials = replace(
        trials, **{k: getattr(trials, k).to(device) for k in ("sensory", "remembered")}
    )
    with OneDevice():
        outputs = [task.log_odds(trials), task.log_posterior(trials.remembered, 1)]
        outputs += [task.estimate(name, trials, 1) for name in task.observer_names]
    assert {output.device.type for output in outputs} == {device}


@pytest.mark.parametrize("population", [CirclePopulation(), LinePopulation()])
@pytest.mark.parametrize("gain", [0.5, 30, 3000])
def test_spikes_are_drawn_and_decoded_where_the_stimuli_are(population, gain, device):
    stimuli = torch.zeros(200_000, 1, device=device)
    with OneDevice():
        counts = population.sample(stimuli, stimuli + gain, stream(0, ""))
        assert population.decode(counts).natural.device.type == device
    if device != "meta":
        rates = gain * population.tuning(stimuli[0, 0]).double()
        z = ((counts[:, 0] - rates) / rates.sqrt())[:, rates > 0.1]
        assert z.mean(0).abs().max() < 5 / len(z) ** 0.5
        assert (z.var(0) - 1).abs().max() < 0.04


@needs_cuda
@pytest.mark.parametrize("config", ["search", "self-consistent"])
def test_cuda_learns_what_the_cpu_does(train, config):
    cpu, cuda = (train(f"train.device={d}", config=config, out=d) for d in ("cpu", "cuda"))
    assert cuda.metrics["information_loss"] < 2 * cpu.metrics["information_loss"]


@pytest.fixture
def broken_cuda(monkeypatch):
    """A card that is counted, under a driver that is too old. Gives the attempts to start it."""
    attempts = []

    def start():
        attempts.append(1)
        raise RuntimeError("The NVIDIA driver on your system is too old\nPlease update it")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "_lazy_init", start)
    monkeypatch.setattr(torch.cuda.random, "_lazy_init", start)
    monkeypatch.setattr(torch.cuda.random, "device_count", lambda: 1)
    return attempts


without_cuda = pytest.mark.skipif(
    torch.cuda.is_available(), reason="a started CUDA cannot be broken"
)


@without_cuda
def test_a_run_on_the_cpu_never_starts_cuda(train, broken_cuda):
    assert train("train.steps=2").steps == 2
    assert broken_cuda == []


@without_cuda
def test_auto_falls_back_and_says_why(train, broken_cuda, capsys):
    assert train("train.steps=2", "train.device=auto").steps == 2
    said = capsys.readouterr().err
    assert (said.count("\n"), "using the CPU" in said, "too old" in said) == (1, True, True)
    with pytest.raises(ppcnet.InputError, match=r"CUDA does not work here: .* too old$"):
        train("train.device=cuda", out="other")
