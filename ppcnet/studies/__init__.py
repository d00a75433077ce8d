"""Studies: short recipes over the public functions. Each module has one, named ``run``."""

from ppcnet.configs import BUILT_IN

STUDIES = {
    "ablation": "Is divisive normalization needed?",
    "generalization": "Unseen gains, set sizes and tuning widths.",
    "realism": "Does the result survive real neurons, spikes and Dale's law?",
    "which-rule": "Is a network that learns from labels optimal or max?",
    "self-consistency": "Does self-consistency have to be taught?",
    "circuit": "Does a noisy recurrent circuit forget, and condition its estimate, as people do?",
    "luu2018": "The figures of Luu & Stocker 2018, from their data.",
    "ma2015": "The figures and model comparisons of Ma et al. 2015.",
    "classics": "Four benchmarks of Orhan & Ma 2017, from labels only.",
}


def catalog() -> dict[str, list[str]]:
    """The names of the built-in configs and studies.

    Examples:
        >>> "search" in ppcnet.catalog()["configs"]
        True
    """
    return {"configs": sorted(BUILT_IN), "studies": list(STUDIES)}
