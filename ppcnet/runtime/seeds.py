"""Independent random streams, all derived from one seed."""

from zlib import crc32

import numpy as np
from numpy.random import Generator


def stream(seed: int, name: str, *position: int) -> Generator:
    """The generator for one use of a seed, such as ``stream(0, "train", rank, block)``.

    No state carries over between uses: a resumed run sees the trials that it would have seen,
    and trials drawn under one name never recur under another.
    """
    key = (crc32(name.encode()), *position)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
