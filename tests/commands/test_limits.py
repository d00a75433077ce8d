"""Past a limit comes one message, before the memory is taken."""

import io
import multiprocessing
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
import torch

import ppcnet
from ppcnet import InputError
from ppcnet.cli.main import main
from ppcnet.runtime import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
CAP = 3 * 2**30


def cap_memory(folder):
    import resource

    os.chdir(folder)
    torch.set_num_threads(1)
    libraries = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    resource.setrlimit(resource.RLIMIT_DATA, (libraries + CAP, libraries + CAP))


def command_line(words):
    sys.argv = ["ppcnet", *words]
    with redirect_stderr(io.StringIO()) as err, pytest.raises(SystemExit) as stop:
        main()
    return stop.value.code, err.getvalue()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    header = "subject,set_size,stimulus_1,response\n"
    aliases = [f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]" for i in range(12)]
    for name, text in {
        "long.yaml": "#" * (limits.CONFIG_BYTES + 1),
        "aliases.yaml": "\n".join(["a0: &a0 [1]", *aliases]),
        "cycle.yaml": "task: &a {kind: search, target: *a}",
        "deep.yaml": "task: " + "[" * 100 + "]" * 100,
        "cells.csv": header + ("," * 999 + "\n") * (limits.TABLE_CELLS // 1000),
        "items.csv": header + "a,1000000000,0,1\n",
        "column.csv": header.replace("\n", ",stimulus_999999999\n") + "a,1,0,1,\n",
    }.items():
        (folder / name).write_text(text)
    with (folder / "bytes.csv").open("wb") as sparse:
        sparse.truncate(limits.TABLE_BYTES + 1)
    with ZipFile(folder / "packed.xlsx", "w", ZIP_DEFLATED, compresslevel=1) as book:
        book.write(folder / "bytes.csv", "xl/sharedStrings.xml")
    return folder


@pytest.fixture(scope="module")
def capped(folder):
    """Runs the command line in a process that can reserve 3 GB beyond its libraries."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, cap_memory, (folder,)) as pool:
        yield lambda words: pool.submit(command_line, words).result(120)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train search task.set_sizes=1000000000", "task.set_sizes.* 4096"),
        ("train search task.population.neurons=1000000000", "neurons.* 2048"),
        ("train search task.set_sizes=4096 task.population.neurons=2048", "counts in a step"),
        ("train search network.units=2048 train.batch_size=500000", "rates in a step"),
        ("train search network.kind=mlp task.set_sizes=4096", "weights"),
        ("train search network.item_layers=1000000", "item_layers"),
        ("train search evaluate.trials=10000000000", "evaluate.trials"),
        ("train self-consistent task.bins=1000000000", "task.bins"),
        ("train search task.gains=" + "1," * 300 + "1", "task.gains: too many"),
        ("simulate search --trials 1000000000000", "too many trials"),
        ("sweep search " + " ".join(f"{k}={'1,' * 999}1" for k in "abcd"), "runs in a sweep"),
        ("recover search --subjects 1000000", "too many fits"),
        ("recover search --trials 1000000000", "simulated cells"),
        ("train long.yaml", "too many bytes"),
        ("train aliases.yaml", "too many values"),
        ("train cycle.yaml", "nesting"),
        ("train deep.yaml", "nesting"),
        ("fit search bytes.csv", "too many bytes"),
        ("fit search packed.xlsx", "too many bytes"),
        ("fit search cells.csv", "too many cells"),
        ("fit search items.csv", "line 2: set_size"),
        ("fit search column.csv", "no column"),
    ],
    ids=lambda text: text[:60],
)
def test_refusals(capped, folder, command, message):
    status, said = capped([*command.split(), "--out", "new"])
    assert (status, said.count("\n"), (folder / "new").exists()) == (2, 1, False)
    assert re.search(message, said)


@pytest.mark.parametrize(
    "change",
    [
        f"task.set_sizes={limits.ITEMS}",
        f"task.population.neurons={limits.NEURONS} task.set_sizes=1",
    ],
)
def test_a_job_at_a_limit_runs_under_the_same_cap(capped, tmp_path, change):
    small = "train.steps=2 train.batch_size=4 evaluate.trials=100 task.observers=optimal"
    words = f"train search {small} {change} network.units=4 train.device=cpu --out".split()
    assert capped([*words, str(tmp_path)])[0] == 0


def test_a_table_too_large_to_return_is_refused():
    with pytest.raises(InputError, match="give out="):
        ppcnet.simulate("search", trials=10**8)
