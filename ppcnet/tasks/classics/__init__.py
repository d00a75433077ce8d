"""Four benchmarks of Orhan & Ma 2017, a file for each."""

from ppcnet.tasks.classics.binary_categorization import BinaryCategorization
from ppcnet.tasks.classics.causal_inference import CausalInference
from ppcnet.tasks.classics.coordinate_transformation import CoordinateTransformation
from ppcnet.tasks.classics.cue_combination import CueCombination

__all__ = ["BinaryCategorization", "CausalInference", "CoordinateTransformation", "CueCombination"]
