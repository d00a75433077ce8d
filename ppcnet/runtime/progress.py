"""The progress bar of every long command."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(iterable: Any = None, **options: Any) -> Any:
    """A bar with the time left. In a log file it is redrawn less often."""
    return tqdm(
        iterable,
        mininterval=0.2 if sys.stderr.isatty() else 2,
        smoothing=0.05,
        bar_format="{percentage:3.0f}%|{bar}| {n}/{total}, {remaining} left{postfix}",
        **options,
    )
