"""What holds for any valid config."""

from dataclasses import replace

import torch
from hypothesis import HealthCheck, given, reject, settings
from hypothesis import strategies as st

import ppcnet
from ppcnet import InputError
from ppcnet.networks import LAYERS
from ppcnet.observers.choices import log_posterior
from ppcnet.observers.conditioned import OBSERVERS, mirrored
from ppcnet.runtime.seeds import stream
from ppcnet.spaces import CIRCLE

many = settings(max_examples=150, suppress_health_check=list(HealthCheck))
degrees = st.integers(-400, 400).map(lambda tenths: tenths / 10)


def between(low, high):
    """Even in the logarithm."""
    return st.floats(0, 1).map(lambda share: low * (high / low) ** share)


def several(values):
    return st.lists(values, min_size=1, max_size=3)


def section(kind, **keys):
    return st.fixed_dictionaries({"kind": st.just(kind), **keys})


def distributions(circle):
    points = section("fixed", value=degrees) | section("discrete", values=several(degrees))
    if circle:
        return (
            points
            | section("uniform")
            | section("von-mises", mean=degrees, kappa=between(0.01, 300))
        )
    interval = section("uniform", low=st.floats(-40, 0.5), high=st.floats(1, 40))
    return points | interval | section("gaussian", mean=degrees, sd=between(0.05, 30))


@st.composite
def decision_tasks(draw):
    circle = draw(st.booleans())
    stimuli = distributions(circle)
    asked = {
        "question": st.sampled_from(["detect", "2afc", "localize", "categorize"]),
        "targets": st.sampled_from([1, 1, 1, 2, "all"]),
    }
    first = section("uniform") if circle else section("gaussian", mean=degrees, sd=between(1, 20))
    external = st.just(0) if circle else st.just(0) | between(0.1, 10)
    task = draw(
        section(
            "search",
            target=stimuli,
            distractor=stimuli,
            homogeneous=st.booleans(),
            external_noise=external,
            **asked,
        )
        | section("change", first=first, change=stimuli, **asked)
        | section("sameness", mean=stimuli, scatter=between(2, 30))
    )
    line = {"kind": "line", "neurons": 64, "reach": 450, "width": 20}
    return task | {
        "population": {"kind": "circle", "neurons": draw(st.integers(20, 40))} if circle else line,
        "set_sizes": draw(several(st.integers(1, 9))),
        "gains": draw(several(between(0.001, 1000))),
        "shared_reliability": draw(st.booleans()),
        "prior": 0.5 if task.get("question") == "localize" else draw(st.floats(0.01, 0.99)),
    }


estimate_tasks = section(
    "self-consistent",
    sigma_sensory=several(between(0.1, 60)),
    sigma_memory=st.just(0) | between(0.01, 20),
    alpha=st.just(0) | between(0.1, 35),
    beta=st.just(0) | between(0.1, 25),
    taper=st.sampled_from(["raised-cosine", "quarter-cosine"]),
    category_given=st.booleans(),
    sigma_boundary=st.just(0) | between(0.1, 10),
)
noises = st.none() | st.fixed_dictionaries(
    {
        "sigmas": several(between(0.1, 100)),
        "alpha": st.floats(0, 2),
        "tau": st.just(0) | between(1e-4, 1),
    }
)
networks = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(list(LAYERS)),
        "units": st.integers(1, 6),
        "feedback_layers": st.integers(0, 1),
    }
)


def valid(task, **sections):
    try:
        return ppcnet.read_config({"task": task, **sections})
    except InputError:
        reject()


def opposite(settings):
    """The same experiment, seen in a mirror."""
    turned = {k: opposite(v) if isinstance(v, dict) else v for k, v in settings.items()}
    turned |= {
        k: -v for k, v in turned.items() if k in ("value", "mean") and not isinstance(v, dict)
    }
    if "values" in settings:
        turned["values"] = [-value for value in settings["values"]]
    if "low" in settings:
        turned |= {"low": -settings["high"], "high": -settings["low"]}
    if settings.get("question") == "categorize":
        turned["prior"] = 1 - settings["prior"]
    return turned


def assert_close(a, b):
    torch.testing.assert_close(a, b, rtol=1e-5, atol=1e-5)


@many
@given(decision_tasks(), noises)
def test_observers_are_finite_and_ignore_the_order_of_items(settings, noise):
    task = valid(settings | {"noise": noise}).task
    evidence = task.sample(16, stream(0, "")).evidence
    order = torch.from_numpy(stream(1, "").permutation(evidence.mask.shape[1]))
    moved = replace(evidence, natural=evidence.natural[:, :, order], mask=evidence.mask[:, order])
    for name in task.observer_names:
        before, after = task.variable(name, evidence), task.variable(name, moved)
        assert (before[evidence.mask] if task.asks_location else before).isfinite().all()
        if name != "max_deviation":  # two opposite orientations have no mean
            assert_close(after, before[:, order] if task.asks_location else before)


@many
@given(decision_tasks(), noises)
def test_the_optimal_observer_is_mirror_symmetric(settings, noise):
    task, other = (valid(s | {"noise": noise}).task for s in (settings, opposite(settings)))
    evidence = task.sample(16, stream(0, "")).evidence
    natural = evidence.natural.clone()
    natural[int(task.space is CIRCLE)] *= -1
    seen = other.optimal(replace(evidence, natural=natural))
    sign = -1 if settings.get("question") == "categorize" else 1
    assert_close(log_posterior(sign * seen), log_posterior(task.optimal(evidence)))


@many
@given(estimate_tasks, st.booleans())
def test_estimates_are_finite_within_the_prior_and_mirror_symmetric(settings, spikes):
    task = valid(settings).task
    trials = task.show(task.draw_displays(16, stream(0, "")), stream(1, ""), spikes)
    other = replace(
        trials, sensory=mirrored(trials.sensory, -1), remembered=mirrored(trials.remembered, -1)
    )
    assert task.log_odds(trials).isfinite().all()
    assert_close(task.log_odds(other), -task.log_odds(trials))
    assert_close(
        task.log_posterior(other.remembered, -1).flip(-1), task.log_posterior(trials.remembered, 1)
    )
    for name in OBSERVERS:
        estimate = task.estimate(name, trials, 1)
        assert (estimate.abs() <= task.prior.reach).all()
        assert_close(task.estimate(name, other, -1), -estimate)


@settings(many, max_examples=80)
@given(decision_tasks() | estimate_tasks, networks, st.sampled_from(["observer", "labels"]))
def test_losses_are_finite_and_networks_ignore_the_order_of_items(settings, network, targets):
    experiment = valid(settings, network=network)
    task, network = experiment.task, experiment.initial_network()
    torch.nn.init.constant_(network.readout.matrix, 0.1)
    batch = task.examples(8, stream(0, ""), targets)
    assert task.loss(network(*task.inputs(batch)), batch).isfinite()
    if "mask" in batch and experiment.network.kind != "mlp":
        counts, mask = batch["counts"].double(), batch["mask"]
        before, after = network.double()(counts, mask), network(counts.flip(1), mask.flip(1))
        assert_close(after.flip(1) if task.asks_location else after, before)
