"""Tables of displays: every format gives the same trials, and nothing is lost or doubled."""

import gzip

import openpyxl
import pandas as pd
import pytest
import xlwt

import ppcnet
from ppcnet import InputError
from ppcnet.analysis.data.subjects import gather
from ppcnet.analysis.models import table_of
from tests.subjects import estimator

STIMULI = [f"stimulus_{i}" for i in range(1, 5)]


def simulated(config="search", *overrides, trials=120):
    table = ppcnet.simulate(config, ["task.noise.sigmas=6", *overrides], trials=trials).round(1)
    return table.filter(regex="set_size|stimulus|response").assign(subject="S1")


CLEAN = simulated("search", "task.set_sizes=2,4")


def subjects(data, *overrides, config="search"):
    family = table_of(ppcnet.read_config(config, overrides))
    return gather(family, data if isinstance(data, list) else [data])


def assert_clean(data, *overrides):
    (found,), (clean,) = subjects(data, *overrides), subjects(CLEAN)
    pd.testing.assert_frame_equal(found.used.reset_index(drop=True), clean.used, check_dtype=False)
    return found


def lists(table):
    return [row.dropna().tolist() for _, row in table[STIMULI].iterrows()]


def to_xls(table, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("trials")
    for i, row in enumerate([table.columns, *table.astype(object).fillna("").to_numpy()]):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    book.save(path)


SAVED = {
    "t.xlsx": lambda t, path: t.to_excel(path, index=False),
    "t.ods": lambda t, path: t.to_excel(path, index=False),
    "t.xls": to_xls,
    "t.parquet": lambda t, path: t.to_parquet(path),
    "indexed.parquet": lambda t, path: t.set_index("subject").to_parquet(path),
    "lists.parquet": lambda t, path: (
        t.drop(columns=STIMULI).assign(stimulus=lists(t)).to_parquet(path)
    ),
    "t.csv.gz": lambda t, path: t.to_csv(path),
    "t.csv.xz": lambda t, path: t.to_csv(path),
    "unicode.txt": lambda t, path: t.to_csv(path, sep="\t", encoding="utf-16", index=False),
    "r.txt": lambda t, path: t.to_csv(path, sep=" ", na_rep="NA", index_label=False),
    "r.csv": lambda t, path: t.to_csv(path, index_label=False, quoting=2),
    "from_0.csv": lambda t, path: (
        t.rename(columns={name: f"stimulus_{i}" for i, name in enumerate(STIMULI)})
        .drop(columns="set_size")
        .to_csv(path)
    ),
    "S1.csv": lambda t, path: t.drop(columns=["subject", "set_size"]).to_csv(path),
    "S1.csv.gz": lambda t, path: t.drop(columns="subject").assign(block=t.index // 40).to_csv(path),
    "one_participant.csv": lambda t, path: t.rename(columns={"subject": "Participant"}).to_csv(
        path
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_format_gives_the_same_trials(name, tmp_path):
    SAVED[name](CLEAN, tmp_path / name)
    assert_clean(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "encoding"), [("Zoë", "cp1252"), ("Zoë", "utf-8"), ("李", "utf-8"), ("Юля", "utf-16")]
)
def test_names_keep_their_letters(name, encoding, tmp_path):
    CLEAN.assign(subject=name).to_csv(tmp_path / "t.csv", encoding=encoding)
    assert subjects(tmp_path / "t.csv")[0].name == name


def test_an_accent_is_one_letter_however_it_is_stored():
    (only,) = subjects(CLEAN.assign(subject=["Zo\u00eb", "Zoe\u0308"] * (len(CLEAN) // 2)))
    assert len(only.trials) == len(CLEAN)


def test_a_file_from_psychopy(tmp_path):
    keys = CLEAN["response"].map({0: "n", 1: "y"})
    trials = pd.DataFrame({"oris": lists(CLEAN), "key.keys": keys})
    others = pd.DataFrame([{"oris": [3.0, 4.0], "key.keys": "None"}, {"bye.keys": "space"}])
    pd.concat([trials, others]).assign(who="S1", **{"": ""}).to_csv(tmp_path / "t.csv", index=False)
    names = "fit.columns={stimulus: oris, response: key.keys, subject: who}"
    found = assert_clean(tmp_path / "t.csv", names)
    assert len(found.trials) == len(CLEAN) + 1
    assert "1 of the rows hold no stimulus" in found.notes[0]


def test_codes_of_ones_own():
    table = CLEAN.assign(response=CLEAN["response"].map({0: "2", 1: "1"}))
    missed = pd.concat([table, table.head(3).assign(response="0")])
    assert len(assert_clean(missed, "fit.responses={1: yes, 2: no, 0: null}").trials) == len(missed)
    with pytest.raises(InputError, match=r'response is "0"; expected a code in fit\.responses'):
        subjects(missed, "fit.responses.1=1", "fit.responses.2=0")
    assert_clean(
        table.assign(response="['" + table["response"] + "']"), "fit.responses={1: 1, 2: 0}"
    )
    with pytest.raises(InputError, match="names a code twice"):
        subjects(table, "fit.responses={f: 0, F: 1}")
    with pytest.raises(InputError, match=r"name your own codes as in fit\.responses"):
        subjects(table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="subject").assign(who=t.index // 60), 'is "who" the subject'),
        (lambda t: t.drop(columns="subject").assign(subj_id=t.index), 'is "subj_id" the subject'),
        (lambda t: t.fillna(0).rename(columns={"set_size": "n"}), 'is "n" the set_size'),
        (lambda t: t.drop(columns="set_size").assign(stimulus_1=None), "with no gap"),
    ],
)
def test_a_missing_column_that_could_mean_two_things_is_asked_about(change, message):
    with pytest.raises(InputError, match=message):
        subjects(change(CLEAN))


def test_a_missing_noise_column():
    table = ppcnet.simulate("self-consistent", ["task.sigma_motor=3"], trials=100)
    options = {"models": "no-memory", "progress": False}
    with pytest.raises(InputError, match='is "contrast" the noise'):
        ppcnet.fit("self-consistent", table.rename(columns={"noise": "contrast"}), **options)
    fits = ppcnet.fit("self-consistent", table.drop(columns="noise"), ["fit.starts=1"], **options)
    assert fits.table.filter(like="sensory").columns.tolist() == ["sigma_sensory"]
    assert "curves_1_1" in fits.figures


def test_files_of_one_name_are_not_taken_for_one_person(tmp_path):
    for seed, folder in enumerate([tmp_path / "a", tmp_path / "b"]):
        folder.mkdir()
        simulated("search", f"seed={seed}").drop(columns="subject").to_csv(folder / "data.csv")
    with pytest.raises(InputError, match='both be subject "data"'):
        subjects([tmp_path / "a/data.csv", tmp_path / "b/data.csv"])


@pytest.mark.parametrize(
    ("pattern", "first", "stem"),
    [
        ("stim{}_contrast", 1, "stim_contrast"),
        ("c{}", 0, "c"),
        ("ecc[{}]", 1, "ecc"),
        ("{}_size", 1, "size"),
    ],
)
def test_a_family_of_unused_columns_stops_the_fit(pattern, first, stem):
    table = CLEAN.assign(**{pattern.format(first + i): (CLEAN.index + i) % 2 for i in range(4)})
    with pytest.raises(
        InputError, match=f"fit.columns.reliability={stem}; if not, fit.ignore={stem}"
    ):
        subjects(table)
    assert_clean(table, f"fit.ignore={stem}")
    (named,) = subjects(table, f"fit.columns.reliability={stem}")
    assert named.trials["reliability_2"].tolist()[:2] == ["1", "0"]
    with pytest.raises(InputError, match=f"fit.ignore={stem}"):  # one of them is not enough
        subjects(table, f"fit.columns.reliability={pattern.format(first)}")


def test_an_unused_list_stops_the_fit_and_two_times_do_not():
    with pytest.raises(InputError, match=r"fit\.ignore=sizes"):
        subjects(CLEAN.assign(sizes=lists(CLEAN)))
    assert_clean(CLEAN.assign(rt_1=0.5, rt_2=0.6))


def test_no_sheet_is_skipped_in_silence(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        CLEAN.to_excel(book, sheet_name="A")
        simulated().drop(columns=["subject", "set_size"]).to_excel(book, sheet_name="B")
    with pytest.raises(InputError, match=r"fit\.sheets=A,B"):
        subjects(tmp_path / "t.xlsx")
    assert_clean(tmp_path / "t.xlsx", "fit.sheets=A")
    with pytest.raises(InputError, match=r"sheet B has no subject.*subject=sheet"):
        subjects(tmp_path / "t.xlsx", "fit.sheets=A,B")
    for whose, names in (("sheet", ["A", "B"]), ("file", ["t"])):
        found = subjects(tmp_path / "t.xlsx", "fit.sheets=A,B", f"fit.columns.subject={whose}")
        assert [subject.name for subject in found] == names
    with pytest.raises(InputError, match='unknown sheet "C"'):
        subjects(tmp_path / "t.xlsx", "fit.sheets=C")


def test_files_that_cannot_be_read(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    (tmp_path / "packed.csv.gz").write_bytes(gzip.compress(bytes(10**6)))
    for name in ("t.mat", "t.csv.gz", "t.csv.bz2", "t.parquet", "t.ods"):
        (tmp_path / name).write_text("not what its name says")
    monkeypatch.setattr("ppcnet.runtime.limits.TABLE_BYTES", 10**5)
    for name, message in {
        "far.xlsx": "too many cells",
        "packed.csv.gz": "too many bytes",
        "t.mat": "writetable",
        "t.csv.gz": "cannot be unpacked",
        "t.csv.bz2": "cannot be unpacked",
        "t.parquet": "as Parquet",
        "t.ods": "as a workbook",
    }.items():
        with pytest.raises(InputError, match=message):
            subjects(tmp_path / name)


@pytest.mark.parametrize("config", ["search", "search-fixed"])
def test_the_same_trials_twice(config):
    table = simulated(config, trials=300)
    unnamed = table.drop(columns="subject")
    copies = [
        [table, table.iloc[:, ::-1].assign(note="again", response=table["response"] == 1)],
        [table.head(200), table.tail(200)],
        [table, table.assign(subject="S2")],
        [unnamed, unnamed.head(150)],
    ]
    numbered = table if config == "search" else table.assign(trial=table.index)
    copies.append([numbered, numbered.sample(frac=0.9, random_state=0)])
    for data in copies:
        with pytest.raises(InputError, match="given twice"):
            subjects(data, config=config)
    second_pass = table.assign(
        response=table["response"].mask(table.index % 25 == 0, 1 - table["response"])
    )
    for data in ([table.head(150), table.tail(150)], [table, second_pass]):
        assert len(subjects(data, config=config)[0].trials) == sum(map(len, data))


def test_a_cleaned_copy_of_estimates_is_refused_and_another_sitting_is_not():
    first, second = (estimator(seed=seed).round().assign(subject="A") for seed in (0, 1))
    assert len(subjects([first, second], config="self-consistent")[0].trials) == 1800
    with pytest.raises(InputError, match="given twice"):
        subjects([first, first.sample(frac=0.9, random_state=0)], config="self-consistent")


def test_levels_in_only_some_tables_are_refused():
    with pytest.raises(InputError, match="some tables have a reliability column"):
        subjects([CLEAN, simulated("search", "seed=1").assign(reliability="low")])


def test_names_of_subjects_are_text(tmp_path):
    names = ["1.1", "1.10", "010", "8", "Sam"]
    table = pd.concat(CLEAN.assign(subject=name) for name in names)
    (tmp_path / "c.yaml").write_text("task: {kind: search}\nfit: {exclude: [1.10, 010]}")
    for config, overrides, dropped in [
        ("search", ["fit.exclude=1.1"], {"1.1"}),
        ("search", ["fit.exclude=[1.10, sam]"], {"1.10", "Sam"}),
        ("search", ["fit.where.subject=1.10"], set(names) - {"1.10"}),
        (tmp_path / "c.yaml", [], {"1.10", "010"}),
    ]:
        assert set(names) - {s.name for s in subjects(table, *overrides, config=config)} == dropped
    assert ppcnet.read_config("search", ["fixed.lapse={1.10: 0}"]).fixed == {"lapse.1.10": 0}
    with pytest.raises(InputError, match=r'both "1\.1" and "1\.10"'):
        subjects(table.assign(day=table["subject"]), "fit.where.day=1.1")
