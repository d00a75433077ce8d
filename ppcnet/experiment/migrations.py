"""Configs that earlier releases stored, in today's terms."""

from typing import Any


def migrated_task(task: dict[str, Any]) -> dict[str, Any]:
    """Version 0.1.0 had a task of its own for tuning that sharpens with gain."""
    if task["kind"] != "search-contrast" or "concentrations" not in task:
        return task
    task, population = dict(task, kind="search"), task["population"]
    factors = [own / population["concentration"] for own in task.pop("concentrations")]
    sharpening = list(zip(task["gains"], factors, strict=True))
    return task | {"population": population | {"sharpening": sharpening}}


def migrated_network(network: dict[str, Any]) -> dict[str, Any]:
    """Version 0.1.0 stored all of these keys. It had no display layers, whatever the neurons."""
    stored = {"kind", "units", "item_layers", "feedback_layers", "pooled_layers", "choice_feedback"}
    return {"display_layers": 0} | network if stored <= network.keys() else network
