"""Realistic neurons: their spikes, and the observer on a grid against brute force."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import special, stats

import ppcnet
from ppcnet import InputError
from ppcnet.populations import CirclePopulation, LinePopulation
from ppcnet.runtime.seeds import stream
from ppcnet.tasks import EstimationTask
from tests import oracles
from tests.core.test_tasks import task_of

VARIED = {"neurons": 12, "scatter": 1, "width_sd": 0.3, "height_sd": 0.5, "baseline": 0.1}
TASKS = [
    "search",
    "search; gains=0.5,100",
    "search; shared_reliability=true",
    "search; population.differential=4",
    "search; population.differential=0.5; population.gain_sd=0",
    "search; population.sharpening=0.5; population.crowding=0.7",
    "search; population.baseline=0; period=360",
    "search-2afc",
    "search-correlated",
    "search-homogeneous; probes=2; shared_reliability=true",
    "localization; shared_reliability=true",
    "categorization; external_noise=8",
    "categorization; population.differential=3",
    "categorization-homogeneous",
    "shared-target",
    "oddity",
    "sameness",
    "sameness; population={kind: circle}; mean={kind: uniform}",
    "change-detection; shared_reliability=true",
    "change-probed; probes=2; question=categorize; observers=null",
    "change-categorization",
    "shared-change",
]


def with_varied_neurons(name, **settings):
    """Settings of the population in the name come last, so that they hold."""
    parts = name.split("; ")
    task = task_of("; ".join(p for p in parts if not p.startswith("population.")), **settings)
    varied = [f"population.{key}={value}" for key, value in (VARIED | {"gain_sd": 0.5}).items()]
    changes = [*varied, *(p for p in parts if p.startswith("population."))]
    return ppcnet.read_config(task, [f"task.{change}" for change in changes]).task


def likelihood_of(population, counts, gain):
    """The total is Poisson or negative binomial, and is shared out at random by the rates."""
    total = counts.sum()
    jitter, weights = special.roots_hermitenorm(60 if population.differential else 1)

    @cache
    def at(stimuli):
        s = np.frombuffer(stimuli)[:, None] + population.differential * jitter
        rates = population.rates(torch.tensor(s), torch.tensor(float(gain))).numpy()
        mean = rates.sum(-1)
        if population.gain_sd:
            shape = population.gain_sd**-2
            log_total = stats.nbinom.logpmf(total, shape, shape / (shape + mean))
        else:
            log_total = stats.poisson.logpmf(total, mean)
        ways = special.gammaln(total + 1) - special.gammaln(counts + 1).sum()
        return np.exp(log_total + ways + np.log(rates / mean[..., None]) @ counts) @ weights

    return lambda s: at(s.tobytes()).reshape(s.shape) if gain else np.ones(s.shape)


def brute_force(task, trials, t, gains):
    """Sums over every way in which the items might have their gains."""
    n, population = int(trials.evidence.set_size[t]), task.population
    probed = trials.evidence.mask[t].nonzero()[:, 0].tolist()
    counts = trials.counts[t, :, : task.displays * population.neurons].double().numpy()
    counts = counts.reshape(-1, task.displays, population.neurons)

    @cache
    def item(i, display, gain):
        unseen = task.tests_only_probes and display and i not in probed
        return likelihood_of(population, counts[i, display], 0 if unseen else gain)

    ways = [[g] * n for g in gains] if task.shared_reliability else product(gains, repeat=n)
    displays = range(task.displays)
    each_way = [[[item(i, d, g) for i, g in enumerate(way)] for d in displays] for way in ways]
    return oracles.log_odds(
        task, sum(oracles.under_each_answer(task, items, probed) for items in each_way)
    )


def require_brute_force(task, gains, trials=2):
    shown = task.sample(trials, stream(0, "oracle"))
    optimal = task.optimal(shown.evidence)
    optimal = optimal if task.two_way else task.response.log_posterior(optimal)
    for t in range(trials):
        expected = brute_force(task, shown, t, gains)
        got = optimal[t] if task.two_way else optimal[t, : len(expected)]
        np.testing.assert_allclose(got, expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("name", TASKS)
def test_the_observer_on_a_grid_matches_brute_force(name):
    task = with_varied_neurons(name, set_sizes=[2, 3])
    assert not task.is_poisson_like
    require_brute_force(task, task.gains)
    evidence = task.sample(50, stream(0, "rules")).evidence
    for name in task.compared_with:
        assert not task.variable(name, evidence).isnan().any()


@pytest.mark.parametrize(
    "name",
    [
        "search; gain_distribution=log-uniform; gains=0.1,30; population.differential=5",
        "localization; gain_distribution=uniform; population.sharpening=-0.3",
        "categorization; population.gain_sd=1.5; population.crowding=1",
    ],
)
def test_the_observer_on_a_grid_is_calibrated(name):
    task = with_varied_neurons(name)
    trials = task.sample(10_000, stream(1, "calibration"))
    p = task.response.log_posterior(task.optimal(trials.evidence)).exp()[:, 1]
    for rows in p.argsort().chunk(5):
        surplus = ((trials.label == 1).double() - p)[rows].sum()
        assert abs(surplus) <= 4 * (p * (1 - p))[rows].sum().sqrt() + 1


@pytest.mark.parametrize("spread", ["uniform", "log-uniform"])
def test_a_range_of_gains_is_integrated_out(spread):
    task = with_varied_neurons(f"search; gains=0.1,100; gain_distribution={spread}", set_sizes=1)
    trials, s = task.sample(3, stream(0, "")), np.arange(180.0)
    log_gains, weights = np.log(10) * (0.5 + 1.5 * oracles.NODES), oracles.WEIGHTS
    weights = weights * np.exp(log_gains) if spread == "uniform" else weights
    for counts, got in zip(trials.counts[:, 0], task.optimal(trials.evidence), strict=True):
        each = [
            likelihood_of(task.population, counts.double().numpy(), g) for g in np.exp(log_gains)
        ]
        likelihood = weights @ [one(s) for one in each]
        assert float(got) == pytest.approx(np.log(likelihood[0] / likelihood.mean()), abs=1e-6)


def test_the_closed_form_is_used_just_where_it_is_exact():
    exact = [CirclePopulation(gain_sd=1), LinePopulation(gain_sd=1, differential=2)]
    inexact = [
        CirclePopulation(neurons=4),
        CirclePopulation(differential=2),
        CirclePopulation(baseline=0.01),
        LinePopulation(reach=60),
        LinePopulation(width=5),
        LinePopulation(height_sd=0.01),
    ]
    assert all(population.is_poisson_like(40, 3) for population in exact)
    assert not any(population.is_poisson_like(40, 3) for population in inexact)
    task = task_of("categorization; population.gain_sd=1; population.differential=3", set_sizes=2)
    assert task.is_poisson_like
    require_brute_force(task, task.gains)


def test_spikes_have_the_mean_and_covariance_of_their_model():
    n, s = 200_000, 20.0
    population = LinePopulation(neurons=5, reach=40, baseline=0.5, gain_sd=0.5, differential=6)
    counts = population.sample(torch.full((n,), s), torch.full((n,), 4.0), stream(0, "")).numpy()
    jitter, weights = special.roots_hermitenorm(40)
    rates = 4 * np.exp(-((s + 6 * jitter[:, None] - np.linspace(-40, 40, 5)) ** 2) / 450) + 0.5
    weights = weights / weights.sum()
    mean = weights @ rates
    covariance = 1.25 * (weights * rates.T) @ rates - np.outer(mean, mean) + np.diag(mean)
    np.testing.assert_allclose(counts.mean(0), mean, rtol=0.01)
    np.testing.assert_allclose(np.cov(counts.T), covariance, rtol=0.02, atol=0.02)


def test_variety_is_seeded_and_as_large_as_asked():
    settings = {"neurons": 1000, "scatter": 1, "width_sd": 0.3, "height_sd": 0.5}
    population = LinePopulation(**settings)
    peaks = population.tuning(population.preferred).diagonal()
    falls = population.tuning(population.preferred + 1).diagonal() / peaks
    assert float(peaks.log().std()) == pytest.approx(0.5, rel=0.1)
    assert float((-2 * falls.log()).rsqrt().log().std()) == pytest.approx(0.3, rel=0.1)
    assert stats.kstest(population.preferred, stats.uniform(-133, 266).cdf).pvalue > 0.01
    assert torch.equal(population.preferred, LinePopulation(**settings).preferred)
    assert not torch.equal(population.preferred, LinePopulation(**settings, seed=1).preferred)
    assert LinePopulation(crowding=1).preferred.abs().median() < 0.5 * 133 / 2


def test_counts_are_decoded_as_they_were_in_the_trial():
    task = with_varied_neurons("change-probed", set_sizes=[2, 4])
    trials = task.sample(20, stream(0, ""))
    again = task.decode(*trials.inputs)
    torch.testing.assert_close(task.optimal(again), task.optimal(trials.evidence))


@pytest.fixture
def tuning():
    s = np.arange(0, 180, 7.5)
    curves = CirclePopulation(**VARIED).tuning(torch.tensor(s)).numpy()
    return pd.DataFrame({"stimulus": s} | {f"cell {i}": c for i, c in enumerate(curves.T)})


def measured(table, path, **options):
    table.to_csv(path, index=False, **options)
    return {"task.population": {"kind": "measured", "file": str(path), "baseline": 0.1}}


def test_measured_tuning_gives_the_observer_of_the_curves_behind_it(tuning, tmp_path):
    changes = measured(tuning[::-1], tmp_path / "tuning.csv", sep=";", decimal=",")
    task = ppcnet.read_config("search", changes).task
    true = ppcnet.read_config("search", {"task.population": VARIED}).task
    trials = true.sample(200, stream(0, ""))
    expected = true.optimal(trials.evidence)
    torch.testing.assert_close(
        task.optimal(task.decode(trials.counts)), expected, atol=0.01, rtol=0
    )
    require_brute_force(task, task.gains, trials=1)


def test_a_run_keeps_its_measured_tuning(tuning, tmp_path):
    changes = measured(tuning, tmp_path / "tuning.csv")
    brief = {"train.steps": 100, "evaluate.trials": 2000, "evaluate.figures": False}
    result = ppcnet.train("search", changes | brief, out=tmp_path / "run", progress=False)
    (tmp_path / "tuning.csv").unlink()
    loss = result.table["information_loss"]
    assert loss["network"] < 0.1 < loss["poisson_like"]
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    for source in (moved, moved / "checkpoints" / "last.ckpt"):
        assert ppcnet.evaluate(source).metrics["information_loss"] == pytest.approx(loss["network"])
    stored = ppcnet.read_config(moved / "config.yaml").task.population
    rates = stored.tuning(torch.tensor(tuning["stimulus"]))
    np.testing.assert_allclose(rates, tuning.iloc[:, 1:], atol=1e-3)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.mask(t == t.iloc[3, 2], -1), "line 5.*cell_1.*not negative"),
        (lambda t: t.mask(t == t.iloc[3, 2]), "line 5.*cell_1"),
        (lambda t: t.rename(columns={"stimulus": "angle"}), 'first column is "stimulus"'),
        (lambda t: t[:4], "line 5: only 4 stimuli"),
        (lambda t: t.drop(range(5, 12)), "no stimulus lies between 30° and 90°"),
        (lambda t: pd.concat([t, t[:1]]), "line 26.*each stimulus once"),
        (lambda t: t.assign(stimulus=2 * t["stimulus"]), "task.period=360"),
    ],
)
def test_a_bad_table_of_tuning_is_refused(tuning, tmp_path, spoil, message):
    with pytest.raises(InputError, match=message):
        ppcnet.read_config("search", measured(spoil(tuning), tmp_path / "tuning.csv"))


def test_curves_with_silent_stretches_keep_their_shape(tmp_path):
    s, fine = np.arange(0, 180, 15), np.arange(180.0)
    table = pd.DataFrame({"stimulus": s, "one point": 20.0 * (s == 0)})
    table["rectified"] = 10 * np.cos(np.radians(2 * s)).clip(0)  # with 6e-17 in place of one 0
    population = ppcnet.read_config("search", measured(table, tmp_path / "t.csv")).task.population
    rates = population.tuning(torch.tensor(fine)).numpy()
    np.testing.assert_allclose(rates.max(0), [20, 10], rtol=0.01)
    assert rates[45:136].max() < 0.1


def test_no_setting_of_a_population_is_dropped(tuning, tmp_path):
    base = ppcnet.read_config(
        "search", ["task.population.baseline=0.5", "task.population.scatter=1"]
    )
    merged = ppcnet.read_config(base, {"task.population": {"gain_sd": 0.5}}).task.population
    assert (merged.baseline, merged.scatter, merged.gain_sd) == (0.5, 1, 0.5)
    tuning.to_csv(tmp_path / "t.csv", index=False)
    table = ["task.population.kind=measured", f"task.population.file={tmp_path / 't.csv'}"]
    assert ppcnet.read_config(base, table).task.population.baseline == 0.5
    with pytest.raises(InputError, match="has 12 neurons, not 4"):
        ppcnet.read_config(base, ["task.population.neurons=4", *table])


def test_few_neurons_at_a_low_gain_have_the_closed_form():
    task = task_of("search; population.neurons=8; gains=0.5")
    assert task.is_poisson_like
    assert task.optimal(task.sample(5, stream(0, "")).evidence).isfinite().all()


def test_an_own_observer_that_is_optimal_only_for_ideal_neurons_is_refused():
    class Weighted(EstimationTask):
        kind: str = "weighted"

        def stimuli_and_value(self, mask, rng):
            s = torch.from_numpy(rng.uniform(-90, 90, len(mask)))
            return s[:, None].expand_as(mask), s

        def optimal(self, evidence):
            natural = self.space.natural(evidence.measurement, evidence.precision)
            return self.space.measurement(natural.sum(-1))

    real = {"population": CirclePopulation(baseline=0.1)}
    assert len(ppcnet.simulate(Weighted(), trials=5)) == 5
    with pytest.raises(InputError, match="precision does not hold all"):
        ppcnet.simulate(Weighted(**real), trials=5)
    with pytest.raises(InputError, match="no exact observer for shared_reliability"):
        ppcnet.simulate(Weighted(**real, shared_reliability=True), trials=5)


def test_memory_does_not_show_how_far_it_drifted():
    """A bump that is split between neighbours may show a small drift in its fractions."""
    task = ppcnet.read_config("self-consistent", ["task.sigma_memory=1"]).task
    trials = task.sample(20_000, stream(0, ""))
    before, after = (task.space.measurement(eta) for eta in (trials.sensory, trials.remembered))
    held, drift = trials.counts[1].double(), after - before
    assert float(drift.std()) == pytest.approx(1, rel=0.03)
    fractions = (held % 1).sort().values[:, -8:]
    clues = torch.cat([fractions, fractions**2, torch.ones(len(held), 1)], 1).numpy()
    for hidden in (drift.numpy(), drift.abs().numpy()):
        left = hidden - clues @ np.linalg.lstsq(clues, hidden)[0]
        assert left.var() > 0.99 * hidden.var()


@pytest.mark.parametrize("sigma_memory", [0.5, 5])
def test_the_self_consistent_task_on_varied_neurons(sigma_memory):
    changes = {"task.population": VARIED | {"reach": 80}, "task.sigma_memory": sigma_memory}
    task = ppcnet.read_config("self-consistent", changes).task
    trials, reach = task.sample(2, stream(0, "")), task.prior.reach
    nodes, weights = special.roots_legendre(60)
    edges = [(0, task.alpha), (task.alpha, reach)]
    theta = np.concatenate([a + (b - a) * (nodes + 1) / 2 for a, b in edges])
    prior = np.concatenate([(b - a) * weights for a, b in edges])
    prior *= np.cos(np.pi / 2 * np.clip((theta - task.alpha) / task.beta, 0, 1)) ** 2
    drift, chance = special.roots_hermitenorm(60)

    def likelihood(counts, s):
        r = counts.double().numpy()
        return sum(likelihood_of(task.population, r, g)(s) for g in task.gain_levels)

    for t, (seen, held) in enumerate(zip(*trials.counts, strict=True)):
        odds = (likelihood(seen, theta) @ prior) / (likelihood(seen, -theta) @ prior)
        assert float(task.log_odds(trials)[t]) == pytest.approx(np.log(odds), abs=1e-6)
        side = 1 if odds > 1 else -1
        posterior = prior * (
            likelihood(held, side * theta[:, None] + sigma_memory * drift) @ chance
        )
        estimate = float(task.estimate("self-consistent", trials, side)[t])
        assert estimate == pytest.approx(side * theta @ posterior / posterior.sum(), abs=1e-4)
