"""Tasks that unfold in time: their observers against brute force, and what a network is given."""

import math
from itertools import product

import numpy as np
import pytest
import torch
from scipy.integrate import quad
from scipy.stats import norm, poisson

import ppcnet
from ppcnet import InputError
from ppcnet.runtime.seeds import stream
from ppcnet.studies.realism import TOGETHER
from ppcnet.tasks import Timeline

CIRCUIT = "self-consistent-circuit"


def task_of(config, *changes, **settings):
    task = ppcnet.read_config(config, changes).task
    return ppcnet.read_config(task, {f"task.{k}": v for k, v in settings.items()}).task


def test_epochs_follow_each_other_and_may_be_empty():
    timeline = Timeline.draw({"a": [1, 3], "gap": [0, 2], "b": 2}, 50, stream(0, ""))
    marks = sum(i * timeline.during(name) for i, name in enumerate(timeline.lengths, 1))
    assert {"".join(map(str, row)) for row in marks.tolist()} == {
        "1330000", "1223300", "1113300", "1112233"
    }  # fmt: skip
    assert torch.equal(marks > 0, timeline.running)
    assert torch.equal(timeline.last("b") + 1, timeline.total)


@pytest.mark.parametrize(
    "settings", [{}, {"gain_distribution": "levels", "persistence": 1, "drift": 3}]
)
def test_the_exact_filter_matches_an_integral_over_whole_paths(settings):
    task = task_of("tracking", steps=3, **settings)
    trials = task.sample(3, stream(0, ""))
    s = np.linspace(-30, 30, 301) * task.drift / 3
    tuning = np.exp(-((s[:, None] - np.linspace(-9, 9, 50)) ** 2) / 8)
    gains, weights = np.array([0.3, 3]), np.ones(2)
    if not settings:
        nodes, weights = np.polynomial.legendre.leggauss(60)
        gains = 1.65 + 1.35 * nodes
    moves = norm.pdf(s, task.persistence * s[:, None], task.drift)
    for counts, found in zip(trials.counts.numpy(), task.observe("optimal", trials), strict=True):
        first, second, third = (
            weights @ poisson.pmf(r, gains[:, None, None] * tuning).prod(-1) for r in counts
        )
        paths = "i,i,ij,j,jk,k->k", norm.pdf(s, 0, task.drift), first, moves, second, moves, third
        p = np.einsum(*paths, optimize=True)
        mean = np.average(s, weights=p)
        sd = np.average((s - mean) ** 2, weights=p) ** 0.5
        np.testing.assert_allclose(found[-1], [mean, sd], atol=1e-5)


def test_the_kalman_formula_is_exact_only_where_the_neurons_reach_far_enough():
    def apart(*changes):
        task = task_of("tracking", "task.steps=70", *changes)  # more than one window of steps
        trials = task.sample(40, stream(1, ""))
        return (task.observe("kalman", trials) - task.observe("optimal", trials)).abs().max()

    assert apart("task.population.reach=30", "task.population.neurons=61") < 1e-5 < 0.05 < apart()


@pytest.mark.parametrize("targets", ["any", 1, "all"])
@pytest.mark.parametrize("neurons", [{}, {"baseline": 0.2, "scatter": 1}])
def test_the_posterior_after_each_glimpse_matches_a_sum_over_all_histories(targets, neurons):
    task = task_of("glimpses", targets=targets, steps=[3, 4], prior=0.3, population=neurons)
    trials, s = task.sample(4, stream(2, "")), torch.arange(360.0).double() / 2
    rates = torch.stack([task.population.rates(s, torch.full_like(s, g)) for g in task.gains])
    for counts, n, found in zip(
        trials.counts, trials.timeline.total.tolist(), task.observe("optimal", trials), strict=True
    ):
        by_stimulus = poisson.pmf(counts[:n, None, None, :20], rates).prod(-1).mean(1)
        likelihood = np.stack([by_stimulus.mean(1), by_stimulus[:, 0]], 1)  # distractor, target
        for t in range(1, n + 1):
            mass = [0.0, 0.0]
            for history in product((0, 1), repeat=n):
                k = sum(history)
                chance = {
                    "any": 0.1**k * 0.9 ** (n - k),
                    1: {0: 0.7, 1: 0.3 / n}.get(k, 0),
                    "all": {0: 0.7, n: 0.3}.get(k, 0),
                }[targets]
                present = any(history[:t] if targets == "any" else history)
                mass[present] += chance * likelihood[range(t), history[:t]].prod()
            assert found[t - 1] == pytest.approx(math.log(mass[1] / mass[0]), abs=1e-6)


