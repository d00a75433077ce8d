"""What a user's task changes is what gets trained and scored, or else it is refused."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import ppcnet
from ppcnet import InputError
from ppcnet.analysis.scoring.comparison import Comparison
from ppcnet.distributions import Fixed
from ppcnet.populations import AnyPopulation, CirclePopulation
from ppcnet.runtime.seeds import stream
from ppcnet.tasks import DecisionTask, EstimationTask, Search
from ppcnet.tasks.base import TASKS
from tests.conftest import LIGHT, AsModule


class Spontaneous(CirclePopulation):
    """Spikes that its tuning does not tell of, so that the observer cannot allow for them."""

    def sample(self, stimuli, gain, rng):
        counts = super().sample(stimuli, gain, rng)
        return counts + torch.from_numpy(rng.poisson(0.5 * gain[..., None], counts.shape)).float()


class SpontaneousSearch(Search):
    kind: str = "spontaneous"
    population: Spontaneous = Spontaneous()


class NoisySearch(Search):
    kind: str = "noisy"

    def network(self, architecture):
        network = super().network(architecture)
        network.readout.register_forward_hook(lambda _, __, out: out + torch.randn_like(out))
        return network


class Report(EstimationTask):
    kind: str = "report"
    set_sizes: tuple[int, ...] = (1,)

    def stimuli_and_value(self, mask, rng):
        s = torch.from_numpy(rng.uniform(-90, 90, len(mask)))
        return s[:, None], s

    def optimal(self, evidence):
        return evidence.measurement[:, 0]


def test_a_subclass_is_never_replaced_by_its_parent():
    class Mine(Fixed):
        pass

    class Undeclared(Search):
        kind: str = "undeclared"
        population: AnyPopulation = Spontaneous()

    for config in (
        Search(population=Spontaneous()),
        Search(target=Mine()),
        {"task": {"kind": "search", "population": Spontaneous()}},
        {"task": {"kind": "undeclared"}},
    ):
        with pytest.raises(InputError, match="declare it in a task of your own"):
            ppcnet.read_config(config)
    assert type(ppcnet.read_config(SpontaneousSearch()).task.population) is Spontaneous


def test_no_loss_is_given_against_an_observer_that_is_beaten(train):
    changes = (
        "train.targets=labels",
        "train.steps=200",
        "train.batch_size=512",
        "evaluate.figures=true",
    )
    result = train(*changes, config=SpontaneousSearch())
    assert "the observer is not optimal here" in result.verdict
    assert result.metrics["observer_is_optimal"] is False
    assert "information_loss" not in result.metrics
    assert result.table["information_loss"].isna().all()


def test_a_network_is_scored_with_the_noise_that_its_task_adds(train, tmp_path, monkeypatch):
    result = train("train.steps=200", config=NoisySearch())
    for scored in (result, ppcnet.evaluate(tmp_path / "run")):
        assert scored.metrics["information_loss"] > 0.4  # without the noise it is under 0.1
    monkeypatch.delitem(TASKS, "noisy")
    with pytest.raises(InputError, match="--task-file"):
        ppcnet.load(tmp_path / "run")


def test_estimates_on_the_circle_wrap():
    task = Report()

    def turned(counts, mask):
        return task.optimal(task.population.decode(counts, mask)) + 183

    comparison = Comparison(task, AsModule(turned), 20_000, stream(0, ""))
    error = comparison.trials["optimal/estimate"] - comparison.trials["value"]
    plain = np.sqrt(np.mean(((error + 90) % 180 - 90) ** 2))
    assert comparison.summary.loc["optimal", "rms_from_stimulus"] == pytest.approx(plain)
    assert comparison.headline["estimate_rmse"] == pytest.approx(3)
    assert comparison.headline["excess_error"] == pytest.approx(
        np.hypot(plain, 3) / plain - 1, abs=0.004
    )
    assert task.loss(torch.tensor([89.0]), {"target": torch.tensor([-89.0])}) == 4


def test_a_task_that_lacks_a_method_gets_one_message():
    class Unfinished(DecisionTask):
        kind: str = "unfinished"

    with pytest.raises(InputError, match="must define log_likelihood_ratio, stimuli"):
        ppcnet.read_config({"task": {"kind": "unfinished"}})


@pytest.mark.parametrize("with_own_network", [False, True])
def test_a_stored_run_that_reads_an_angle_as_one_number_opens_and_goes_on(
    with_own_network, tmp_path, monkeypatch
):
    if with_own_network:
        inherited = Report.network
        monkeypatch.setattr(Report, "network", lambda *given: inherited(*given), raising=False)
    run = shutil.copytree(Path(__file__).parent / "stored/angle", tmp_path / "run")
    output = ppcnet.load(run)(torch.arange(20.0).view(1, 1, 20))
    assert output.tolist() == pytest.approx([-0.050435], abs=1e-5)
    assert ppcnet.train(run / "config.yaml", out=run, resume=True, progress=False).steps == 30
    assert ppcnet.load(run)(torch.ones(3, 1, 20)).shape == (3,)


def test_ranks_get_a_task_and_a_network_from_a_file_and_stay_quiet(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import torch\n"
        "from ppcnet.tasks import Search\n"
        "class Mine(Search):\n"
        "    kind: str = 'mine'\n"
        "class Flat(torch.nn.Linear):\n"
        "    def __init__(self):\n"
        "        super().__init__(80, 1)\n"
        "    def forward(self, counts):\n"
        "        assert not self.training or torch.get_num_threads() == 3\n"
        "        return super().forward(counts.flatten(1))\n"
    )
    (tmp_path / "mine.yaml").write_text("task: {kind: mine, observers: optimal}")
    line = "-m ppcnet train mine.yaml --task-file mine.py --network Flat --out run"
    changes = [*LIGHT[1:], "train.steps=3", "train.processes=2", "train.threads=3"]
    done = subprocess.run(
        [sys.executable, *line.split(), *changes], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "distributed" not in done.stderr
