"""What the real TensorBoard serves, with its default loader."""

import io
import multiprocessing
import os
import re
import shutil
import signal
import subprocess
import sys
from operator import attrgetter

import matplotlib
import pandas as pd
import pytest
import requests
from PIL import Image

import ppcnet
from ppcnet.analysis.figures.canvas import Figure
from ppcnet.analysis.figures.rendering import Renderer
from ppcnet.errors import Interrupted
from ppcnet.runtime.cores import threads
from ppcnet.trainers.monitor import pictured_steps
from tests.conftest import at_step, wait_for

LOSS = "1 distance/information loss %"
STEPS = 400


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Killed after its checkpoint at step 200, and resumed, so that some steps are taken twice."""
    folder = tmp_path_factory.mktemp("runs") / "search"
    changes = {"train.steps": STEPS, "train.checkpoint_every": 200, "evaluate.trials": 20_000}

    def stop(_):
        shutil.copy(folder / "checkpoints/last.ckpt", folder.parent / "kept")
        signal.raise_signal(signal.SIGTERM)

    with pytest.MonkeyPatch.context() as patch:
        at_step(patch, 320, stop)
        with pytest.raises(Interrupted):
            ppcnet.train("search", changes, out=folder, progress=False)
    (folder.parent / "kept").replace(folder / "checkpoints/last.ckpt")
    return ppcnet.train("search", changes, out=folder, resume=True, progress=False)


@pytest.fixture(scope="module")
def served(run):
    line = [sys.executable, "-m", "tensorboard.main", "--host=127.0.0.1", "--port=0"]
    options = {"stderr": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([*line, f"--logdir={run.folder.parent}"], **options) as server,
        requests.Session() as session,
    ):
        try:
            address = next(
                m[0] for text in server.stderr if (m := re.search(r"http://127\S+/", text))
            )
            session.trust_env = False

            def get(path, **query):
                response = session.get(f"{address}data/plugin/{path}", params=query, timeout=30)
                response.raise_for_status()
                return (
                    response.json()
                    if "json" in response.headers["Content-Type"]
                    else response.content
                )

            wait_for(lambda: "weights/drive" in get("images/tags").get("search", {}))
            wait_for(lambda: len(get("scalars/tags")) == 4)
            yield get
        finally:
            server.terminate()


def curve(served, name, tag=LOSS):
    return pd.DataFrame(served("scalars/scalars", run=name, tag=tag)).set_index(1)[2]


def test_each_image_is_one_captioned_panel(served):
    tags = served("images/tags")["search"]
    assert {"posterior/error", "units/tuning", "weights/kernel", "trial"} <= set(tags)
    for tag, about in tags.items():
        assert len(about["description"]) > 30, tag
        query = served("images/images", run="search", tag=tag)[-1]["query"]
        image = Image.open(io.BytesIO(served(f"images/individualImage?{query}")))
        assert 300 < image.width < 800, tag


def test_the_frames_begin_before_learning_does(served):
    frames = served("images/images", run="search", tag="posterior/against_optimal")
    assert [frame["step"] for frame in frames] == [0, 10, 30, 100, 300, STEPS]
    assert all(len(pictured_steps(steps)) < 10 for steps in (1, 6000, 10**8))


def test_the_first_chart_has_the_network_beside_its_observers(served, run):
    assert min(served("scalars/tags")["search"]) == LOSS
    network = curve(served, "search")
    assert (network.index.diff()[1:] > 0).all()
    assert network[0] == pytest.approx(100)
    assert network[STEPS] == pytest.approx(100 * run.metrics["information_loss"])
    assert curve(served, "search/observers/optimal").abs().max() < 1e-9
    assert curve(served, "search/observers/max_d")[STEPS] == pytest.approx(3.65, abs=0.3)
    (category,) = served("custom_scalars/layout")["category"]
    assert re.search(category["chart"][0]["multiline"]["tag"][0], LOSS)


def test_default_smoothing_does_not_leave_a_line_far_behind(served):
    network = curve(served, "search")
    smoothed = network.ewm(alpha=0.4).mean()
    assert (smoothed / network)[network.index > 100].median() < 1.2
    assert smoothed[STEPS] < 1.5 * network[STEPS]


def test_the_final_score_is_the_first_column_of_hparams(served, run):
    first, *_ = served("hparams/experiment", request="{}")["hparamInfos"]
    assert first["name"] == "final information loss %"
    final = curve(served, "search", "test/information_loss")[STEPS]
    assert final == pytest.approx(run.metrics["information_loss"])


def test_the_projector_has_only_the_trained_network(served):
    (embedding,) = served("projector/info", run="search")["embeddings"]
    assert embedding["tensorName"] == f"rates:{STEPS:05}"
    labels = served("projector/metadata", run="search", name=embedding["tensorName"]).decode()
    assert {row.split("\t")[1] for row in labels.splitlines()} >= {"gain", "0.5", "3"}


def test_the_layers_have_histograms_and_a_graph(served):
    assert "rates/items_1" in served("histograms/tags")["search"]
    assert served("graphs/info")["search"]["run_graph"]


def test_a_second_process_renders_the_same_figures(train, tmp_path):
    def pictures(out, cores):
        with threads(cores), matplotlib.rc_context({"savefig.facecolor": "red", "font.size": 11}):
            folder = train("evaluate.figures=true", out=out).folder / "figures"
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.png")}

    apart = pictures("apart", 2)
    assert apart == pictures("here", 1)
    assert sum(path.parent.name == "training" for path in apart) == 3
    # This process makes empty PDFs in tests, so any other came from the second one.
    assert any(path.read_bytes().startswith(b"%PDF") for path in tmp_path.glob("apart/*/*.pdf"))


def test_figures_outlive_the_second_process_which_outlives_nothing():
    def begin(renderer):
        return [renderer.begin(attrgetter("dpi"), Figure(dpi=10 + i)) for i in range(8)]

    others = set(multiprocessing.active_children())
    with Renderer(has_a_core=True) as renderer:
        begun = begin(renderer)
        (second,) = set(multiprocessing.active_children()) - others
        os.kill(second.pid, signal.SIGKILL)
        assert [each.result() for each in begun] == list(range(10, 18))
        assert begin(renderer)[0].result() == 10
    with Renderer(has_a_core=True) as renderer:  # left early, as on an error
        assert begin(renderer)[-1].result() == 17
    assert set(multiprocessing.active_children()) == others


def test_a_daemon_renders_for_itself(monkeypatch):
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
    with Renderer(has_a_core=True) as renderer:
        assert renderer.begin(attrgetter("dpi"), Figure(dpi=10)).result() == 10
