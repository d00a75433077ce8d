"""How large a job may be. Each limit lies well above real use, and is checked before memory is."""

from ppcnet.errors import InputError

ITEMS = 4096
NEURONS = 2048
TRIAL_STEPS = 50_000
TRAINED_STEPS = 2000
"""Of a trial in time: to be scored, and to be trained on."""
LEVELS = 256
"""Set sizes, gains or noise levels in a config."""
SMALLEST, LARGEST = 1e-3, 1e4
"""Of an angle or spread in degrees, or of a concentration."""
SETS = 1024
"""Of locations, among which a task asks to choose."""
CRITERIA = 1024
"""Of a rule in time: one for each step of each length of trial."""
NODES = 10_000
GRID_NODES = 4001
GRID_VALUES = 50_000_000
"""Stimuli times gains on the observer's grid, times the neurons or the items of a trial."""

WEIGHTS = 10_000_000
VALUES_IN_A_STEP = 250_000_000
"""Trials in a batch, times the inputs and outputs of every layer."""
COUNTS_IN_A_STEP = 50_000_000

TEST_TRIALS = 10_000_000
SIMULATED_TRIALS = 1_000_000_000
CELLS_IN_MEMORY = 100_000_000
"""Of a table that is returned whole, and not written in chunks."""
STEPS = 1_000_000_000
JOBS = 10_000
PROCESSES = 256

CONFIG_BYTES = 100_000
CONFIG_VALUES = 50_000
CONFIG_DEPTH = 40
TABLE_BYTES = 200_000_000
TABLE_CELLS = 10_000_000
SPLIT = "save fewer subjects or columns in a file"
FITTED_LEVELS = 64
FITTED_ITEMS = 256
FITTED_DECISIONS = 250_000
"""Trials of one subject; times the items, where the answer is a location."""


def require_at_most(limit: int, found: float, what: str, advice: str = "") -> None:
    """
    >>> require_at_most(10, 12_000, "runs in the sweep", "split it")
    Traceback (most recent call last):
    ppcnet.errors.InputError: too many runs in the sweep: the limit is 10; split it
    """
    if found > limit:
        message = f"too many {what}: the limit is {limit:,}"
        raise InputError(f"{message}; {advice}" if advice else message)


def require_table_bytes(source: object, size: int) -> None:
    require_at_most(TABLE_BYTES, size, f"bytes in {source}", SPLIT)


def require_table_cells(source: object, cells: int) -> None:
    if cells > TABLE_CELLS:  # this is called for every row
        require_at_most(TABLE_CELLS, cells, f"cells in {source}", SPLIT)
