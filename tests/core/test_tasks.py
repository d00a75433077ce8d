"""One contract, over every built-in decision task and over combinations that none of them lists."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import ppcnet
from benchmarks.configs import DECISION_TASKS
from ppcnet.observers.choices import log_posterior
from ppcnet.runtime.seeds import stream
from tests import oracles

COMBINED = [
    "categorization; external_noise=8",
    "categorization; targets=2",
    "categorization; target={kind: discrete, values: [-4, -1, 2, 8]}",
    "categorization; target={kind: uniform, low: -10, high: 30}",
    "categorization-homogeneous; question=localize; observers=null; external_noise=4",
    "localization; location_prior=4,3,2,1",
    "search; location_prior=1,1,1,5",
    "search; question=categorize; observers=null; target={kind: von-mises, mean: 10, kappa: 3}",
    "search-2afc; homogeneous=true",
    "search-gaussian; target={kind: gaussian, mean: 5, sd: 4}",
    "multiple-targets; targets=all",
    "change-detection; question=categorize; observers=null",
    "change-detection; change={kind: discrete, values: [-30, 20]}",
    "change-categorization; question=detect; first.mean=3",
    "change-probed; probes=2; question=categorize; observers=null",
    "change-detection; targets=all; shared_target=true",
    "change-detection; targets=all; shared_target=true; question=categorize; observers=null",
    "change-detection; targets=all; shared_target=true; change={kind: discrete}",
    "change-localization; targets=2",
    "categorization; targets=all; shared_target=true; external_noise=5",
    "search-homogeneous; probes=2",
    "sameness; population={kind: circle}; mean={kind: uniform}",
    "sameness; population={kind: circle}; mean={kind: discrete}",
    "sameness; mean={kind: gaussian, sd: 6}",
    "search; period=360",
    "search; period=360; question=categorize; observers=null; target={kind: von-mises, mean: 120}",
    "change-detection; period=360; question=categorize; observers=null",
    "sameness; period=360; population={kind: circle}; mean={kind: uniform}",
]
every_task = pytest.mark.parametrize("name", DECISION_TASKS + COMBINED)


def task_of(name, **settings):
    config, *changes = name.split("; ")
    overrides = [f"task.{change}" for change in changes]
    task = ppcnet.read_config(config, overrides).task
    return ppcnet.read_config(task, {f"task.{k}": v for k, v in settings.items()}).task


def varied(name, **settings):
    """The task with mixed set sizes and an uneven prior."""
    prior = {} if task_of(name).asks_location else {"prior": 0.3}
    return task_of(name, set_sizes=[3, 4], **prior, **settings)


def item_likelihoods(task, trials, t):
    n, evidence = int(trials.evidence.set_size[t]), trials.evidence
    if trials.counts is None:
        x, j = (
            v[t].reshape(-1, task.displays).numpy()
            for v in (evidence.measurement, evidence.precision)
        )
        return [
            [oracles.measurement_likelihood(task, x[i, d], j[i, d]) for i in range(n)]
            for d in range(task.displays)
        ]
    neurons = task.population.neurons
    counts = trials.counts[t, :, : task.displays * neurons].view(-1, task.displays, neurons)
    counts, gains = counts.double().numpy(), trials.reliability[t, :, None].repeat(1, 2).numpy()
    if task.tests_only_probes:
        gains[:, 1] *= evidence.mask[t].numpy()
    return [
        [oracles.poisson_likelihood(task, counts[i, d], gains[i, d]) for i in range(n)]
        for d in range(task.displays)
    ]


@every_task
@pytest.mark.parametrize("noise", [None, {"sigmas": [4, 9], "alpha": 0.5, "tau": 0.005}])
def test_optimal_observer_matches_brute_force(name, noise):
    task = varied(name, noise=noise)
    trials = task.sample(3, stream(0, "oracle"))
    optimal = task.optimal(trials.evidence)
    for t in range(3):
        probed = trials.evidence.mask[t].nonzero()[:, 0].tolist()
        found = oracles.under_each_answer(task, item_likelihoods(task, trials, t), probed)
        expected = oracles.log_odds(task, found)
        got = (
            optimal[t] if task.two_way else task.response.log_posterior(optimal)[t, : len(expected)]
        )
        np.testing.assert_allclose(got, expected, atol=1e-6, rtol=0)


@every_task
@pytest.mark.parametrize("noise", [None, {"sigmas": [5, 12], "alpha": 1, "tau": 0.01}])
def test_optimal_observer_is_calibrated(name, noise):
    task = varied(name, noise=noise)
    trials = task.sample(12_000, stream(1, "calibration"))
    p = task.response.log_posterior(task.optimal(trials.evidence)).exp()[:, 1]
    happened = (trials.label == 1).double()
    for rows in p.argsort().chunk(5):
        assert abs((happened - p)[rows].sum()) <= 4 * (p * (1 - p))[rows].sum().sqrt() + 1


@pytest.mark.parametrize("name", DECISION_TASKS)
def test_no_rule_beats_the_optimal_observer_which_is_neither_lost_nor_perfect(name):
    task = task_of(name)
    trials = task.sample(100_000, stream(2, "rules"))
    choices = [task.decide(observer, trials.evidence) for observer in task.observer_names]
    optimal, *rules = [choice.gather(1, trials.label[:, None]) for choice in choices]
    chance = 1 / choices[0].shape[1]
    assert chance + 0.1 < optimal.mean() < 0.95
    for right in rules:
        assert chance + 0.01 < right.mean()
        assert (right - optimal).sum() <= 3 * (right - optimal).norm()


@every_task
def test_no_evidence_gives_the_prior(name):
    task = varied(name)
    evidence = task.sample(8, stream(3, "flat")).evidence
    flat = replace(evidence, natural=torch.zeros_like(evidence.natural))
    torch.testing.assert_close(
        log_posterior(task.optimal(flat)), log_posterior(task.log_prior(flat.mask))
    )
    for rule in task.rules:
        assert task.variable(rule, flat).isfinite().all()


@every_task
@pytest.mark.parametrize("items", [1, 256])
def test_extreme_precision_gives_finite_right_answers(name, items):
    fewest = getattr(task_of(name), "targets", 1)
    fewest = max(task_of(name).probes, 1 if fewest == "all" else fewest)
    items = min(max(items, fewest), 40 if task_of(name).asks_location and fewest > 1 else 256)
    plain = {"location_prior": None} if "location_prior" in name else {}
    sigma = 1e-3 * (
        task_of(name).period / (2 * np.pi) if task_of(name).space.name == "circle" else 1
    )  # κ or J = 1e6
    task = task_of(name, set_sizes=items, noise={"sigmas": sigma}, **plain)
    trials = task.sample(200, stream(4, "extreme"))
    assert trials.evidence.precision[trials.evidence.mask].mean() == pytest.approx(1e6, rel=1e-3)
    optimal = task.optimal(trials.evidence)
    assert optimal.isfinite().all()
    assert all(task.variable(rule, trials.evidence).isfinite().all() for rule in task.rules)
    choice = task.decide("optimal", trials.evidence)
    expected = (choice * task.response.log_posterior(optimal).exp()).sum(-1)
    spread = (expected * (1 - expected)).clamp_min(0).sum().sqrt()
    assert abs(choice.gather(1, trials.label[:, None]).sum() - expected.sum()) <= 4 * spread + 1


@every_task
def test_padding_and_item_order_change_nothing(name):
    task = varied(name)
    evidence = task.sample(60, stream(5, "padding")).evidence
    padded = evidence[evidence.set_size == 3]
    order = [0, 1, 2] if task.asks_location or "location_prior" in name else [2, 0, 1]
    cut = padded[:, order]
    for observer in ["optimal", *task.rules]:
        whole = task.variable(observer, padded)
        whole = whole[:, :3] if task.asks_location else whole
        torch.testing.assert_close(task.variable(observer, cut), whole)


@pytest.mark.parametrize("name", [*DECISION_TASKS, "localization; location_prior=4,3,2,1"])
def test_network_learns_from_counts_alone(name):
    task = varied(name)
    network = ppcnet.read_config(name.split(";")[0], {"task": task.model_dump()}).initial_network()
    for targets in ("labels", "observer"):
        examples = task.examples(256, stream(6, "examples"), targets)
        counts, mask = task.inputs(examples)
        assert torch.equal(counts, counts.round())
        assert mask.dtype == torch.bool
    optimizer, losses = torch.optim.Adam(network.parameters(), 0.02), []
    for _ in range(60):
        optimizer.zero_grad()
        losses.append(task.loss(network(counts, mask), examples))
        losses[-1].backward()
        optimizer.step()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in network.parameters())
    # Knowing only the prior and the set size would give about this.
    assert losses[-1] < task.loss(task.log_prior(mask).float(), examples) - 0.02


@pytest.mark.parametrize("name", DECISION_TASKS)
def test_simulated_table_is_tidy(name):
    task = varied(name, lapse=0.1, observers=None)
    table = ppcnet.simulate(task, trials=2000)
    item = "stimulus" if task.displays == 1 else "first"
    assert table[f"{item}_4"].isna().equals(table["set_size"] == 3)
    truth, response = (table.filter(regex=f"^{n}").to_numpy() for n in (task.answer[0], "response"))
    assert set(response.flat) == set(truth.flat) == set(task.answer[1])
    assert (response == truth).all(1).mean() > 1 / task.response.alternatives + 0.1


def test_lapses_are_guesses_among_the_items_shown():
    table = ppcnet.simulate(task_of("localization", set_sizes=[2, 4], lapse=1), trials=20_000)
    right = (table["response"] == table["target_location"]).groupby(table["set_size"]).mean()
    np.testing.assert_allclose(right, [1 / 2, 1 / 4], atol=0.02)
    assert (table["response"] <= table["set_size"]).all()


@pytest.mark.parametrize(("correlation", "like"), [(1, {"homogeneous": True}), (1e-12, {})])
def test_correlation_runs_from_independent_to_homogeneous(correlation, like):
    task = task_of("search-correlated", correlation=correlation)
    evidence = task.sample(50, stream(7, "")).evidence
    other = task_of("search-correlated", correlation=0, **like)
    torch.testing.assert_close(task.optimal(evidence), other.optimal(evidence))


def test_correlated_distractors_have_that_correlation_and_their_own_spread():
    table = ppcnet.simulate("search-correlated", trials=20_000).query("target_present == 0")
    assert table["stimulus_1"].corr(table["stimulus_3"]) == pytest.approx(0.67, abs=0.02)
    assert table["stimulus_2"].std() == pytest.approx(15, rel=0.03)


def test_an_untested_item_gives_no_second_spikes_and_the_cues_say_which():
    trials = task_of("change-probed", set_sizes=[2, 4]).sample(500, stream(8, ""))
    probed, unprobed = trials.counts[..., -2:].bool().unbind(-1)
    assert torch.equal(probed, trials.evidence.mask)
    assert torch.equal(probed | unprobed, trials.reliability > 0)
    assert trials.counts[unprobed][:, 20:40].sum() == 0 < trials.counts[unprobed][:, :20].sum()
    assert probed[trials.evidence.set_size == 4].double().mean(0).min() > 0.15
