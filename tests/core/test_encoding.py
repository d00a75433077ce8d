from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from ppcnet.noise import MeasurementNoise
from ppcnet.numerics.special import log_i0, log_phi
from ppcnet.populations import CirclePopulation, LinePopulation
from ppcnet.runtime.seeds import stream
from ppcnet.spaces import CIRCLE, LINE
from tests.oracles import measurement_likelihood, poisson_likelihood


@pytest.mark.parametrize("population", [CirclePopulation(), LinePopulation()])
@given(stimulus=st.floats(-40, 40), gain=st.floats(0.01, 10), seed=st.integers(0, 99))
def test_decoding_gives_the_poisson_likelihood(population, stimulus, gain, seed):
    counts = population.sample(torch.tensor([[stimulus]]), torch.tensor([[gain]]), stream(seed, ""))
    evidence = population.decode(counts)
    s = np.linspace(-40, 40, 9)
    task = SimpleNamespace(population=population, period=180)
    exact = poisson_likelihood(task, counts[0, 0].double().numpy(), gain)(s)
    x, precision = float(evidence.measurement), float(evidence.precision)
    decoded = measurement_likelihood(task, x, precision)(s)
    assert np.ptp(np.log(exact / decoded)) < 1e-6


@pytest.mark.parametrize("gain", [0.5, 3.0, 12.0, 500.0])
def test_counts_are_poisson(gain):
    n, population = 100_000, CirclePopulation()
    counts = population.sample(
        torch.full((n,), 20.0), torch.full((n,), gain), stream(0, "")
    ).double()
    rate = gain * np.exp(2 * (np.cos(np.radians(2 * (20 - 9 * np.arange(20)))) - 1))
    assert np.all(abs(counts.mean(0).numpy() - rate) < 4 * np.sqrt(rate / n))
    assert np.all(abs(counts.var(0).numpy() - rate) < 4 * np.sqrt((rate + 2 * rate**2) / n))
    assert abs(np.corrcoef(counts.T) - np.eye(20)).max() < 0.02


def test_kappa_carries_the_fisher_information():
    information = torch.logspace(-14, 6, 300, dtype=torch.float64)
    kappa = CIRCLE.precision_of(information).numpy()
    carried = kappa * special.i1e(kappa) / special.i0e(kappa) * np.radians(2) ** 2
    np.testing.assert_allclose(carried, information, rtol=1e-6)


def test_variable_precision_is_gamma_with_a_power_law():
    stimuli = torch.zeros(100_000, 4, dtype=torch.float64)
    noise = MeasurementNoise(alpha=0.5, tau=0.01)
    _, evidence = noise.encode(LINE, stimuli, stimuli + 0.1, stimuli == 0, stream(0, ""))
    assert evidence.precision.mean() == pytest.approx(0.05, rel=0.01)
    assert evidence.precision.var() == pytest.approx(0.05 * 0.01, rel=0.02)
    assert (evidence.measurement**2 * evidence.precision).mean() == pytest.approx(1, rel=0.01)


def test_streams_differ_by_every_part_of_their_key():
    keys = [(0, "a", 0), (2**40, "a", 0), (0, "b", 0), (0, "a", 1), (0, "a", 0, 0)]
    assert len({stream(*key).random() for key in keys}) == len(keys)


def test_special_functions_match_scipy():
    x = np.concatenate([[0], np.geomspace(1e-9, 1e7, 20_000)])
    np.testing.assert_allclose(
        log_i0(torch.tensor(x)) - torch.tensor(x), np.log(special.i0e(x)), atol=1e-8, rtol=0
    )
    z = np.concatenate([-x, x])
    np.testing.assert_allclose(
        log_phi(torch.tensor(z)), special.log_ndtr(z), atol=1e-14, rtol=1e-12
    )
