import pickle

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import noise, rows_of
from s2ut.audio import files as audio
from s2ut.audio import pauses
from s2ut.batching import by_length, map_threads
from s2ut.errors import UserError
from s2ut.formats.arrays import ArrayStore, fill_store
from s2ut.formats.tables import read_table, write_table
from s2ut.inference.outputs import file_names
from s2ut.units.runs import collapse, expand

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)
CLEAN = [{"id": "007", "text": '"Stop," he said; then'}, {"id": "NA", "text": "लड़का"}]
QUOTED = '"""Stop,"" he said; then"'


@pytest.mark.parametrize(
    "text",
    [
        'id\ttext\n007\t"Stop," he said; then\nNA\tलड़का\n',
        '\ufeffID\tText\r\n\r\n007\t"Stop," he said; then\r\n\t\r\nNA \t लड़का',
        f"My corpus\n\nid\ttext\t\n007\t{QUOTED}\t\nNA\tलड़का\t\n",
        f"id,text\n007,{QUOTED}\nNA,लड़का\n,\n",
        f'"id";"text"\r007; {QUOTED}\rNA;लड़का\r',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "t.tsv").write_bytes(text.encode())
    table = read_table(tmp_path / "t.tsv", ("id", "text"))
    assert [record.cells for record in table.records] == CLEAN and not table.problems


def test_a_spreadsheet_s_cell_may_hold_line_breaks_but_an_open_quote_takes_no_row(tmp_path):
    (tmp_path / "t.tsv").write_text('id\ttext\tx\n1\t"a\n\nb"\t"c\nd"\n2\t"open\n3\tshut"\n')
    records = read_table(tmp_path / "t.tsv", ("id", "text")).records
    rows = [["1", "a\n\nb", "c\nd"], ["2", '"open', ""], ["3", 'shut"', ""]]
    assert [list(record.cells.values()) for record in records] == rows
    assert records[2].where.endswith(":7")


def test_bad_lines_are_named_and_the_others_kept(tmp_path):
    (tmp_path / "t.csv").write_text('id,text\n1,a, b\n2,fine\n3,"open\n')
    table = read_table(tmp_path / "t.csv", ("id", "text"))
    assert [record.cells["id"] for record in table.records] == ["2"]
    assert "t.csv:2: 3 cells" in table.problems[0] and "t.csv:4: its quot" in table.problems[1]


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "t.tsv").write_bytes("id\ttext\n1\tcafé\n".encode("latin-1"))
    with pytest.raises(UserError, match=r"t\.tsv:2: not UTF-8"):
        read_table(tmp_path / "t.tsv", ("id", "text"))


@seeded
@given(st.lists(st.text("ab \"',;|क", min_size=1).map(str.strip).filter(bool), max_size=5))
def test_written_tables_read_back(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "round.tsv"
    write_table(path, ("id", "text"), [(text, text) for text in texts])
    wanted = [{"id": text, "text": text} for text in texts]
    assert [r.cells for r in read_table(path, ("id", "text")).records] == wanted == rows_of(path)


@pytest.mark.parametrize(("data_cut", "index_cut"), [(0, 0), (5, 0), (0, 3), (30, 1)])
def test_a_store_goes_on_after_an_interrupted_write(tmp_path, data_cut, index_cut):
    arrays = {str(n): np.arange(2 * n, dtype=np.int32).reshape(n, 2) for n in range(1, 6)}
    asked = []

    def compute(keys):
        asked.append(keys)
        return map(arrays.get, keys)

    fill_store(tmp_path, list(arrays)[:3], compute, "")
    for name, cut in (("0.bin", data_cut), ("0.jsonl", index_cut)):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[: -cut or None])
    fill_store(tmp_path, list(arrays), compute, "")
    store = pickle.loads(pickle.dumps(ArrayStore(tmp_path)))
    assert all(np.array_equal(store[key], array) for key, array in arrays.items())
    assert "1" not in asked[1]


@pytest.mark.parametrize(
    ("name", "rate", "channels"),
    [
        ("a.wav", 8000, 1),
        ("a.WAV", 96000, 6),
        ("a.flac", 44100, 2),
        ("a.mp3", 48000, 2),
        ("a.ogg", 22050, 1),
    ],
)
def test_any_rate_channels_and_format_become_16_khz_mono(tmp_path, name, rate, channels):
    tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)
    soundfile.write(tmp_path / name, np.tile(tone[:, None], channels), rate)
    samples = audio.read(tmp_path / name)
    assert samples.shape == (16000,) and samples.dtype == np.float32
    assert np.abs(np.fft.rfft(samples)).argmax() == 440
    assert samples.std() == pytest.approx(0.5 / 2**0.5, rel=0.05)


@seeded
@given(st.lists(st.integers(0, 3), min_size=1))
def test_collapsing_loses_nothing_and_leaves_no_repeat(frames):
    runs = collapse(np.array(frames))
    assert expand(runs).tolist() == frames and np.diff(runs[:, 0]).all()


@seeded
@given(st.lists(st.integers(1, 50)), st.integers(1, 100))
def test_batches_hold_every_item_once_within_the_budget(lengths, budget):
    batches = list(by_length(lengths, budget))
    assert sorted(i for batch in batches for i in batch) == list(range(len(lengths)))
    assert all(len(b) == 1 or len(b) * max(lengths[i] for i in b) <= budget for b in batches)


def test_threads_keep_the_order():
    assert list(map_threads(str, range(100))) == list(map(str, range(100)))


@seeded
@given(st.floats(0.01, 20), st.floats(1, 5))
def test_pieces_join_up_to_the_recording(seconds, limit):
    pieces = pauses.split(noise(seconds), limit)
    assert np.array_equal(np.concatenate(pieces), noise(seconds))
    assert all(0 < len(piece) <= limit * 16000 for piece in pieces)


def test_a_recording_is_cut_in_its_pause():
    first, _ = pauses.split(np.concatenate([noise(2), np.zeros(8000, np.float32), noise(2)]), 4)
    assert 32000 < len(first) < 40000


@seeded
@given(st.lists(st.text("aA-2./\\क", min_size=1, max_size=4)))
def test_output_names_stay_apart_and_inside_the_folder(ids):
    names = file_names(ids)
    assert len({name.lower() for name in names}) == len(ids)
    assert not any("/" in name or name.startswith(".") for name in names)
