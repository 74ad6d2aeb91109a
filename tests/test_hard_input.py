"""Files and audio as people have them, files past the limits, and files damaged at random."""

import gzip
import os
import resource
import unicodedata
from collections import Counter
from itertools import islice

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import s2ut
from helpers import command, noise, rows_of
from s2ut.audio import files as audio
from s2ut.audio.pauses import is_silent, trim
from s2ut.batching import chunks
from s2ut.corpora.lists import locate
from s2ut.errors import UserError
from s2ut.formats import timed
from s2ut.formats.files import LONGEST_LINE, read_lines
from s2ut.inference.inputs import gather
from s2ut.inference.outputs import check_outputs
from s2ut.inference.translation import LOOP, Translation, join
from s2ut.text.loops import loops
from s2ut.text.sentences import split_text
from tools import fuzz

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)


@pytest.mark.parametrize("parser", fuzz.PARSERS)
def test_a_damaged_file_is_read_or_refused(parser, tmp_path):
    outcomes = Counter(islice(fuzz.attempts(parser, tmp_path, seed=0), 500))
    assert "read" in outcomes and set(outcomes) <= {"read", "refused"}


@pytest.mark.parametrize(
    "name",
    [
        "my clips/सड़क.WAV",
        "my clips\\सड़क.wav",
        "my clips/सड़क",
        "D:\\work\\corpus\\my clips\\सड़क.wav",
        "\\\\server\\share\\my clips\\सड़क",
        "my clips/स\u095cक.WAV",
    ],
)
def test_a_recording_is_found_however_its_name_was_typed(tmp_path, name):
    (path := tmp_path / unicodedata.normalize("NFC", "my clips/सड़क.WAV")).parent.mkdir()
    path.touch()
    assert locate(name, tmp_path) == path


@seeded
@given(st.lists(st.text("a \tक\x85\u2028"), min_size=1), st.sampled_from(["\n", "\r\n", "\r"]))
def test_lines_come_back_under_any_ending(tmp_path_factory, lines, ending):
    path = tmp_path_factory.getbasetemp() / "lines.txt"
    path.write_bytes(("\ufeff" + "".join(line + ending for line in lines)).encode())
    assert read_lines(path) == lines


@seeded
@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 500), st.text("a'क<", min_size=1))))
def test_a_ctm_reads_back(tmp_path_factory, words):
    path = tmp_path_factory.getbasetemp() / "words.ctm"
    timed.write_ctm(path, [timed.Span("007", "1", a / 100, (a + b) / 100, w) for a, b, w in words])
    found = [
        (round(100 * s.start), round(100 * (s.end - s.start)), s.text) for s in timed.read_ctm(path)
    ]
    assert sorted(found) == sorted(words)


@seeded
@given(st.text("ab .,?।"), st.integers(1, 20))
def test_a_split_text_fits_and_loses_no_letter(text, most):
    pieces = split_text(text, lambda piece: len(piece) <= most)
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")
    assert all(0 < len(piece) <= most for piece in pieces)


@seeded
@given(st.lists(st.integers(1, 9)), st.integers(1, 20))
def test_chunks_keep_the_order_and_end_once_they_are_full(items, size):
    made = list(chunks(items, size, float))
    assert [item for chunk in made for item in chunk] == items
    assert all(sum(c[:-1]) < size for c in made) and all(sum(c) >= size for c in made[:-1])


