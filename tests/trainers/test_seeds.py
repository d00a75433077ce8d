"""The headline results are not the luck of a seed."""

import pytest

import ppcnet

HEADLINES = {
    "search": {"information_loss": 1e-5, "loss_at_16_items": 1e-3},
    "search train.targets=labels": {"information_loss": 1e-3},
    "self-consistent": {
        "estimate_rmse": 0.01,
        "information_loss": 1e-3,
        "choice_information_loss": 1e-3,
    },
}


@pytest.mark.slow
@pytest.mark.parametrize(("headline", "targets"), HEADLINES.items(), ids=HEADLINES)
def test_the_worst_of_20_seeds_meets_the_target(headline, targets, tmp_path):
    config, *changes = headline.split()
    grid = [*changes, "evaluate.figures=false", "seed=" + ",".join(map(str, range(20)))]
    runs = ppcnet.sweep(config, grid, out=tmp_path, progress=False)
    assert runs["error"].tolist() == [""] * 20
    if "loss_at_16_items" in targets:
        larger = (ppcnet.evaluate(tmp_path / run, ["task.set_sizes=16"]) for run in runs["run"])
        runs["loss_at_16_items"] = [result.metrics["information_loss"] for result in larger]
    print(f"\n{headline}\n{runs[list(targets)].agg(['median', 'max']).map('{:.3g}'.format)}")
    for score, target in targets.items():
        assert (runs[score] <= target).all()
