import pytest

import ppcnet
from ppcnet import InputError
from ppcnet.tasks import Search


@pytest.mark.parametrize("name", ppcnet.catalog()["configs"])
def test_printed_config_reads_back_the_same(name, tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(ppcnet.config(name, ["train.learning_rate=1e-5"]), encoding="utf-8-sig")
    assert ppcnet.read_config(path) == ppcnet.read_config(name, {"train.learning_rate": 1e-5})


def test_search_is_the_published_benchmark():
    task = ppcnet.read_config("search").task
    assert (task.set_sizes, task.prior, task.gains) == ((4,), 0.5, (0.5, 3))
    assert (task.population.neurons, task.population.concentration) == (20, 2)
    assert (task.target.value, task.distractor.kind) == (0, "uniform")
    assert task.observer_names == ("optimal", "max_d", "max_x")


def test_a_new_kind_drops_the_old_keys_and_keeps_the_new():
    overrides = ["task.distractor.kappa=8", "task.distractor.kind=von-mises", "task.target.value=5"]
    assert ppcnet.read_config("search", overrides).task.distractor.kappa == 8
    change = ppcnet.read_config("multiple-targets", ["task.kind=change"]).task
    assert (change.kind, change.targets) == ("change", 3)


def test_a_subclass_is_not_mistaken_for_its_parent():
    class Mine(Search):
        pass

    with pytest.raises(InputError, match="Mine needs a kind of its own"):
        ppcnet.read_config(Mine())


def test_a_partial_section_keeps_the_defaults_of_its_task():
    population = ppcnet.read_config(
        "self-consistent", ["task.population.neurons=61"]
    ).task.population
    assert (population.neurons, population.width) == (61, 30)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.stpes=5", 'train: unknown key "stpes"; did you mean "steps"'),
        ("trian.steps=5", 'did you mean "train"'),
        ("steps=5", 'did you mean "train.steps"'),
        ("gains=1", 'did you mean "task.gains"'),
        ("task.neurons=30", 'did you mean "population.neurons"'),
        ("task.population.nuerons=30", 'task.population: unknown key "nuerons"'),
        (
            "task.gains=[-1, 3]",
            "task.gains: got -1, but it should be greater than or equal to 0.000001",
        ),
        ("task.gains=.nan", "task.gains"),
        ("task.set_sizes=[]", "task.set_sizes"),
        ("network.kind=cnn", "network.kind: got 'cnn'"),
        ("task.kind=serch", 'did you mean "search"'),
        ("task.distractor.kind=gausian", 'did you mean "gaussian"'),
        ("task.distractor.kind=gaussian", "not defined on the circle"),
        ("task.observers=max_z", 'unknown observer "max_z"'),
        ("task.targets=5", "5 targets do not fit in 4 items"),
        ("task.question=categorize", "targets on both sides"),
        ("task.location_prior=1,2", "too few for 4 items"),
        ("train=5", "train is a section"),
        ("seed.x=1", "seed"),
        ("seed", "write key=value"),
        ("seed=[1", "not valid YAML"),
    ],
)
def test_bad_overrides_name_their_cause(override, message):
    with pytest.raises(InputError, match=message):
        ppcnet.read_config("search", [override])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is not a config"),
        (b"seed: 1\nseed: 2", "line 2: .*seed is given twice"),
        (b"seed: 1", "task is missing"),
        (b"task: search", "needs a kind"),
        (b"task:\n\tkind: search", "line 2: not valid YAML"),
        (b"task: !!python/object/apply:print [1]", "not valid YAML"),
        (b"\x80\x81", "not a YAML text file"),
    ],
)
def test_bad_files_name_their_cause(content, message, tmp_path):
    (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        ppcnet.read_config(tmp_path / "bad.yaml")


def test_realistic_neurons_get_wider_layers_unless_a_width_is_given():
    changes = [
        [],
        ["task.population.baseline=0.1"],
        ["task.population.baseline=0.1", "network.units=24"],
    ]
    assert [ppcnet.read_config("search", c).network.units for c in changes] == [24, 32, 24]
    assert ppcnet.read_config("oddity", changes[1]).network.units == 32  # which sets other keys
