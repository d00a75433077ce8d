"""Nothing is tied to the CPU. The meta device stands in for a GPU where there is none."""

import shutil
import signal
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from itertools import product

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import ppcnet
from benchmarks.configs import DECISION_TASKS
from ppcnet.errors import DivergenceError, Interrupted, PpcnetError
from ppcnet.networks import LAYERS
from ppcnet.populations import CirclePopulation, LinePopulation
from ppcnet.runtime.placement import Following, moved
from ppcnet.runtime.seeds import stream
from ppcnet.tasks import Search
from ppcnet.trainers.batches import Batches
from ppcnet.trainers.devices import chosen
from ppcnet.trainers.loop import optimize
from ppcnet.trainers.module import Learner
from ppcnet.trainers.replay import Replayed
from tests.conftest import LIGHT, at_step, same_weights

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


VARIED = "task.population.baseline=0.1 task.population.gain_sd=0.2 task.population.scatter=0.3"
LINES = [
    *CONFIGS,
    *(f"localization network.kind={kind} task.set_sizes=2,4" for kind in LAYERS),
    "search task.location_prior=4,3,2,1 train.targets=labels train.weight_decay=0.001",
    "search train.brisk=true",
    "search network.spikes=100 network.dale=true train.spike_cost=0.001",
    f"search {VARIED}",
    f"change-detection {VARIED} task.set_sizes=2",
    f"self-consistent {VARIED}",
    "self-consistent task.category_given=true train.targets=labels",
    "self-consistent-circuit network.noise=0.1 task.stimulus_steps=1,2 task.alpha=20,30",
    "tracking network.kind=gru train.targets=observer",
]


