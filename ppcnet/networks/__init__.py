"""Networks that read spike counts. Every output is a linear readout of the last layer's rates."""

from ppcnet.networks.base import LAYERS, Architecture, Network, Stage
from ppcnet.networks.items import ItemNetwork, PlainNetwork
from ppcnet.networks.sequential import ChoiceAndEstimate, SequentialNetwork, bin_centres

NETWORKS: dict[str, type[Network]] = {
    network.__name__: network for network in (ItemNetwork, PlainNetwork, SequentialNetwork)
}
"""By the name that a checkpoint stores."""

__all__ = [
    "LAYERS",
    "NETWORKS",
    "Architecture",
    "ChoiceAndEstimate",
    "ItemNetwork",
    "Network",
    "PlainNetwork",
    "SequentialNetwork",
    "Stage",
    "bin_centres",
]