@pytest.mark.parametrize("targets", ["any", 1, "all"])
def test_the_posterior_is_calibrated_at_every_glimpse(targets):
    task = task_of("glimpses", targets=targets, steps=[2, 4], prior=0.3)
    trials = task.sample(8000, stream(3, ""))
    p = task.observe("optimal", trials).sigmoid()
    for step in range(4):
        own, truth = (x[trials.asked[:, step], step] for x in (p, trials.truth))
        for rows in own.argsort().chunk(4):
            assert abs((truth - own)[rows].sum()) <= 4 * (own * (1 - own))[rows].sum().sqrt() + 1


@pytest.mark.parametrize("neurons", [{}, TOGETHER])
def test_the_circuits_observer_matches_brute_force_wherever_the_boundary_falls(neurons):
    task = ppcnet.read_config(
        CIRCUIT, {"task.alpha": [12, 40], "task.clockwise": 0.7, **neurons}
    ).task
    trials = task.sample(4, stream(4, ""))
    log_odds, means = task.sides(task.likelihood(trials), trials.shown.width)
    shape = task.population.gain_sd and task.population.gain_sd**-2
    gains = torch.tensor(task.gain_levels)

    for t, r in enumerate(trials.spikes.double()):
        alpha = task.alpha[trials.shown.width[t]]

        def density(distance, side, power, t=t, r=r, alpha=alpha):
            rates = task.population.rates(
                (trials.shown.boundary[t] + side * distance).expand(3), gains
            )
            total = rates.sum(-1)
            rest = -(r.sum() + shape) * (total + shape).log() if shape else -total
            prior = math.cos(max(distance - alpha, 0) / task.beta * math.pi / 2) ** 2
            return distance**power * prior * (rates.log() @ r + rest).exp().sum().item()

        mass, moment = (
            [
                quad(density, 0, alpha + task.beta, (side, power), points=[alpha], epsabs=0)[0]
                for side in (-1, 1)
            ]
            for power in (0, 1)
        )
        expected = math.log(0.7 * mass[1] / (0.3 * mass[0]))
        assert log_odds[t].clamp(-15, 15) == pytest.approx(np.clip(expected, -15, 15), abs=1e-5)
        chosen = int(expected > 0)
        assert means[t, chosen].abs() == pytest.approx(moment[chosen] / mass[chosen], abs=1e-5)


def test_the_circuit_is_shown_each_thing_only_in_its_epoch():
    task = task_of(CIRCUIT, alpha=[12, 40], stimulus_steps=[1, 3], clockwise=0.8)
    trials = task.sample(2000, stream(5, ""))
    spikes, boundary, width, given, now = trials.counts.split([20, 8, 2, 2, 1], -1)
    during = trials.timeline.during
    assert torch.equal(spikes.sum(1), trials.spikes)
    assert not spikes[~during("stimulus")].any()
    assert torch.equal(boundary.any(-1), during("boundary", "feedback", "report"))
    assert torch.equal(width.any(-1), during("stimulus"))
    assert torch.equal(now.any(-1), during("feedback"))
    assert not given.any()
    assert (trials.shown.theta > 0).double().mean() == pytest.approx(0.8, abs=0.03)
    assert (
        trials.shown.theta[width[:, 0, 0] > 0].abs().max()
        < 12 + task.beta
        < trials.shown.theta.max()
    )
    assert trials.shown.boundary.std() == pytest.approx(180 / 12**0.5, rel=0.05)


def unsettled(config, *changes):
    """With readouts that are not zero."""
    network = ppcnet.read_config(config, changes).initial_network()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        for name, weight in network.named_parameters():
            if "readout" in name:
                torch.nn.init.normal_(weight)
    return network.eval()


