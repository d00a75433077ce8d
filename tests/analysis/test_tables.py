"""Files as people save them."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppcnet
from ppcnet import InputError
from ppcnet.analysis.data import sources
from ppcnet.analysis.data.reading import read_file
from ppcnet.analysis.data.subjects import gather
from ppcnet.analysis.models import table_of
from ppcnet.errors import PpcnetError

ROWS = [
    f"NA,{theta},0.5,{'cw' if theta > 0 else 'ccw'},{theta * 1.25}" for theta in range(-11, 12, 2)
]
CLEAN = "\n".join(["subject,stimulus,noise,choice,estimate", *ROWS, ""])
AUTHORS = "% a note\r\r\n\r\r\nExperiment: 3,    Subject: 6 \r\r\n -21 0 170.0 0 10.5 12 -1\r\r\n"


def trials_of(path, *overrides):
    experiment = ppcnet.read_config("self-consistent", overrides)
    (subject,) = gather(table_of(experiment), [path])
    return subject.trials


@pytest.fixture
def read(tmp_path):
    def from_text(text, *overrides):
        (tmp_path / "trials.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return trials_of(tmp_path / "trials.csv", *overrides)

    return from_text


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("5\n", "5°\n").encode("cp1252"),
        CLEAN.replace("5\n", "5°\n"),
        CLEAN.replace(",", "   "),
        CLEAN.upper().replace(",", " , "),
        CLEAN.replace("\n", "\n,,,,\n\n"),
        "Pilot study, March; subject A\n\n" + CLEAN,
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("ccw", "-1.0").replace("cw", "+1"),
        CLEAN.replace("-", "−"),
        CLEAN.replace("ccw", "-1").replace("-", "−"),
        CLEAN.replace(ROWS[3], CLEAN.splitlines()[0] + "\n" + ROWS[3]),
        "\n".join(
            ",".join(f'"{c.replace(".", ",")}"' for c in row.split(",")) for row in CLEAN.split()
        ),
    ],
)
def test_same_trials_as_the_clean_file(read, saved):
    clean = read(CLEAN)
    assert clean["estimate"][0] == -13.75
    assert clean["subject"][0] == "NA"
    pd.testing.assert_frame_equal(read(saved), clean)


def test_workbook_data_frame_and_renamed_columns(read, tmp_path):
    clean, frame = read(CLEAN), pd.read_csv(tmp_path / "trials.csv", keep_default_na=False)
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame(["about this study"]).to_excel(book, sheet_name="notes")
        frame.to_excel(book, sheet_name="trials", startrow=3, startcol=1, index=False)
    pd.testing.assert_frame_equal(trials_of(tmp_path / "book.xlsx"), clean)
    pd.testing.assert_frame_equal(trials_of(frame.set_axis([0] * len(frame))), clean)
    pd.testing.assert_frame_equal(
        read(CLEAN.replace("stimulus", "Tilt (deg)"), "fit.columns.stimulus=tilt (deg)"), clean
    )


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (
            CLEAN.replace("cw,1.25", "maybe,1.25"),
            'trials.csv, line 8: choice is "maybe"; expected cw, ccw, 1 or -1',
        ),
        ("title\n\n" + CLEAN.replace("13.75", "x", 1), 'line 4: estimate is "-x"'),
        (CLEAN.replace("-13.75", "inf"), "line 2: estimate"),
        (CLEAN.replace("NA,-9", "NA,"), "line 3: stimulus is empty"),
        (CLEAN.replace("choice", "key"), 'no column "choice" among subject, stimulus, noise, key'),
        (CLEAN.replace("noise", "Stimulus"), 'two columns are named "stimulus"'),
        (CLEAN.replace(".", ","), "line 2: the header has 5 cells and this row 7"),
        (CLEAN + "exported on Monday", "line 14"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("-13,75", "1.375"), "one decimal mark"),
        (
            CLEAN.replace("\n", ",1\n").replace(",1\n", ",catgory_given\n", 1),
            "category_given=catgory_given",
        ),
        (bytes(range(256)), "no header row|cannot be read"),
        ("\n".join(ROWS), "no header row"),
        ("", "no header row"),
        (CLEAN.splitlines()[0], "no trials"),
    ],
)
def test_faults_are_named(read, saved, message):
    with pytest.raises(InputError, match=message):
        read(saved)


@pytest.mark.parametrize("column", ["stimulus", "estimate"])
def test_one_column_in_radians(column):
    table = ppcnet.simulate("self-consistent", ["task.sigma_motor=3"], trials=200)
    with pytest.raises(InputError, match="are they radians"):
        trials_of(table.assign(**{column: table[column] / 57.3}))
    near_threshold = ["task.sigma_motor=3", "task.stimuli=-1.5,-1,1,1.5", "task.sigma_sensory=1"]
    assert len(trials_of(ppcnet.simulate("self-consistent", near_threshold, trials=200))) == 200


@pytest.mark.parametrize("name", ["contrast", "reliabilty", "level"])
def test_reliability_under_another_name_is_asked_about(name):
    def parsed(table, *overrides):
        family = table_of(ppcnet.read_config("search", overrides))
        return gather(family, [table])[0].trials

    clean = ppcnet.simulate("search", trials=100)
    theirs = clean.rename(columns=lambda column: column.replace("reliability", name))
    with pytest.raises(
        InputError, match=f"fit.columns.reliability={name}; if not, fit.ignore={name}"
    ):
        parsed(theirs)
    pd.testing.assert_frame_equal(parsed(theirs, f"fit.columns.reliability={name}"), parsed(clean))
    assert parsed(theirs, f"fit.ignore={name}")["reliability_1"].nunique() == 1
    with pytest.raises(InputError, match=r'fit\.columns\.reliability: .*no column "gain"'):
        parsed(theirs, "fit.columns.reliability=gain")


def authors_text(folder, text):
    (folder / "file").write_bytes(text.encode())
    return read_file(folder / "file", ["subject"])[0]


def test_the_authors_format(tmp_path):
    row = authors_text(tmp_path, AUTHORS).text.loc[4]
    assert (row["subject"], row["choice"], row["category_given"]) == ("6", "-1", "1")
    assert (row["estimate"], row["cue_missed"]) == ("-20.5", "1")


@pytest.mark.parametrize(
    ("old", "new"), [("Experiment", "EXPERIMENT"), (": 3", ": 03"), (" 0 10.5", " 0.0 10.5")]
)
def test_other_spellings_of_the_authors_format(tmp_path, old, new):
    respelt = authors_text(tmp_path, AUTHORS.replace(old, new)).text
    pd.testing.assert_frame_equal(respelt, authors_text(tmp_path, AUTHORS).text)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("10.5", "999", 'line 4: estimate is "999"'),
        ("170.0", "1e308", 'line 4: boundary is "1e308"'),
        ("10.5", "5Sub,j.6", "line 4: estimate"),
        (" 12 -1", " 12", "line 4: 6 values; expected 7"),
    ],
)
def test_faults_in_the_authors_format(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        authors_text(tmp_path, AUTHORS.replace(old, new))


@given(
    place=st.integers(0, len(AUTHORS)),
    cut=st.integers(0, 6),
    junk=st.text("0 -.%e\n\r:,x\0", max_size=5),
)
def test_a_damaged_authors_file_is_read_or_refused(tmp_path_factory, place, cut, junk):
    folder = tmp_path_factory.getbasetemp()
    try:
        outcome = authors_text(folder, AUTHORS[:place] + junk + AUTHORS[place + cut :]).source
    except InputError as error:
        outcome = str(error)
    assert outcome.startswith(str(folder / "file"))


def test_download_is_checked_and_made_once(tmp_path, monkeypatch):
    (tmp_path / "Data.txt").write_bytes(AUTHORS.encode())
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PPCNET_DATA", "~/cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(sources, "URLS", {"luu2018": f"http://127.0.0.1:{server.server_port}/"})
    checksum = f"sha256:{hashlib.sha256(AUTHORS.encode()).hexdigest()}"
    try:
        monkeypatch.setattr(sources, "CHECKSUMS", {"luu2018/Data.txt": "sha256:00"})
        with pytest.raises(PpcnetError, match="checksum is wrong"):
            sources.fetch("luu2018")
        assert not list(tmp_path.glob("cache/luu2018/*"))
        monkeypatch.setattr(sources, "CHECKSUMS", {"luu2018/Data.txt": checksum})
        (path,) = sources.fetch("luu2018")
    finally:
        server.shutdown()
        server.server_close()
    assert sources.fetch("luu2018") == [path] == [tmp_path / "cache/luu2018/Data.txt"]
    assert path.stat().st_mode == (tmp_path / "Data.txt").stat().st_mode
    path.write_text("edited")
    with pytest.raises(InputError, match="not the published file"):
        sources.fetch("luu2018")
    path.unlink()
    with pytest.raises(PpcnetError, match="could not download"):
        sources.fetch("luu2018")
