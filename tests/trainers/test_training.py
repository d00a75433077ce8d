import math
import signal

import pytest
import torch
import yaml
from pytorch_optimizer import SOAP

import ppcnet
from ppcnet import InputError
from ppcnet.errors import DivergenceError, Interrupted
from ppcnet.observers.conditioned import choice_log_odds, estimate
from ppcnet.runtime.seeds import stream
from ppcnet.tasks import Search
from ppcnet.trainers.batches import Batches
from ppcnet.trainers.module import Learner
from ppcnet.trainers.soap import Soap
from tests.conftest import at_step, same_weights


def test_the_seed_decides_the_run_and_the_callers_state_is_kept(train):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first = train()
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == threads
    assert same_weights(first, train(out="again"))
    assert not same_weights(first, train(f"seed={2**32}", out="other"))


def test_batches_are_fresh_for_each_step_and_rank():
    experiment = ppcnet.read_config("search")
    keys = [(0, 0), (0, 1), (0, 16), (1, 0)]
    assert (
        len({Batches(experiment, rank)[step]["counts"].numpy().tobytes() for rank, step in keys})
        == 4
    )


def test_a_wrong_observer_is_refused_before_training(train, monkeypatch):
    right = Search.local_llr
    monkeypatch.setattr(Search, "local_llr", lambda *arguments: -right(*arguments))
    with pytest.raises(InputError, match="worse than its prior"):
        train()


def test_a_ranks_failure_reaches_the_user_as_one_message(train):
    with pytest.raises(DivergenceError, match="try a lower train"):
        train("network.kind=quad", "train.learning_rate=1e6", "train.processes=2")


def test_two_ranks_learn_more_than_one_from_as_many_steps(train, tmp_path):
    small = "train.batch_size=16", "train.steps=300"
    two = train(*small, "train.processes=2", out="two")
    assert two.metrics["information_loss"] < 0.8 * train(*small).metrics["information_loss"]
    assert (
        len(list((tmp_path / "two").glob("*tfevents*"))) == 2
    )  # training and test, of rank 0 alone


@pytest.mark.parametrize(
    ("kind", "bound"), [("lin", 0.9), ("quad", 0.9), ("ldn", 0.7), ("relu", 0.3), ("mlp", 0.9)]
)
def test_every_kind_learns(train, kind, bound):
    assert train(f"network.kind={kind}", "train.steps=200").metrics["information_loss"] < bound


def test_learning_from_labels_asks_no_observer(train, monkeypatch):
    experiment = ppcnet.read_config("search", ["train.targets=labels"])
    with monkeypatch.context() as patch:
        patch.setattr(type(experiment.task), "optimal", pytest.fail)
        assert set(Batches(experiment)[0]["target"].tolist()) == {0, 1}
    result = train("train.targets=labels", "train.steps=300", "train.batch_size=1024")
    assert result.metrics["information_loss"] < 0.05


def test_a_stray_checkpoint_is_not_loaded_under_slurm(train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_NTASKS", "1")
    (tmp_path / "hpc_ckpt_1.ckpt").write_text("of some other program")
    assert train("train.steps=2").steps == 2


def test_a_users_choice_of_tf32_is_kept_for_their_own_work(train):
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        train("train.steps=2")
        assert matmul.fp32_precision == "tf32"
    finally:
        matmul.fp32_precision = before


def test_our_form_of_soap_takes_the_librarys_steps():
    shapes, rng = [(4, 4), (5,), (3, 3, 3)], stream(0, "soap")
    ours, theirs = ([torch.zeros(shape, dtype=torch.float64) for shape in shapes] for _ in "ab")
    soap = Soap(ours)
    library = SOAP(theirs, **soap.defaults | {"lr": 0.1})
    for _ in range(45):
        for own, other in zip(ours, theirs, strict=True):
            own.grad = other.grad = torch.from_numpy(rng.normal(size=own.shape))
        soap.schedule(0.1)
        soap.update()
        soap.step()
        library.step()
    assert all(weight.abs().max() > 0.1 for weight in ours)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("change", "steps", "brisk"),
    [
        ("seed=1", 4000, True),
        ("train.steps=100", 100, False),
        ("train.brisk=false", 6000, False),
        ("train.targets=labels", 6000, False),
        ("task.gains=0.1,100", 6000, False),
        ("network.spikes=100", 6000, False),
        ("task.population.baseline=0.1", 6000, False),
    ],
)
def test_an_open_length_is_short_only_where_nothing_is_noisy(change, steps, brisk):
    train = ppcnet.read_config("search", [change]).train
    assert (train.steps, train.brisk) == (steps, brisk)