def test_a_circuit_hears_its_own_choice_just_as_it_would_a_given_one():
    task, network = task_of(CIRCUIT), unsettled(CIRCUIT)
    trials = task.sample(200, stream(6, ""))
    with torch.no_grad():
        network.choice_readout.matrix[0, -1] -= task.read(
            trials, network(trials.counts)
        ).log_odds.median()
        own = network(trials.counts)
        clockwise, given = task.read(trials, own).choice > 0, trials.counts.clone()
        given[..., -3:] = (
            given[..., -1:] * torch.stack([~clockwise, clockwise, 0 * clockwise], -1)[:, None]
        )
        assert 0.3 < clockwise.double().mean() < 0.7
        torch.testing.assert_close(network(given), own)
        cut = task_of(CIRCUIT, feedback=False).sample(200, stream(6, ""))
        changed = (network(cut.counts) != own).any(-1)
    assert torch.equal(changed.int().argmax(1), trials.timeline.last("feedback"))


KINDS = ["lin", "quad", "ldn", "qdn", "relu", "gru"]


@pytest.mark.parametrize("kind", KINDS)
def test_rates_stay_finite_however_long_the_trial_and_large_the_weights(kind):
    network = unsettled(
        "tracking", f"network.kind={kind}", "network.recurrent_layers=2", "network.noise=0.3"
    )
    with torch.no_grad():
        for weight in network.parameters():
            weight.mul_(5)
    counts = torch.cat([torch.full((2, 5, 50), 100.0), torch.zeros(2, 600, 50)], 1)
    state = ppcnet.activity(network, counts)["state"]
    assert state.shape == (2, 605, 24)
    assert state.abs().max() <= 1e4
    assert kind in ("lin", "gru") or state.min() >= 0


@pytest.mark.parametrize("kind", KINDS)
def test_an_answer_depends_on_the_past_alone_and_a_lesion_cuts_that_off(kind):
    network = unsettled("tracking", f"network.kind={kind}")
    counts = task_of("tracking", steps=70).sample(3, stream(7, "")).counts
    with torch.no_grad():
        whole = network(counts)
        torch.testing.assert_close(network(counts[:, :66]), whole[:, :66])
        assert not torch.allclose(network(counts[:, 64:])[:, 0], whole[:, 64])
        assert ppcnet.lesion(network, "state", slice(None))(counts).unique().numel() == 1


def test_a_linear_loop_is_linear():
    network, (a, b) = unsettled("tracking", "network.kind=lin"), torch.rand(2, 4, 6, 50)
    torch.testing.assert_close(network(a) + network(b), 2 * network((a + b) / 2), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("search network.kind=gru", "only for tasks in time"),
        ("search network.noise=0.1", "only for tasks in time"),
        ("self-consistent network.recurrent_layers=2", "only for tasks in time"),
        ("search network.item_layers=0", "only for tasks in time"),
        ("tracking network.kind=mlp", "not for tasks in time"),
        ("glimpses network.feedback_layers=1", "not for tasks in time"),
        ("tracking task.steps=10000", "steps to train on"),
        ("tracking task.steps=10000000", "steps in a trial"),
        ("tracking task.steps=1500 train.batch_size=4096", "in a step"),
        ("tracking task.population.kind=circle", "on the line"),
        ("glimpses task.prior=0.3", "does not use task.prior"),
        ("glimpses task.steps=2000", "task.observers=optimal"),
        (f"{CIRCUIT} task.alpha=88", "between 0.001 and 90"),
        (f"{CIRCUIT} task.boundary_steps=0", "boundary_steps"),
    ],
)
def test_refusals(line, message, tmp_path):
    config, *changes = line.split()
    with pytest.raises(InputError, match=message):
        ppcnet.train(config, changes, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_simulated_tables():
    table = ppcnet.simulate("tracking", ["task.steps=2,3"], trials=20_000)  # in two chunks
    assert table["trial"].is_monotonic_increasing
    assert (table["step"] == 1).sum() == table["trial"].nunique() == 20_000
    assert ((table["response"] - table["truth"]) / table["response_sd"]).std() == pytest.approx(
        1, abs=0.02
    )
    table = ppcnet.simulate("glimpses", ["task.steps=3"], trials=2000, observer="max_d")
    assert (table["response"] == table["truth"]).mean() > 0.8
    table = ppcnet.simulate(CIRCUIT, ["task.category_given=true"], trials=500)
    assert (table["choice"] * table[["stimulus", "estimate"]].T > 0).all(axis=None)
    with pytest.raises(InputError, match="fit self-consistent"):
        ppcnet.fit(CIRCUIT, table)