class NoTransfers(OneDevice):
    """Nor may anything come from the host, which would wait, and could not be replayed."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        assert function.__name__ not in ("new_tensor", "item", "tolist", "nonzero"), function
        if function.__name__ == "to":
            assert args[0].device == result.device
        return result


def experiment_of(line, *more):
    config, *changes = line.split()
    return ppcnet.read_config(config, [*changes, *more])


@pytest.mark.parametrize("line", LINES)
def test_a_step_never_waits_for_the_host(line, device, monkeypatch):
    experiment = experiment_of(line)
    task, learner = experiment.task, Learner(experiment).to(device)
    batch = moved(task.examples(8, stream(0, ""), experiment.train.targets), torch.device(device))
    soap = learner.configure_optimizers()
    monkeypatch.setattr(learner, "manual_backward", torch.Tensor.backward)
    for guard in (OneDevice, NoTransfers):
        with guard():
            soap.schedule(0.01)
            learner.learn_from(batch)
            soap.step()
    with OneDevice():
        output = learner.network.eval().respond(*task.inputs(batch))
    assert {part.device.type for part in tree_leaves(output)} == {device}
    assert {weight.grad.device.type for weight in learner.parameters()} == {device}


@pytest.mark.parametrize("config", ["search", "change-detection", "localization", "oddity"])
def test_trials_and_targets_are_drawn_on_the_device(config):
    batches = Batches(experiment_of(config, "train.batch_size=8"), device=torch.device("meta"))
    assert batches.drawn_on.type == "meta"
    assert {column.device.type for column in batches[0].values()} == {"meta"}


def test_a_task_that_needs_numpy_is_drawn_on_the_cpu_and_copied(device, monkeypatch):
    right = Search.local_llr
    monkeypatch.setattr(Search, "local_llr", lambda *all: torch.tensor(right(*all).numpy()))
    batches = Batches(experiment_of("search"), device=torch.device(device))
    assert (batches.drawn_on.type, batches[0]["target"].device.type) == ("cpu", device)


@needs_cuda
@pytest.mark.parametrize("line", LINES)
def test_the_device_draws_what_the_cpu_does(line):
    """Every column has the same mean and mean square, within sampling error."""
    experiment, cuda = experiment_of(line), torch.device("cuda", 0)
    task, targets, n = experiment.task, experiment.train.targets, 4000
    assert Batches(experiment, device=cuda).drawn_on == cuda
    here = task.examples(n, stream(0, ""), targets)
    with Following(cuda):
        there = task.examples(n, stream(1, ""), targets, cuda)
    assert there["counts"].is_cuda
    for name, power in product(here, (1, 2)):
        x, y = (own[name].cpu().double().pow(power).reshape(n, -1) for own in (here, there))
        # A wrong order along an axis would leave the plain sum as it is.
        weights = torch.linspace(0, 1, x.shape[1] + 1, dtype=torch.float64)[1:]
        x, y = x @ weights, y @ weights
        assert abs(x.mean() - y.mean()) <= 5 * ((x.var() + y.var()) / n).sqrt() + 1e-6, name


@needs_cuda
@pytest.mark.parametrize("line", LINES)
def test_replayed_steps_equal_plain_ones(line, monkeypatch):
    def weights():
        experiment = experiment_of(line, "train.steps=45", "train.batch_size=64")
        optimize(learner := Learner(experiment), torch.device("cuda", 0), [])
        return torch.cat([weight.detach().flatten() for weight in learner.parameters()])

    replays, original = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda g: replays.append(original(g)))
    replayed = weights()
    assert replays
    monkeypatch.setattr("ppcnet.trainers.replay.WARM_UP", 100)
    torch.testing.assert_close(replayed, weights(), rtol=0, atol=1e-4)


@needs_cuda
def test_a_checkpoint_from_a_gpu_opens_without_one_and_resumes(train, tmp_path, monkeypatch):
    whole = train("train.device=cuda", out="whole")
    with monkeypatch.context() as patch:
        at_step(patch, 30, lambda _: signal.raise_signal(signal.SIGTERM))
        with pytest.raises(Interrupted):
            train("train.device=cuda")
    stored = torch.load(tmp_path / "run/checkpoints/last.ckpt", weights_only=True)
    assert all(x.is_cpu for x in tree_leaves(stored) if isinstance(x, torch.Tensor))
    shutil.copytree(tmp_path / "run", tmp_path / "copy")
    assert same_weights(train("train.device=cuda", resume=True), whole)
    assert train(resume=True, out="copy").steps == whole.steps


@needs_cuda
def test_a_gpu_stops_at_a_loss_that_is_not_finite(train):
    with pytest.raises(DivergenceError, match="try a lower"):
        train("train.device=cuda", "network.kind=quad", "train.learning_rate=1e6")


@needs_cuda
def test_a_sweep_on_a_gpu(tmp_path):
    grid = [*LIGHT[:3], "evaluate.figures=false", "train.device=cuda", "seed=0,1,2"]
    table = ppcnet.sweep("search", grid, out=tmp_path, jobs=3, progress=False)
    assert table["error"].tolist() == [""] * 3


def test_jobs_spread_over_gpus_and_the_rest_take_the_cpu(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr("ppcnet.trainers.devices._cuda_fault", lambda _: None)

    def job(*changes):
        experiment = experiment_of("search", *changes)
        return chosen(experiment, experiment.initial_network(), tmp_path)

    with ExitStack() as running:
        places = [str(running.enter_context(job("train.steps=100000"))) for _ in range(5)]
    assert places == ["cuda:0", "cuda:1", "cuda:0", "cuda:1", "cpu"]
    with job("train.steps=10") as brief, job("train.steps=10", "train.device=cuda") as asked:
        assert (str(brief), str(asked)) == ("cpu", "cuda:0")


def test_running_out_of_memory_is_one_message(train, monkeypatch):
    def fail(_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate")

    at_step(monkeypatch, 1, fail)
    with pytest.raises(PpcnetError, match=r"^training ran out of GPU memory; lower train\.batch"):
        train()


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
@pytest.mark.parametrize("device", ["cpu", "auto"])
def test_a_run_on_the_cpu_never_starts_cuda(train, broken_cuda, device):
    assert train("train.steps=2", f"train.device={device}").steps == 2
    assert broken_cuda == []


@without_cuda
def test_auto_falls_back_and_says_why(train, broken_cuda, capsys, monkeypatch):
    monkeypatch.setattr("ppcnet.trainers.devices.WORTH_STARTING", 0)
    assert train("train.steps=2", "train.device=auto").steps == 2
    said = capsys.readouterr().err
    assert (said.count("\n"), "using the CPU" in said, "too old" in said) == (1, True, True)
    with pytest.raises(ppcnet.InputError, match=r"CUDA does not work here: .* too old$"):
        train("train.device=cuda", out="other")


@pytest.mark.parametrize("can_record", [True, False])
def test_each_batch_is_learned_from_once_whether_replayed_or_not(can_record, monkeypatch):
    """A mock graph, which like a real one runs nothing until it is replayed."""
    learned, recording = [], []

    class Graph:
        def replay(self):
            learned.append(("replayed", self.batch["x"].sum().item()))

    @contextmanager
    def record(graph, *_):
        if not can_record:
            raise RuntimeError("operation not permitted when stream is capturing")
        recording.append(graph)
        yield
        recording.clear()

    def work(batch):
        if recording:
            recording[0].batch = batch
        else:
            learned.append(("plain", batch["x"].sum().item()))

    mocks = {"CUDAGraph": Graph, "graph": record, "Stream": object, "graph_pool_handle": object}
    mocks |= {"current_stream": object, "stream": nullcontext}
    for name, mock in mocks.items():
        monkeypatch.setattr(torch.cuda, name, mock)
    replayed = Replayed(work)
    for step in range(12):
        replayed({"x": torch.eye(1 + step % 2)[0] * step})
    later = "replayed" if can_record else "plain"
    assert learned == [("plain" if step < 6 else later, step) for step in range(12)]