@seeded
@given(st.lists(st.integers(0, 1), max_size=30))
def test_a_loop_is_found_wherever_it_is(items):
    spans = [(a, b) for a in range(len(items)) for b in range(a + 8, len(items) + 1)]
    wanted = any(
        items[a : b - p] == items[a + p : b] for a, b in spans for p in range(1, (b - a) // 4 + 1)
    )
    assert loops(items) == wanted


def test_a_decode_that_loops_is_marked():
    wave = np.ones(9, np.float32)
    for units, text in ([3, 4, 5] * 20, ""), ([1], "and the boy " * 4):
        assert join([Translation(wave, units, text, "")]).note == LOOP
    assert join([Translation(wave, list(range(99)), "no no no no", "")]).note == ""


@pytest.mark.parametrize("kind", ["wav", "flac", "mp3", "ogg", "nist"])
def test_a_recording_that_is_cut_off_is_refused(tmp_path, kind):
    soundfile.write(path := tmp_path / f"a.{kind}", noise(20), 16000)
    assert len(audio.read(path)) == 20 * 16000
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError, match=f"a.{kind}: .*(cut off|lost sync)"):
        audio.read(path)


def test_a_wav_that_was_written_to_a_pipe_is_whole(tmp_path):
    audio.write(path := tmp_path / "a.wav", noise(1))
    data = path.read_bytes()
    path.write_bytes(data[:4] + b"\xff" * 4 + data[8:40] + b"\xff" * 4 + data[44:])
    assert len(audio.read(path)) == 16000


def test_a_long_recording_is_resampled_in_blocks_to_the_same_samples(tmp_path):
    soundfile.write(tmp_path / "a.wav", noise(40), 44100, "FLOAT")
    np.testing.assert_allclose(
        audio.read(tmp_path / "a.wav"), soxr.resample(noise(40), 44100, 16000), atol=1e-6
    )


def test_a_quiet_room_is_silence_and_quiet_speech_is_not(corpus):
    hum = 0.01 * np.sin(np.arange(48000, dtype=np.float32) * 2 * np.pi * 50 / 16000)
    assert is_silent(noise(3) / 100) and is_silent(hum) and is_silent(np.pad(noise(1) / 100, 9000))
    click, hiss = np.arange(48000) == 40000, noise(3) / 300
    assert is_silent(hiss + click / 2) and is_silent(click / 100)
    assert is_silent(hiss * np.linspace(0, 12, 48000).clip(0, 1))
    for path in corpus.glob("*/*.wav"):
        speech = audio.read(path) / 300
        assert not is_silent(speech) and not is_silent(speech + noise(9)[: len(speech)] / 5000)


def test_no_real_word_is_taken_for_silence(data):
    for path in audio.find(data / "fsdd_en")[::7] + audio.find(data / "gcompris_voices")[::7]:
        speech = audio.read(path)
        assert not is_silent(speech * (0.002 / np.abs(speech).max())), path


def test_a_room_s_noise_is_cut_off_the_edges(corpus):
    speech = trim(audio.read(corpus / "en/0000.wav"))
    for room in (noise(2) / 80, np.full(32000, 0.01, np.float32)):
        assert 0 <= len(speech) - len(trim(np.concatenate([room, speech, room]))) < 1600


def test_an_output_replaces_only_an_earlier_translation(tmp_path):
    audio.write(tmp_path / "a.wav", noise(1))
    Translation(noise(1), [], "", "").save(tmp_path / "out/a.wav")
    (tmp_path / "b.m4a").touch()
    sources = gather([tmp_path], tmp_path / "out")
    assert [source.id for source in sources] == ["a", "b"]
    check_outputs(sources, tmp_path / "out")
    audio.write(tmp_path / "out/a.wav", noise(1))
    with pytest.raises(UserError, match="is no translation"):
        check_outputs(sources, tmp_path / "out")


