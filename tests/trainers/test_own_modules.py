"""Any module is trained, resumed, opened, scored, looked into, and fitted as a subject."""

import gc
import signal
from pathlib import Path

import pytest
import torch
from torch import nn

import ppcnet
from ppcnet import InputError
from ppcnet.errors import Interrupted
from ppcnet.trainers.runs import Run
from tests.conftest import LIGHT, AsModule, at_step

FEW = ["evaluate.trials=2000"]


class Mixed(nn.Module):
    """With most of what makes a module hard to store or to resume."""

    def __init__(self, units, scale=0.5):
        super().__init__()
        self.scale, self.act = scale, torch.tanh
        self.gru, self.drop = nn.GRU(20, units, batch_first=True), nn.Dropout(0.1)
        self.norm, self.out = nn.BatchNorm1d(units), nn.Linear(units, 1)
        self.same, self.gain = self.out, nn.Parameter(torch.tensor(1.0))

    def forward(self, counts):
        pooled = self.norm(self.drop(self.gru(self.scale * counts)[0]).mean(1))
        return self.gain * self.same(self.act(pooled)) + 0.01 * torch.randn(len(counts), 1)


class WithLambda(nn.Linear):
    def __init__(self, power=2):
        super().__init__(20, 1)
        self.then = lambda x: x**power

    def forward(self, counts):
        return self.then(super().forward(counts)).squeeze(-1)


