"""What Ma et al. 2015 say of the rules, and each rule on a display worked by hand."""

from itertools import combinations

import numpy as np
import pytest
import torch
from scipy import special, stats

import ppcnet
from ppcnet.evidence import Evidence
from ppcnet.numerics.statistics import auc
from ppcnet.observers.pooling import several_targets
from ppcnet.runtime.seeds import stream


def measured(config, *overrides, sigmas="3", n=20_000):
    changes = [f"task.{change}" for change in (f"noise.sigmas={sigmas}", *overrides)]
    task = ppcnet.read_config(config, changes).task
    return task, task.sample(n, stream(0, "rules"))


def agreement(task, trials, first, second):
    one, other = (task.decide(name, trials.evidence) for name in (first, second))
    return float((one * other).sum(-1).mean())


def test_max_d_is_max_x_under_equal_noise_only():
    assert agreement(*measured("search-fixed"), "max_d", "max_x") == 1
    assert agreement(*measured("search-fixed", "target.value=-10"), "max_d", "max_x") == 1
    assert agreement(*measured("search-fixed", sigmas="3,9"), "max_d", "max_x") < 0.95


@pytest.mark.parametrize(
    ("items", "sigmas", "same"),
    [(1, "3,9", True), (2, "3", True), (2, "3,9", False), (4, "3", False)],
)
def test_when_signed_max_is_optimal(items, sigmas, same):
    case = measured("categorization", f"set_sizes={items}", sigmas=sigmas)
    assert (agreement(*case, "signed_max", "optimal") == 1) is same


def test_vincents_rule_has_the_auc_of_max_d():
    task, trials = measured("search-gaussian")
    x, truth = trials.evidence.measurement.numpy(), trials.label.numpy()
    target, distractor = stats.norm.pdf(x, 0, 3) / 8, stats.norm.pdf(x, 0, np.hypot(3, 20)) * 7 / 8
    vincent = (target / (target + distractor)).max(-1)
    max_d = task.variable("max_d", trials.evidence).numpy()
    assert auc(vincent, truth).value == pytest.approx(auc(max_d, truth).value, abs=1e-9)


@pytest.mark.parametrize(
    ("values", "d_prime", "localized"),
    [("-5,5", 0.60, 0.569), ("5", 1.10, 0.746), ("5,10", 1.44, 0.843), ("-10,10", 2.32, 0.952)],
)
def test_figure_2(values, d_prime, localized):
    task, trials = measured("search-discrete", f"distractor.values={values}", n=400_000)
    yes = task.decide("optimal", trials.evidence)[:, 1]
    hits, false_alarms = (float(yes[trials.label == label].mean()) for label in (1, 0))
    assert special.ndtri(hits) - special.ndtri(false_alarms) == pytest.approx(d_prime, abs=0.025)
    task, trials = measured(task, "question=localize", n=400_000)
    right = task.decide("optimal", trials.evidence).gather(1, trials.label[:, None])
    assert float(right.mean()) == pytest.approx(localized, abs=0.004)


@pytest.mark.parametrize("rule", ["max_d", "max_x"])
def test_no_other_criterion_is_more_accurate(rule):
    task = ppcnet.read_config("search", ["task.set_sizes=2,8", "task.prior=0.6"]).task
    evidence = task.sample(60_000, stream(1, "criterion")).evidence
    for size in (2, 8):
        part = evidence[evidence.set_size == size]
        gain, variable = 2 * task.optimal(part).sigmoid() - 1, task.variable(rule, part)
        best = max(
            (gain * (variable > k)).mean() for k in np.quantile(variable, np.arange(0, 1, 0.01))
        )
        assert (gain * task.decide(rule, part)[:, 1]).mean() > best - 5e-4


@pytest.mark.parametrize(
    ("config", "rule", "x", "expected"),
    [
        ("search-fixed", "max_x", [1, 7, -9, 50], 7),
        ("search", "max_x", [60, -30, 80, 0], -30),
        ("search", "sum_x", [60, -30, 80, 0], -215),
        ("oddity", "max_deviation", [85, -85, 90, 0], 5),
        ("categorization", "signed_max", [1, 7, -9, 50], -2),
        ("categorization", "max_d3", [1, 7, -9, -50], 1),
        ("sameness", "max_difference", [1, 7, -9, 50], -16),
        ("change-detection", "max_x", [[80, -80], [0, 15], [3, 3], [0, 90]], 20),
        ("multiple-changes", "sum_x", [[80, -80], [0, 15], [3, 3], [0, 90]], 35),
    ],
)
def test_rules_on_measurements_pass_over_an_item_without_one(config, rule, x, expected):
    task = ppcnet.read_config(config).task
    precision = np.array([1.0, 2.0, 3.0, 0.0]).reshape(1, 4, *[1] * (np.ndim(x) - 1))
    evidence = Evidence.from_measurements(task.space, [x], precision)
    assert float(task.variable(rule, evidence)) == pytest.approx(expected)


def test_max_d1_and_max_d2_follow_equation_18():
    task, trials = measured("categorization", "external_noise=8", sigmas="3,9", n=50)
    x, a = trials.evidence.measurement.numpy(), 8**2 + 1 / trials.evidence.precision.numpy()
    b = 10**2 / (a + 10**2)
    right, left = (
        np.log(a * b / 10**2) / 2
        + b * x**2 / (2 * a)
        + np.log(special.erfc(-c * x * np.sqrt(b / (2 * a))))
        for c in (1, -1)
    )
    np.testing.assert_allclose(task.local_llr(trials.evidence, 1), right)
    np.testing.assert_allclose(task.variable("max_d1", trials.evidence), right.max(1) - left.max(1))
    signed = (right - left).max(1) - (left - right).max(1)
    np.testing.assert_allclose(task.variable("max_d2", trials.evidence), signed)


def test_random_pick_is_even_among_the_items_over_criterion():
    task, trials = measured("localization", sigmas="15", n=500)
    over = task.local_llr(trials.evidence) > task.calibration("random_pick", 4).criterion
    eligible = (over | ~over.any(-1, keepdim=True)).double()
    assert set(over.sum(-1).tolist()) >= {0, 1, 2}
    expected = eligible / eligible.sum(-1, keepdim=True)
    torch.testing.assert_close(task.decide("random_pick", trials.evidence), expected)


def test_k_of_n():
    d = torch.from_numpy(stream(0, "k").normal(0, 5, (3, 7)))
    for k in range(1, 8):
        sums = torch.stack([d[:, list(s)].sum(-1) for s in combinations(range(7), k)], -1)
        expected = sums.logsumexp(-1) - np.log(sums.shape[-1])
        torch.testing.assert_close(several_targets(d, d.isfinite(), k), expected)
    equal = torch.full((1, 64), 0.25, dtype=torch.float64)
    assert float(several_targets(equal, equal > 0, 32)) == pytest.approx(8)
