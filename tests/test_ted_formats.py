"""The TED campaign's files, and NIST's."""

import gzip
import hashlib
import itertools
import math
import random
import shutil

import numpy as np
import pytest
import soundfile

from helpers import noise, rows_of
from s2ut.audio import files as audio
from s2ut.corpora.parallel import read_parallel
from s2ut.errors import UserError
from s2ut.formats import nist, slf, timed
from s2ut.scoring.sclite import COUNTS
from s2ut.scoring.texts import score_files
from s2ut.text.languages import Pair


def test_sphere_samples_are_those_of_sph2pipe(data):
    for row in rows_of(data / "sphere/expected.tsv"):
        with audio.opened(data / "sphere" / row["file"]) as file:
            assert hashlib.md5(file.read(dtype="int16").tobytes()).hexdigest() == row["pcm16le_md5"]


@pytest.mark.parametrize(
    ("subtype", "endian"), [("PCM_16", "BIG"), ("PCM_16", "LITTLE"), ("ULAW", "FILE")]
)
def test_sphere_in_each_coding(tmp_path, subtype, endian):
    soundfile.write(tmp_path / "x.SPH", noise(1), 16000, subtype, endian, "NIST")
    np.testing.assert_allclose(audio.read(tmp_path / "x.SPH"), noise(1), atol=0.02)


def shortened(samples):
    """A SPHERE file of blocks of 256 samples, in shorten's simplest coding."""

    def rice(value, bits):
        return "0" * (value >> bits) + "1" + format(value, "032b")[32 - bits :]

    # The type, channels, block size, prediction order, means and skipped bytes.
    bits = "".join(rice(9, 2) + rice(value, 9) for value in (5, 1, 256, 0, 0, 0))
    for block in samples.reshape(-1, 256).tolist():
        bits += (
            rice(0, 2)
            + rice(13, 3)
            + "".join(rice(2 * x if x >= 0 else -2 * x - 1, 14) for x in block)
        )
    bits += rice(4, 2)
    bits += "0" * (-len(bits) % 32)
    fields = f"sample_count -i {len(samples)}\nsample_n_bytes -i 2\nchannel_count -i 1\n"
    fields += "sample_rate -i 16000\n"
    fields += "sample_byte_format -s2 01\nsample_coding -s26 pcm,embedded-shorten-v2.00\n"
    header = f"NIST_1A\n   1024\n{fields}end_head\n".encode().ljust(1024)
    return header + b"ajkg\x02" + int(bits, 2).to_bytes(len(bits) // 8)


def test_shorten_goes_through_ffmpeg(tmp_path, monkeypatch):
    samples = (noise(1.6) * 32768).astype(np.int16)
    (tmp_path / "-x:y.sph").write_bytes(shortened(samples))
    if has_ffmpeg := shutil.which("ffmpeg"):
        np.testing.assert_array_equal(audio.read(tmp_path / "-x:y.sph"), samples / 32768)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match="needs ffmpeg"):
        audio.read(tmp_path / "-x:y.sph")
    if not has_ffmpeg:
        pytest.skip("needs ffmpeg")


def test_the_campaign_s_own_files_load_as_they_are(data):
    folder = data / "iwslt2012_ted"
    counts = {
        p.name.split(".")[-4 - ("system0" in p.name) * 2]: len(nist.read_set(p).texts())
        for p in folder.glob("*.xml")
    }
    assert counts == {"dev2010": 934, "tst2010": 1664, "tst2011": 818, "tst2012": 1124}
    assert any(
        " R&D " in t
        for t in nist.read_set(folder / "IWSLT12.TALK.tst2010.en-fr.en.xml").texts().values()
    )
    assert [len(timed.read_uem(path)) for path in sorted(folder.glob("*.uem"))] == [818, 1124]


@pytest.mark.parametrize("seed", range(10))
def test_any_text_comes_back_from_xml_under_its_ids(tmp_path, seed):
    rng = random.Random(seed)
    texts = [
        "".join(rng.choices(["<", "&", "</seg>", "&amp;", '"', "]]>", "é", "क", "a"], k=9))
        for _ in range(3)
    ]
    written = nist.TextSet(
        {texts[0]: {"007": texts[1], "b": ""}, "1": {texts[2]: "x"}}, {"sysid": texts[0]}
    )
    nist.write_set(tmp_path / "x.xml", written)
    assert nist.read_set(tmp_path / "x.xml") == written


def test_xml_as_people_type_it_and_entities_that_stay_text(tmp_path):
    (tmp_path / "secret").write_text("hidden")
    (tmp_path / "x.xml").write_bytes(
        f'\ufeff<!DOCTYPE a [<!ENTITY e SYSTEM "{tmp_path}/secret">]>\r\n<SRCSET><DOC DocID="1">'
        '<seg id="1">R&D: 1 < 2 <unk>, caf&eacute;\r\n &e;</seg></DOC></SRCSET>'.encode()
    )
    assert nist.read_set(tmp_path / "x.xml").texts() == {("1", "1"): "R&D: 1 < 2 <unk>, café &e;"}
    (tmp_path / "x.xml").write_text(
        '<srcset><doc docid="1">\n<seg id="1"/>\n<seg id="1"/></doc></srcset>'
    )
    with pytest.raises(UserError, match=r"x\.xml:3: the seg id '1' is empty or used twice"):
        nist.read_set(tmp_path / "x.xml")


