import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.overrides import TorchFunctionMode

import ppcnet
from ppcnet import InputError
from ppcnet.layers import (
    DivisiveNormalization,
    ExcitedAndInhibited,
    Linear,
    Memory,
    Quadratic,
    Spiking,
)
from ppcnet.networks import LAYERS
from ppcnet.runtime.seeds import stream


def untrained(config, *overrides):
    experiment = ppcnet.read_config(config, overrides)
    torch.manual_seed(0)
    network = experiment.task.network(experiment.network)
    torch.nn.init.normal_(network.readout.matrix)
    inputs = experiment.task.inputs(experiment.task.examples(32, stream(0, ""), "labels"))
    return network, inputs


def test_qdn_layer_is_its_equation():
    layer, x = DivisiveNormalization(Quadratic(3, 2)), torch.rand(3)
    (w, b), (v, p) = layer.drive.weight_and_bias(), layer.pools()
    y = (w @ x + b) ** 2
    torch.testing.assert_close(layer(x), y / (1 + v @ x + p @ y))


@given(seed=st.integers(0, 99), scale=st.floats(0, 1e4), linear=st.booleans())
def test_normalized_rates_are_finite_and_not_negative(seed, scale, linear):
    torch.manual_seed(seed)
    layer = DivisiveNormalization(Linear(5, 4, nonnegative=True) if linear else Quadratic(5, 4))
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=10)
    rates = layer(scale * torch.rand(16, 5))
    assert (rates.isfinite() & (rates >= 0)).all()


@given(noise=st.floats(-4, 4))
def test_memory_keeps_the_total_and_moves_the_mean(noise):
    counts, place = torch.zeros(1, 21, dtype=torch.float64), torch.arange(21.0).double()
    counts[0, 8:12] = torch.tensor([1, 0, 4, 2])
    held = Memory(1.5)(counts, torch.tensor([noise], dtype=torch.float64))
    assert float(held.sum()) == pytest.approx(7)
    assert float((held - counts) @ place / 7) == pytest.approx(1.5 * noise, abs=1e-9)


@pytest.mark.parametrize("config", ["search", "oddity", "localization", "self-consistent"])
@pytest.mark.parametrize("kind", ["lin", "quad", "ldn", "qdn"])
def test_population_code_networks_hold_no_other_nonlinearity(config, kind):
    called = set()

    class Record(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            called.add(function.__name__.strip("_"))
            return function(*args, **(kwargs or {}))

    network, inputs = untrained(config, f"network.kind={kind}")
    with Record():
        network(*inputs)
    arithmetic = {"linear", "addmm", "mul", "square", "add", "sub", "rsub", "div", "sum"}
    layout = {"get", "getitem", "cat", "stack", "split", "squeeze", "expand", "to", "len"}
    layout |= {"split_with_sizes", "reshape", "view"}
    choice = {"gt"} if config == "self-consistent" else set()
    assert called - arithmetic - layout - choice <= {"new_ones", "full_like"}


@pytest.mark.parametrize("config", ["search", "oddity", "localization"])
@pytest.mark.parametrize("kind", LAYERS)
def test_padding_is_not_an_item(config, kind):
    network, (counts, mask) = untrained(config, "task.set_sizes=2,4", f"network.kind={kind}")
    short = ~mask[:, -1]
    padded = network((counts + 5 * ~mask[..., None])[short], mask[short])
    padded = padded[:, :2] if config == "localization" else padded
    torch.testing.assert_close(padded, network(counts[short, :2]), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("shape", [(5, 20), (5, 4, 19), (5, 0, 20), (5, 4, 20, 1), ()])
def test_counts_of_the_wrong_shape(shape):
    with pytest.raises(InputError, match=r"expected \(trials, items, 20 neurons\)"):
        untrained("search")[0].eval()(torch.ones(shape))


def test_counts_are_checked_and_converted():
    network, (counts,) = untrained("search")
    torch.testing.assert_close(network.eval()(counts.long().numpy()), network(counts))
    with pytest.raises(InputError, match="not negative"):
        network(-counts)
    with pytest.raises(InputError, match="at most 4 items"):
        untrained("search", "network.kind=mlp")[0](torch.ones(1, 5, 20))


@pytest.mark.parametrize("config", ["search", "self-consistent"])
@pytest.mark.parametrize("kind", ["quad", "ldn", "qdn", "relu"])
def test_under_dales_law_no_synapse_changes_sign(config, kind):
    """Whatever training does to the parameters, each input excites, and so do inhibitory inputs."""
    network, _ = untrained(config, f"network.kind={kind}", "network.dale=true")
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    for layer in (part for part in network.modules() if isinstance(part, Linear)):
        if isinstance(layer, ExcitedAndInhibited):
            direct, indirect, bias = layer.weights()
            x = torch.rand(5, direct.shape[1])
            drive = x @ direct.T - layer.inhibitory(x) @ indirect.T + bias
            torch.testing.assert_close(
                layer(x), drive.relu() ** layer.power if layer.power else drive
            )
            assert min(direct.min(), indirect.min()) >= 0
        else:
            assert layer.weight_and_bias()[0].min() >= 0


def test_a_spiking_layer_fires_poisson_counts_within_its_budget():
    torch.manual_seed(0)
    layer, x = Spiking(Quadratic(3, 4), budget=50), torch.rand(2, 3).repeat(20_000, 1)
    for training in (True, False):
        counts = layer.train(training)(x).detach()
        assert torch.equal(counts, counts.round())
        assert float(counts.sum(-1).mean()) == pytest.approx(50, rel=0.01)
        torch.testing.assert_close(counts[::2].var(0), counts[::2].mean(0), rtol=0.05, atol=0.01)
    # Once trained, a stronger input gives more spikes: the scale is not set anew for each batch.
    assert layer(10 * x).sum(-1).mean() > 100


def test_display_layers_treat_both_displays_alike_and_apart():
    network, (counts,) = untrained("change-probed", "task.population.baseline=0.1")
    swapped = torch.cat([counts[..., 20:40], counts[..., :20], counts[..., 40:]], -1)
    rates, others = (ppcnet.activity(network, x)["displays_1"] for x in (counts, swapped))
    torch.testing.assert_close(rates, others.flip(2))
    with pytest.raises(InputError, match="shows each item twice"):
        untrained("search", "network.display_layers=1")
