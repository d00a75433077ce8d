"""Networks that read spike counts. Every output is a linear readout of the last layer's rates."""

from ppcnet.networks.base import LAYERS, Architecture, Network, Stage
from ppcnet.networks.items import ItemNetwork, PlainNetwork
from ppcnet.networks.recurrent import CircuitNetwork, RecurrentNetwork, TrackingNetwork
from ppcnet.networks.sequential import ChoiceAndEstimate, SequentialNetwork, bin_centres

NETWORKS: dict[str, type[Network]] = {
    network.__name__: network
    for network in (
        ItemNetwork,
        PlainNetwork,
        SequentialNetwork,
        RecurrentNetwork,
        TrackingNetwork,
        CircuitNetwork,
    )
}
"""By the name that a checkpoint stores."""

__all__ = [
    "LAYERS",
    "NETWORKS",
    "Architecture",
    "ChoiceAndEstimate",
    "CircuitNetwork",
    "ItemNetwork",
    "Network",
    "PlainNetwork",
    "RecurrentNetwork",
    "SequentialNetwork",
    "Stage",
    "TrackingNetwork",
    "bin_centres",
]