def test_every_kind_of_audio_gets_its_row(finished, corpus, tmp_path):
    speech = audio.read(corpus / rows_of(corpus / "test.tsv")[0]["src_audio"])
    (clips := tmp_path / "clips").mkdir()
    for name, (samples, subtype) in {
        "plain.wav": (speech, "PCM_16"),
        "deep.WAV": (np.stack([speech, speech], axis=1), "PCM_24"),
        "miswired.wav": (np.stack([speech, -speech], axis=1), "PCM_16"),
        "quiet.wav": (speech / 256, "FLOAT"),
        "padded.flac": (np.pad(speech, 30_000), "PCM_16"),
        "clipped.wav": ((speech * 20).clip(-1, 1), "PCM_16"),
        "tenth.wav": (speech[4000:5600], "PCM_16"),
        "room.wav": (noise(2) / 200, "PCM_16"),
        "empty.wav": (speech[:0], "PCM_16"),
        "nan.wav": (np.append(speech, np.nan), "FLOAT"),
    }.items():
        soundfile.write(clips / name, samples, 16000, subtype)
    (clips / os.fsdecode(b"caf\xe9.wav")).write_bytes((clips / "plain.wav").read_bytes())
    (clips / "cut.wav").write_bytes((clips / "plain.wav").read_bytes()[:20_000])
    done = command("translate", finished.folder, clips, "--out", tmp_path / "out")
    rows = {row["id"]: row for row in rows_of(tmp_path / "out/translations.tsv")}
    assert done.returncode == 1 and "Traceback" not in done.stderr and len(rows) == 12
    assert (
        len(
            {
                rows[name]["units"]
                for name in ("plain", "deep", "miswired", "caf\\udce9", "quiet", "padded")
            }
        )
        == 1
    )
    assert rows["clipped"]["units"] and rows["tenth"]["units"] and not rows["room"]["units"]
    for name, word in {
        "room": "silent",
        "empty": "no audio",
        "nan": "NaN",
        "cut": "cut off",
    }.items():
        assert word in rows[name]["note"]


def test_an_output_doesn_t_write_through_a_link_to_an_input(finished, tmp_path):
    audio.write(tmp_path / "in.wav", noise(1))
    (tmp_path / "out.wav").hardlink_to(tmp_path / "in.wav")
    s2ut.Translator.load(finished.folder).translate(tmp_path / "in.wav").save(tmp_path / "out.wav")
    assert len(audio.read(tmp_path / "in.wav")) == 16000


def _sparse(path, size, start=b""):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)


def _hours_of_wav(path):
    soundfile.write(path, noise(0.1), 8000)
    size = (5 * 3600 * 16000).to_bytes(4, "little")
    _sparse(path, 44 + 5 * 3600 * 16000, b"RIFF" + size + path.read_bytes()[8:40] + size)


ENTITIES = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 30))
PAST_THE_LIMITS = {
    "huge.txt": (lambda p: _sparse(p, 3 << 30), "limit of 1024 MB"),
    "line.txt": (lambda p: _sparse(p, 900 << 20, b"one\n"), "line.txt:2: the line is longer"),
    "edge.txt": (lambda p: p.write_bytes(b"a" * (LONGEST_LINE + 1) + b"\n"), "line is longer"),
    "sentence.txt": (lambda p: p.write_text("a b " * 3000), "limit of 10000 characters"),
    "huge.xml": (lambda p: _sparse(p, 65 << 20), "limit of 64 MB"),
    "deep.xml": (lambda p: p.write_text("<a>" * 100_000), "depth"),
    "bomb.xml": (
        lambda p: p.write_text(f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><a b="&e29;"/>'),
        "found 0",
    ),
    "bomb.slf.gz": (
        lambda p: p.write_bytes(gzip.compress(b"\n" * (8 << 20)) * 999),
        "limit of 64 MB",
    ),
    "long.wav": (_hours_of_wav, "limit of 4 hours"),
}


@pytest.mark.parametrize("name", PAST_THE_LIMITS)
def test_input_past_a_limit_is_refused_within_2_gb(tmp_path, name):
    (write, message), path = PAST_THE_LIMITS[name], tmp_path / name
    write(path)
    words = {
        ".wav": ["ted", "asr", path, "--out", tmp_path / "x.ctm"],
        ".gz": ["ted", "slt", path, "--to", "fr", "--out", tmp_path / "x.xml"],
    }.get(path.suffix, ["score", "--hyp", path, "--ref", path, "--lang", "en"])
    done = command(
        *words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30,) * 2)
    )
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr
