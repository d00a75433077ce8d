"""Where does a search network stop being optimal?"""

import pandas as pd

import ppcnet
from ppcnet.analysis.figures.charts import chart
from ppcnet.studies.running import Study

LOSS = "information loss (%)"
TRAINING: dict[str, dict[str, object]] = {
    "standard": {},
    "shared-gain": {"task.shared_reliability": True},
    "sizes-1-to-8": {"task.set_sizes": [1, 2, 4, 8]},
    "sharpening": {"task.population.sharpening": [[0.5, 0.5], [3, 2]]},
}


def run(study: Study) -> None:
    seeds, steps = range(study.size(1, 3)), study.size(800, 4000)
    study.train(
        {
            f"{name}/{seed}": ("search", changes | {"seed": seed, "train.steps": steps})
            for name, changes in TRAINING.items()
            for seed in seeds
        }
    )

    def tested(trained: list[str], x: str, tests: dict[object, dict[str, object]]) -> pd.DataFrame:
        rows = []
        for name in trained:
            for seed in seeds:
                network = ppcnet.load(study.path(f"{name}/{seed}"))
                for level, changes in tests.items():
                    scoring = {
                        "seed": seed,
                        "task.observers": "optimal",
                        "evaluate.trials": study.size(5000, 20_000),
                    }
                    result = ppcnet.evaluate(network, changes | scoring, config="search")
                    loss = 100 * result.table.loc["network", "information_loss"]
                    rows.append({"trained on": name, x: level, LOSS: loss})
        return pd.DataFrame(rows)

    def add(name: str, title: str, table: pd.DataFrame, caption: str, log: str) -> None:
        x = table.columns[1]
        means = table.pivot_table(LOSS, x, "trained on", sort=False)
        finding = " ".join(
            f"Trained on {trained}, the loss runs from {own.min():.2g}% ({x}: {own.idxmin()}) to "
            f"{own.max():.2g}% ({own.idxmax()})."
            for trained, own in means.items()
        )
        figure = chart(table, caption, x, LOSS, by="trained on", log=log)
        study.add(name, f"{title}: {LOSS}", finding, means, loss=figure)

    gains = [0.125, 0.25, 0.5, 1, 2, 3, 6, 12, 24]
    table = tested(["standard"], "gain", {gain: {"task.gains": gain} for gain in gains})
    add(
        "gains",
        "Unseen gains",
        table,
        "Training had gains 0.5 and 3. Look outside that range.",
        "xy",
    )

    table = tested(
        ["standard", "shared-gain"],
        "gains in a display",
        {"shared": TRAINING["shared-gain"], "mixed": {}},
    )
    caption = (
        "A network that never saw mixed gains should still weigh each item by its own. Orhan & "
        "Ma's lost 24.3%."
    )
    add("mixed", "Mixed gains", table, caption, "y")

    sizes = [1, 2, 3, 4, 6, 8, 16, 32]
    table = tested(
        ["standard", "sizes-1-to-8"], "set size", {n: {"task.set_sizes": n} for n in sizes}
    )
    add(
        "sizes",
        "Set size",
        table,
        "The standard network saw 4 items only. Look at both ends.",
        "xy",
    )

    table = tested(
        ["standard", "sharpening"],
        "tuning",
        {"fixed": {}, "sharpens with gain": TRAINING["sharpening"]},
    )
    caption = (
        "Concentration is 1 at low gain and 4 at high. With such contrast, the published QDN "
        "lost 30%."
    )
    add("contrast", "Contrast that changes tuning width", table, caption, "y")