def test_segments_meet_however_the_campaign_numbered_them(data):
    folder = data / "iwslt2012_ted"
    heard, written = (next(folder.glob(f"*.{kind}.tst2011.*.xml")) for kind in ("SLT", "MT"))
    assert nist.read_set(heard).talks["1169"].keys() != nist.read_set(written).talks["1169"].keys()
    assert score_files(heard, written, "en", raw=False)["wer"] < 20


def test_our_counts_are_sclite_s(data):
    if not (shutil.which("sclite") or shutil.which("sctk")):
        pytest.skip("needs sclite")
    cases = [row for row in rows_of(data / "sctk/expected.tsv") if row["ref"].endswith(".stm")]
    for row in (row for row in cases if row["options"] in ("", "-e utf-8")):
        scores = score_files(data / "sctk" / row["hyp"], data / "sctk" / row["ref"], "en", None)
        assert [scores[name] for name in COUNTS] == list(map(int, list(row.values())[4:])), row[
            "case"
        ]
    with pytest.raises(UserError, match=r"hyp-extra\.ctm:\d+: .* has no channel"):
        score_files(
            *(data / f"sctk/stm2ctm_missing.{n}" for n in ("hyp-extra.ctm", "ref.stm")), "en", None
        )


def test_without_sclite_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match="apt install sctk"):
        score_files(tmp_path / "x.ctm", tmp_path / "x.stm", "en", None)


def test_real_lattices_with_words_on_links_or_nodes(data, tmp_path):
    def best(path):
        return slf.best_paths(slf.read_lattice(path), slf.Scales(), 1)[0][1]

    assert best(data / "slf/theanolm/lattice.slf") == "it didn't elaborate"
    (tmp_path / "x.slf.gz").write_bytes(
        gzip.compress((data / "slf/sphinx4/correct.slf").read_bytes())
    )
    assert best(tmp_path / "x.slf.gz") == "the green one right in the middle"
    assert best(data / "slf/pocketsphinx/austen-0930.slf").startswith(
        "he might even have been made"
    )
    (tmp_path / "cut.slf").write_text((data / "slf/theanolm/lattice.slf").read_text()[:1000])
    with pytest.raises(UserError, match="cut off"):
        slf.read_lattice(tmp_path / "cut.slf")


@pytest.mark.parametrize("seed", range(20))
def test_the_best_paths_are_the_best_of_all_paths(tmp_path, seed):
    rng = random.Random(seed)
    pairs = [
        (a, b) for a, b in itertools.combinations(range(6), 2) if b == a + 1 or rng.random() < 0.6
    ]
    links = [
        (*pair, rng.choice(["a", "b", "!NULL"]), -rng.random(), -rng.random()) for pair in pairs
    ]
    lines = ["base=10", f"NODES=6 LINKS={len(links)}", *(f"I={n}" for n in range(6))]
    lines += [
        f"J={n} START={s} END={e} WORD={w} acoustic={a} language={m}"
        for n, (s, e, w, a, m) in enumerate(links)
    ]
    (tmp_path / "x.slf").write_text("\r\n".join(lines))

    def paths(node):
        if node == 5:
            yield 0.0, []
        for _, end, word, a, m in (link for link in links if link[0] == node):
            own = math.log(10) * (0.5 * a + 3 * m) - (word != "!NULL")
            yield from ((own + s, [word] * (word != "!NULL") + words) for s, words in paths(end))

    every = {" ".join(words): score for score, words in sorted(paths(0))}
    found = slf.best_paths(slf.read_lattice(tmp_path / "x.slf"), slf.Scales(0.5, 3, -1), 4)
    assert [text for _, text in found] == sorted(every, key=every.get, reverse=True)[:4]
    assert [score for score, _ in found] == pytest.approx([every[text] for _, text in found])


def test_wit3_s_talks_lose_their_tags_and_must_line_up(tmp_path):
    for code, lines in {"en": ["A &amp; B.", "<3 it"], "fr": ["A et B.", "Bien"]}.items():
        talk = (
            f"<url>x</url>\n<talkid>1</talkid>\n<transcript>{lines[0]}\n{lines[1]}\n</transcript>\n"
        )
        (tmp_path / f"train.tags.en-fr.{code}").write_text(talk)
    rows = read_parallel(tmp_path / "train.tags.en-fr.en", Pair("en", "fr"))
    assert [(u.src_text, u.tgt_text) for u in rows] == [("A & B.", "A et B."), ("<3 it", "Bien")]
    (tmp_path / "train.tags.en-fr.fr").write_text(talk.replace("<talkid>1", "<talkid>2"))
    with pytest.raises(UserError, match=r"don't line up.*talk 1, line 1"):
        read_parallel(tmp_path / "train.tags.en-fr.en", Pair("en", "fr"))