class TwoStages(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(41, 1), nn.Linear(42, 89)

    def forward(self, counts, remembered):
        log_odds = self.first(counts / 30)[:, 0]
        choice = torch.where(log_odds > 0, 1.0, -1.0)
        rest = self.second(torch.cat([remembered / 30, choice[:, None]], -1))
        return log_odds, choice, rest[:, 1:], 20 * rest[:, 0]


def trained(network, out, *changes, config="search", resume=False):
    options = {"network": network, "out": out, "resume": resume, "progress": False}
    return ppcnet.train(config, [*LIGHT, *changes], **options)


def ideal(task):
    def optimal(counts, mask):
        return task.optimal(task.population.decode(counts, mask))

    return AsModule(optimal)


def test_a_module_is_trained_in_place_resumed_bit_for_bit_and_put_together_again(tmp_path):
    changes, state = ("task.set_sizes=2,4", "train.steps=30"), torch.get_rng_state()
    whole = trained(lambda: Mixed(6, 0.3), tmp_path / "whole", *changes)
    assert torch.equal(state, torch.get_rng_state())
    with pytest.MonkeyPatch.context() as patch:
        at_step(patch, 12, lambda _: signal.raise_signal(signal.SIGINT))
        with pytest.raises(Interrupted):
            trained(lambda: Mixed(6, 0.3), tmp_path / "cut", *changes)
    module = Mixed(6, 0.3)
    module.drop.p = 0.5
    with pytest.raises(InputError, match=r"drop\.p was 0\.1 and is now 0\.5"):
        trained(module, tmp_path / "cut", *changes, resume=True)
    module.drop.p = 0.1
    resumed = trained(module, tmp_path / "cut", *changes, resume=True)
    assert resumed.network is module
    torch.testing.assert_close(module.state_dict(), whole.network.state_dict(), rtol=0, atol=0)
    assert resumed.metrics == whole.metrics == ppcnet.evaluate(tmp_path / "whole").metrics
    opened = ppcnet.load(tmp_path / "whole")
    assert (type(opened), opened.scale, opened.same is opened.out) == (Mixed, 0.3, True)
    with pytest.MonkeyPatch.context() as patch:
        forward = Mixed.forward
        patch.setattr(Mixed, "forward", lambda self, x: forward(self, x) + (x.shape[1] == 2))
        with pytest.raises(InputError, match="gives other answers"):
            ppcnet.load(tmp_path / "whole")
    assert "the Mixed network" in whole.verdict
    assert "kind: own" in (tmp_path / "whole/config.yaml").read_text()


def test_a_module_that_holds_code_is_built_anew_and_checked(tmp_path):
    for power in (2, 1):
        trained(WithLambda(power).double(), tmp_path / str(power), config="localization")
    assert type(ppcnet.load(tmp_path / "2")) is WithLambda
    with pytest.raises(InputError, match=r"gives other answers.*network=module"):
        ppcnet.load(tmp_path / "1")
    assert ppcnet.load(tmp_path / "1", network=WithLambda(1))(torch.ones(2, 3, 20)).shape == (2, 3)


def test_a_run_of_a_users_class_asks_for_its_file(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ppcnet.cli.task_files.DEFINED", defined := {})
    Path("mine.py").write_text(
        "from torch import nn\n"
        "class Lonely(nn.Linear):\n"
        "    def forward(self, counts):\n"
        "        return super().forward(counts).mean(1)\n"
        "net = Lonely(20, 1)\n"
    )
    own = ["--task-file", "mine.py", "--network", "net", "--out", "run"]
    assert cli("train", "search", *LIGHT[:-1], *own)[0] == 0
    figures = {path.stem for path in Path("run/figures").glob("*.png")}
    assert figures == {
        "trial",
        "network",
        "posterior",
        "by_gain_and_set_size",
        "roc_and_calibration",
    }
    defined.clear()
    gc.collect()
    status, _, message = cli("evaluate", "run")
    assert (status, "Lonely; name its file with --task-file" in message) == (2, True)
    assert cli("evaluate", "run", "--task-file", "mine.py")[0] == 0


def test_a_checkpoint_cannot_name_a_class_that_the_user_never_asked_for(tmp_path):
    trained(nn.Sequential(nn.Flatten(), nn.Linear(80, 1)), tmp_path, "train.steps=2")
    assert type(ppcnet.load(tmp_path)) is nn.Sequential
    stored = torch.load(Run(tmp_path).checkpoint, weights_only=True)
    for home in ("torch.nn.parallel.data_parallel", "mine"):
        stored["network"]["own"] |= {"name": (home, "DataParallel"), "parts": None}
        torch.save(stored, Run(tmp_path).checkpoint)
        with pytest.raises(InputError, match="class of your own"):
            ppcnet.load(tmp_path)


def test_a_module_for_the_self_consistent_task(tmp_path):
    result = trained(TwoStages, tmp_path, "train.steps=300", config="self-consistent")
    assert result.metrics["choice_accuracy"] > 0.8
    table = ppcnet.simulate(tmp_path, ["subject.bias_report=20"], trials=300)
    assert (table["estimate"] - table["stimulus"]).mean() == pytest.approx(20, abs=3)


@pytest.mark.parametrize("config", ["search", "localization"])
def test_a_module_without_a_mask_never_sees_padding(config):
    task = ppcnet.read_config(config, ["task.set_sizes=1,3,6"]).task

    class Unmasked(nn.Module):
        def forward(self, counts):
            return task.optimal(task.population.decode(counts))

    result = ppcnet.evaluate(Unmasked(), FEW, config=task)
    assert result.metrics["information_loss"] == pytest.approx(0, abs=1e-9)


def test_a_module_in_memory_is_a_subject():
    task = ppcnet.read_config("search-fixed").task
    table = ppcnet.simulate(ideal(task), config=task, trials=300)
    assert table["response"].equals(ppcnet.simulate(task, trials=300)["response"])
    fits = ppcnet.fit(task, ideal(task), models="optimal", progress=False)
    assert fits.table.loc[0, ["subject", "n_trials"]].tolist() == ["AsModule", 2000]


@pytest.mark.parametrize(
    ("network", "changes", "message"),
    [
        (nn.Linear(20, 1), [], r"has shape \(\d+, 4, 1\), and the task needs"),
        (
            nn.Linear(19, 1),
            [],
            r"Linear failed on this task's inputs, of shape up to \(64, 4, 20\)",
        ),
        (nn.Flatten(), [], "no parameters"),
        (Mixed, [], "what makes one unaided"),
        ("Mixed", [], "a network is a module"),
        (WithLambda, ["network.units=8"], "network.units is for ppcnet's networks"),
        (None, ["network.kind=own"], "give your module"),
    ],
)
def test_a_module_that_cannot_serve_gets_one_message(network, changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        trained(network, tmp_path / "run", *changes)
    assert not (tmp_path / "run").exists()


def test_an_output_of_nan_is_no_response():
    broken = AsModule(lambda counts, mask: counts.sum((1, 2)) * torch.nan)
    with pytest.raises(InputError, match="is NaN"):
        ppcnet.simulate(broken, config="search", trials=5)


def test_activity_is_what_each_layer_gave(search_run):
    network, counts = search_run.network, torch.poisson(torch.ones(5000, 3, 20))
    rates = ppcnet.activity(network, counts.numpy())
    assert list(rates) == ["items_1", "items_2", "pooled_1"]
    torch.testing.assert_close(network.readout(rates["pooled_1"])[:, 0], network(counts))
    relu = nn.ReLU(inplace=True)
    own = nn.Sequential(nn.Linear(20, 4), relu, nn.Sequential(nn.Linear(4, 2), relu))
    rates = ppcnet.activity(own, counts)
    assert list(rates) == ["0", "1[0]", "1[1]", "2.0"]
    assert rates["0"].min() < 0 == rates["1[0]"].min()


def test_a_lesion_silences_a_copy(search_run):
    network, counts = search_run.network, torch.ones(2, 4, 20)
    lesioned = ppcnet.lesion(network, "items_1", [0, 5])
    whole, after = (ppcnet.activity(each, counts)["items_1"] for each in (network, lesioned))
    assert (after != whole).any((0, 1)).nonzero()[:, 0].tolist() == [0, 5]
    silent = ppcnet.evaluate(ppcnet.lesion(network, "pooled_1", range(24)), FEW, config="search")
    assert silent.metrics["auc"] == pytest.approx(0.5)
    assert ppcnet.evaluate(network, config=search_run.folder).table.equals(search_run.table)
    with pytest.raises(InputError, match='did you mean "items_1"'):
        ppcnet.lesion(network, "items1", [0])
    with pytest.raises(InputError, match="items_1 has 24 units"):
        ppcnet.lesion(network, "items_1", [24])(counts)


def test_a_lesioned_network_is_retrained_and_opens_with_its_lesion(search_run, tmp_path):
    trained(ppcnet.lesion(search_run.network, "items_2", slice(3)), tmp_path, "train.steps=3")
    rates = ppcnet.activity(ppcnet.load(tmp_path), torch.ones(1, 4, 20))["items_2"]
    assert (rates == 0).all((0, 1)).tolist() == [True] * 3 + [False] * 21


def test_a_lesion_that_would_not_take_is_refused():
    with pytest.raises(InputError, match="GRUCell"):
        ppcnet.lesion(Mixed(4), "gru", [0])
    attention = nn.Sequential(nn.TransformerEncoderLayer(4, 1, 4, batch_first=True))
    with pytest.raises(InputError, match="never calls"):
        ppcnet.lesion(attention, "0.self_attn.out_proj", [0])(torch.ones(1, 2, 4))
    channels = ppcnet.lesion(nn.Sequential(nn.Conv1d(1, 2, 1)), "0", [1])(torch.ones(1, 1, 5))
    assert (channels == 0).all(-1).tolist() == [[False, True]]
