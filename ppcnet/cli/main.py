"""The commands and their options. Heavy libraries load only once a command runs."""

import atexit
import gc
import io
import json
import os
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

import ppcnet
from ppcnet.cli import printing
from ppcnet.cli.task_files import import_task_file, own_network, run_or_module
from ppcnet.errors import Interrupted, PpcnetError
from ppcnet.runtime.memory import keep_freed_memory
from ppcnet.runtime.signals import interruptible

app = typer.Typer(
    help="Train probabilistic population code networks, and compare them with analytic observers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Config = Annotated[str, typer.Argument(metavar="CONFIG", help="A built-in name or a YAML file.")]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the config, as in seed=1."),
]
Models = Annotated[
    list[str] | None, typer.Option(help="An observer to fit. Repeat --model for more.")
]
Jobs = Annotated[int | None, typer.Option(min=1, help="Processes. [default: one for each core]")]
Scheduler = Annotated[str | None, typer.Option(help="Run the jobs on this Dask scheduler.")]
Device = Annotated[str, typer.Option(help="Where to train: auto, cpu or cuda.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
TaskFile = Annotated[
    Path | None,
    typer.Option(
        callback=import_task_file,
        help="A Python file that defines your own task, rules or network.",
    ),
]
OwnNetwork = Annotated[
    str | None,
    typer.Option("--network", metavar="NAME", help="A module or its class, in the --task-file."),
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ppcnet {version('ppcnet')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    out: Annotated[Path | None, typer.Option(help="Its folder. [default: runs/demo]")] = None,
    device: Device = "auto",
) -> None:
    """Train the search and self-consistent networks, and report on both."""
    results = ppcnet.demo(out, device=device)
    for name, result in results.items():
        printing.scores(result, name)
    assert result.folder is not None
    printing.where_to_look(result.folder.parent)


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """Name the built-in configs and studies."""
    if as_json:
        print(json.dumps(ppcnet.catalog()))
    else:
        printing.catalog()


@app.command()
def config(name: Config, overrides: Overrides = None, task_file: TaskFile = None) -> None:
    """Print the full YAML of a config, ready to edit."""
    sys.stdout.buffer.write(ppcnet.config(name, overrides or ()).encode())


@app.command()
def train(
    config: Config,
    out: Annotated[Path, typer.Option(help="The run folder.")],
    overrides: Overrides = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")] = False,
    task_file: TaskFile = None,
    network: OwnNetwork = None,
) -> None:
    """Train a network, and score it against the observers."""
    own = own_network(network)
    printing.scores(ppcnet.train(config, overrides or (), out=out, network=own, resume=resume))
    printing.where_to_look(out)


@app.command()
def evaluate(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(help="A folder for metrics and a report.")] = None,
    as_json: AsJson = False,
    task_file: TaskFile = None,
    network: OwnNetwork = None,
) -> None:
    """Score a trained network on fresh trials."""
    who, config = run_or_module(run, network)
    result = ppcnet.evaluate(who, overrides or (), config=config, out=out)
    if as_json:
        print(json.dumps(result.metrics, indent=2))
        return
    printing.scores(result)
    if out:
        printing.where_to_look(out, tensorboard=False)


@app.command()
def simulate(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A config, a run or the folder of a fit.")
    ],
    out: Annotated[Path, typer.Option(help="A new CSV file.")],
    overrides: Overrides = None,
    trials: Annotated[int | None, typer.Option(help="How many fresh trials.")] = None,
    stimuli: Annotated[str | None, typer.Option(help="Or a table of displays to show.")] = None,
    observer: Annotated[
        str | None,
        typer.Option(help="Who responds. [default: a run's network, or a config's first observer]"),
    ] = None,
    task_file: TaskFile = None,
    network: OwnNetwork = None,
) -> None:
    """Write a table of simulated trials and responses."""
    who, config = run_or_module(source, network)
    ppcnet.simulate(
        who,
        overrides or (),
        config=config,
        trials=trials,
        stimuli=stimuli,
        observer=observer,
        out=out,
    )
    print(f"Wrote {out}")


@app.command()
def fit(
    config: Config,
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="DATA... [KEY=VALUE]...",
            help="Tables of trials, luu2018 or shen2016; then changes, as in fixed.sigma_motor=3.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="A folder for fits.csv and the report.")],
    model: Models = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    task_file: TaskFile = None,
) -> None:
    """Fit observers to trials, and compare them."""
    overrides = [word for word in arguments if "=" in word and not os.path.exists(word)]  # noqa: PTH110
    data = [word for word in arguments if word not in overrides]
    printing.fits(
        ppcnet.fit(
            config, data, overrides, models=model or (), out=out, jobs=jobs, scheduler=scheduler
        )
    )
    printing.where_to_look(out, tensorboard=False)


@app.command()
def recover(
    config: Config,
    out: Annotated[Path, typer.Option(help="A folder for the confusion matrix and the report.")],
    overrides: Overrides = None,
    subjects: Annotated[int, typer.Option(help="Simulated subjects for each model.")] = 5,
    trials: Annotated[int, typer.Option(help="Trials for each subject.")] = 1000,
    model: Models = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    task_file: TaskFile = None,
) -> None:
    """Simulate each model and fit them all, to see whether a design tells them apart."""
    result = ppcnet.recover(
        config,
        overrides or (),
        subjects=subjects,
        trials=trials,
        models=model or (),
        out=out,
        jobs=jobs,
        scheduler=scheduler,
    )
    for title, table in result.readable.items():
        printing.table(table.reset_index(), title)
    printing.where_to_look(out, tensorboard=False)


@app.command("stand-in")
def stand_in(
    fit: Annotated[Path, typer.Argument(metavar="FIT", help="The folder of a fit.")],
    out: Annotated[Path, typer.Option(help="A folder for the runs and networks.csv.")],
    overrides: Overrides = None,
    model: Annotated[str | None, typer.Option(help="The model whose noise is taken.")] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    task_file: TaskFile = None,
) -> None:
    """Train a network for each fitted person, and score it on that person's responses."""
    table = ppcnet.stand_in(
        fit, overrides or (), out=out, model=model, jobs=jobs, scheduler=scheduler
    )
    printing.stand_ins(table, out)


@app.command()
def sweep(
    config: Config,
    grid: Annotated[list[str], typer.Argument(metavar="KEY=A,B,C...", help="The values to try.")],
    out: Annotated[Path, typer.Option(help="A folder for the runs and sweep.csv.")],
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    task_file: TaskFile = None,
) -> None:
    """Train at every combination of some settings. Repeat it to finish what is left."""
    from ppcnet.runtime.jobs import report_failures

    table = ppcnet.sweep(config, grid, out=out, jobs=jobs, scheduler=scheduler)
    printing.sweep(table, out)
    failed = table[table["error"] != ""]
    report_failures(dict(zip(failed["run"], failed["error"], strict=True)), "the others are kept")


@app.command()
def study(
    name: Annotated[str, typer.Argument(metavar="NAME", help='As "ppcnet list" gives it.')],
    out: Annotated[Path, typer.Option(help="A folder for the runs and the report.")],
    quick: Annotated[bool, typer.Option("--quick", help="A rough form, in a few minutes.")] = False,
    device: Device = "auto",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a study. Repeat it to go on where it stopped."""
    print(
        ppcnet.study(name, out=out, quick=quick, device=device, jobs=jobs, scheduler=scheduler),
        end="\n\n",
    )
    printing.where_to_look(out)


def main() -> None:
    # Workers start as "python -m", which would import a stray numpy.py from the current folder.
    os.environ["PYTHONSAFEPATH"] = "1"
    # The libraries make a million objects that live to the end. Sweeping them would take a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    keep_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, its encoding may have no σ
        sys.stdout.reconfigure(errors="replace")
    try:
        with interruptible():
            app(prog_name="ppcnet")
    except (PpcnetError, Interrupted, OSError, MemoryError) as error:
        print(f"ppcnet: {str(error) or 'out of memory'}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