@pytest.mark.parametrize(
    ("change", "steps", "scale"),
    [
        ("seed=1", 4800, 10),
        ("network.posterior_scale=2", 4800, 2),
        ("train.steps=100", 100, 1),
        ("train.targets=labels", 8000, 1),
    ],
)
def test_a_brisk_estimate_has_a_steeper_readout(change, steps, scale):
    experiment = ppcnet.read_config("self-consistent", [change])
    assert (experiment.train.steps, experiment.network.posterior_scale) == (steps, scale)
    network, counts = experiment.initial_network(), torch.ones(1, 41)
    network.readout.matrix.data[:, -1] = 1
    assert network(counts).log_posterior.unique().tolist() == [scale]
    with pytest.raises(ppcnet.InputError, match="only for the task self-consistent"):
        ppcnet.read_config("search", ["network.posterior_scale=2"])


def test_the_posterior_weighs_as_much_as_it_is_told_to():
    """An untrained network's posterior is flat over 88 bins."""

    def loss(weight):
        experiment = ppcnet.read_config("self-consistent", {"task.posterior_weight": weight})
        batch = experiment.task.examples(16, stream(0, ""), "observer")
        return Learner(experiment).loss(batch).item()

    assert loss(4) - loss(1) == pytest.approx(3 * math.log(88), abs=1e-3)


def test_the_observer_teaches_what_a_stray_spike_means():
    def examples(share):
        task = ppcnet.read_config("self-consistent", {"task.stray_spikes": share}).task
        return task, task.examples(2000, stream(0, ""), "observer")

    (task, strayed), (_, plain) = examples(0.25), examples(0)
    added = strayed["counts"] - plain["counts"]
    assert added.sum(1).mean() == pytest.approx(0.25, abs=0.04)
    assert added.any(0).all()
    sensory, remembered = (
        task.population.natural(strayed[key][:, None])[..., 0] for key in ("counts", "remembered")
    )
    clockwise = choice_log_odds(sensory, task.prior).sigmoid()
    torch.testing.assert_close(strayed["clockwise"], clockwise.float())
    after_clockwise = estimate("self-consistent", remembered, 1, task.sigma_memory, task.prior)
    torch.testing.assert_close(strayed["estimate"][:, 1], after_clockwise.float())


def test_a_chosen_length_can_be_chosen_again_but_a_given_one_stays():
    def reopened(*changes):
        settings = ppcnet.read_config("self-consistent", changes).with_length_open()
        again = ppcnet.read_config(settings, ["task.sigma_sensory=2,20"])
        return again.train.steps, again.train.brisk, again.task.stray_spikes

    assert reopened() == (8000, False, 0)
    assert reopened("train.steps=500", "train.brisk=true") == (500, True, 0)


@pytest.mark.parametrize("change", ["seed=0", "train.targets=labels", "train.steps=500"])
def test_a_printed_config_can_be_changed_as_its_name_can(change):
    printed = yaml.safe_load(ppcnet.config("self-consistent"))
    from_file, by_name = (ppcnet.read_config(c, [change]) for c in (printed, "self-consistent"))
    assert from_file.flat() == by_name.flat()


def test_a_module_of_ones_own_gets_the_steady_length(tmp_path, monkeypatch):
    monkeypatch.setattr("ppcnet.commands.train.train_into", lambda _, experiment, *__: experiment)
    config = {"task": {"kind": "search"}, "train": {"steps": None}}
    assert ppcnet.read_config(config).train.brisk
    chosen = ppcnet.train(config, network=torch.nn.Linear(20, 1), out=tmp_path).train
    assert (chosen.steps, chosen.brisk) == (6000, False)
    config["network"] = {"dale": True}  # which a module of one's own replaces
    assert not ppcnet.train(config, network=torch.nn.Linear(20, 1), out=tmp_path).network.dale


def test_a_brisk_run_resumes_exactly(train, monkeypatch):
    with monkeypatch.context() as patch:
        at_step(patch, 30, lambda _: signal.raise_signal(signal.SIGTERM))
        with pytest.raises(Interrupted):
            train("train.brisk=true")
    resumed = train("train.brisk=true", resume=True)
    assert same_weights(resumed, train("train.brisk=true", out="whole"))
    assert not same_weights(resumed, train(out="steady"))
