"""From a corpus to the Indic track's archive."""

import shutil
import tarfile
from pathlib import Path

import pytest

from helpers import command, rows_of, run_tiny
from s2ut.audio import files as audio
from s2ut.corpora.readers import read_corpus, read_splits
from s2ut.corpora.rows import Layout
from s2ut.errors import UserError
from s2ut.formats.files import read_json
from s2ut.formats.tables import write_table
from s2ut.pretrained.synthesis import load_voice
from s2ut.recipe.compose import load_settings
from s2ut.recipe.testset import evaluate
from s2ut.text.languages import Pair
from s2ut.tracks.entries import PAIRS
from s2ut.tracks.submission import Choices, Team, submit

NUMBERS = {
    "en": "one two three four five six",
    "hi": "एक दो तीन चार पाँच छह",
    "mr": "एक दोन तीन चार पाच सहा",
    "pa": "ਇੱਕ ਦੋ ਤਿੰਨ ਚਾਰ ਪੰਜ ਛੇ",
}
WAIVED = Choices(blaser=False)


@pytest.fixture(scope="module")
def fleurs(tmp_path_factory):
    """Laid out as FLEURS is. Each sentence has two recordings, and Hindi lacks one sentence."""
    root = tmp_path_factory.mktemp("fleurs")
    for code, words in NUMBERS.items():
        folder, voice = root / "data" / f"{code}_xx", load_voice(f"espeak:{code}", "")
        for split, numbers in {"train": range(3), "dev": [3], "test": [4, 5]}.items():
            (folder / "audio" / split).mkdir(parents=True)
            lines = []
            for number in sorted(numbers, reverse=code == "en"):
                text = " ".join(words.split()[number:] + words.split()[:number])
                for take, gender in enumerate(("MALE", "FEMALE")):
                    name = f"{code}{number}{take}.wav"
                    audio.write(folder / "audio" / split / name, voice.speak(text) / (1 + take))
                    lines += [f'{number}\t{name}\t"{text}.\t{text}\tx |\t1\t{gender}\n'] * (
                        (code, number) != ("hi", 2)
                    )
            (folder / f"{split}.tsv").write_text("".join(lines), encoding="utf-8")
    return root


def as_tables(fleurs, pair, root):
    root.mkdir(parents=True)
    for split, rows in read_corpus(fleurs, pair, []).items():
        cells = [[r.id, str(r.src_audio), str(r.tgt_audio), r.src_text, r.tgt_text] for r in rows]
        write_table(
            root / f"{split}.tsv", ("id", "src_audio", "tgt_audio", "src_text", "tgt_text"), cells
        )
    return root


@pytest.fixture(scope="module")
def runs(fleurs, hubert, tmp_path_factory):
    """Gives a tiny run of any direction and kind, each made once."""
    root, made = tmp_path_factory.mktemp("runs"), {}
    for pair in PAIRS:
        as_tables(fleurs, pair, root / "corpus" / str(pair))

    def run(pair, system="direct", condition="unconstrained"):
        out, encoder = (
            root / f"{pair}-{system}-{condition}",
            hubert if condition[0] == "u" else None,
        )
        words = f"pair={pair} system={system} condition={condition} work={root} asr.model=corpus"
        if out not in made:
            made[out] = run_tiny(root / "corpus", encoder, out, *words.split(), "until=score")
        return out

    return run


def contents(archive):
    with tarfile.open(archive) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def test_all_six_directions_run_to_one_archive(runs, tmp_path):
    options = [
        "--team=ABC",
        "--no-blaser",
        "--institute=A Lab",
        "--member=X",
        "--member=Y",
        "--free",
    ]
    done = command("submit", *map(runs, PAIRS), *options, "--out", tmp_path)
    files = contents(tmp_path / "ABC_E2E_UnCons_Indic2026.tar.gz")
    for pair in PAIRS:
        stem, rows = (
            f"{pair}_E2E_Indic2026",
            rows_of(runs(pair) / f"evaluations/{pair}/test/results.tsv"),
        )
        assert files[f"{stem}.{pair.target}"].decode().splitlines() == [row["text"] for row in rows]
        assert files[f"{stem}.recogniser.txt"].startswith(b"a CTC recogniser trained")
        assert len(rows) == 4 and all(
            files[f"{stem}.audio/{r['source']}"][:4] == b"RIFF" for r in rows
        )
    email = (tmp_path / "ABC_E2E_UnCons_Indic2026.email.txt").read_text()
    assert "Members: X, Y" in email and email.count("Free for research: yes") == 6
    assert "Contact: [fill in]" in email and "complete each [fill in]" in done.stdout


@pytest.mark.parametrize(("system", "label"), [("direct", "E2E"), ("cascade", "Casc")])
@pytest.mark.parametrize(
    ("condition", "name"), [("constrained", "Cons"), ("unconstrained", "UnCons")]
)
def test_all_four_kinds_run_to_an_archive_each_way(runs, tmp_path, system, label, condition, name):
    both = [runs(pair, system, condition) for pair in ("hi-en", "en-hi")]
    made = submit(both, Team("T"), tmp_path, Choices(blaser=False, prefix=True))
    assert made.archive.name == f"T_{label}_{name}_Indic2026.tar.gz"
    assert {f"T_hi-en_{label}_Indic2026.en", f"T_en-hi_{label}_Indic2026.hi"} <= set(
        contents(made.archive)
    )
    assert made.email.read_text().count(f"Data condition: {condition}") == 2
    said = submit(both, Team("U"), tmp_path, Choices(condition="UnCons", blaser=False))
    assert "UnCons" in said.archive.name and ": constrained" not in said.email.read_text()


def test_what_the_archive_s_name_says_must_be_true(runs, tmp_path):
    mixed = [runs("hi-en", "cascade", "constrained"), runs("en-hi")]
    for choices, cause in [
        (WAIVED, "mixes direct and cascaded"),
        (Choices(label="E2E"), "no BLASER scores.*--no-blaser"),
        (
            Choices(label="E2E", blaser=False, condition="Cons"),
            "en-hi is not constrained.*units.encoder=tiny-hubert",
        ),
    ]:
        with pytest.raises(UserError, match=cause):
            submit(mixed, Team("T"), tmp_path, choices)
    with pytest.raises(UserError, match="would have one name"):
        submit([mixed[1]] * 2, Team("T"), tmp_path, WAIVED)
    with pytest.raises(UserError, match="goes into file names"):
        submit(mixed, Team("../T"), tmp_path, WAIVED)
    assert not list(tmp_path.iterdir())
    made = submit(mixed, Team("T"), tmp_path, Choices(label="Casc", blaser=False))
    assert made.archive.name == "T_Casc_UnCons_Indic2026.tar.gz"
    made.email.write_text("filled in by hand")
    submit(mixed, Team("T"), tmp_path, Choices(label="Casc", blaser=False))
    assert "filled in by hand" in {path.read_text() for path in tmp_path.glob("*.txt")}


def test_the_official_list_is_what_gets_submitted_in_its_order_and_whole(
    runs, run_copy, corpus, tmp_path
):
    (tmp_path / "official/wavs").mkdir(parents=True)
    for name, clip in zip(("007", "b", "a"), (corpus / "hi").iterdir(), strict=False):
        shutil.copy(clip, tmp_path / f"official/wavs/{name}.wav")
    listed = tmp_path / "official/names.tsv"
    listed.write_text("b.wav\r\n007\r\n\r\na.wav\r\n")
    done = command("evaluate", run_copy, listed.parent)
    assert "not scored" in done.stdout and done.returncode == 0
    [entry] = submit([run_copy], Team("T"), tmp_path, WAIVED).entries
    assert [row["id"] for row in entry.rows] == ["b", "007", "a"]
    with pytest.raises(UserError, match="is not an official test set, as the others are"):
        submit([run_copy, runs("en-hi")], Team("T"), tmp_path, WAIVED)
    listed.write_text("b\n007\nc\n")
    (entry.folder / entry.rows[0]["audio"]).unlink()
    with pytest.raises(UserError) as error:
        submit([run_copy], Team("T"), tmp_path, WAIVED)
    for cause in (
        "utterance a is extra",
        "utterance c is missing",
        "speech of the utterance b is missing",
    ):
        assert cause in str(error.value)


@pytest.mark.parametrize("word", ["train.lr=1e-4", "translate.beam=1"])
def test_results_of_an_earlier_model_are_not_submitted(run_copy, corpus, hubert, tmp_path, word):
    run_tiny(corpus, hubert, run_copy, word)
    with pytest.raises(UserError, match="comes from an earlier model"):
        submit([run_copy], Team("T"), tmp_path, WAIVED)


def test_fleurs_pairs_recordings_by_sentence(fleurs, capsys):
    rows = read_corpus(fleurs, Pair("en", "hi"), problems := [])
    assert not problems and [len(rows[split]) for split in ("train", "dev", "test")] == [4, 2, 4]
    for row in (row for split in rows.values() for row in split):
        assert (
            row.tgt_audio.name == row.src_audio.name.replace("en", "hi") and row.tgt_text[0] == '"'
        )
    assert "lacks these train sentences, so no pair: 2" in capsys.readouterr().err


def test_the_published_figure_shows_only_when_the_user_names_the_corpus(run_copy, fleurs):
    assert "published_baseline" not in evaluate(run_copy, fleurs, [])[0].scores
    assert (
        "BLEU 24.87 (quoted" in command("evaluate", run_copy, fleurs, "corpus.name=fleurs").stdout
    )
    scores = read_json(run_copy / "evaluations/hi-en" / fleurs.name / "scores.json")["test"]
    assert scores["published_baseline"]["bleu"] == 24.87 and scores["rows"] == 4


def test_cvss_takes_its_sources_from_common_voice(data, tmp_path):
    samples, name = data / "cvss_samples", "common_voice_fr_19176154.mp3"
    for folder, clip in (("cv/clips", "covost2"), ("cvss/train", "cvss_c")):
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(samples / clip / f"{name}.wav", tmp_path / folder)
    (tmp_path / "cv/validated.tsv").write_text(f"client_id\tpath\tsentence\n\t{name}\tBonjour\n")
    (tmp_path / "cvss/train.tsv").write_text(f'{name}\t"hello\n')
    read_corpus(tmp_path / "cvss", Pair("fr", "en"), problems := [])
    assert "corpus.layout.folders.src_audio" in problems[0]
    layout = Layout(folders={"src_audio": "../cv/clips"})
    [row] = read_corpus(tmp_path / "cvss", Pair("fr", "en"), [], layout)["train"]
    assert (
        (row.src_text, row.tgt_text) == ("Bonjour", '"hello')
        and row.src_audio.exists()
        and row.tgt_audio.exists()
    )
    rows = read_splits(
        samples / "fr_en", Pair("fr", "en"), Layout(tables={"test": "sample.tsv"}), []
    )
    assert [row.src_audio.is_file() for row in rows["test"]] == [True, True]


def test_other_names_for_tables_columns_and_folders_are_settings(corpus, tmp_path):
    rows = rows_of(corpus / "train.tsv")
    cells = [[Path(r["src_audio"]).stem, Path(r["tgt_audio"]).stem, r["tgt_text"]] for r in rows]
    write_table(tmp_path / "all pairs.tsv", ("Hindi File", "English File", "English"), cells)
    names = [
        "tables.train=all pairs.tsv",
        "columns.src_audio=Hindi File",
        "columns.tgt_audio=english_file",
    ]
    names += [
        f"folders.src_audio={corpus}/hi",
        f"folders.tgt_audio={corpus}/en",
        "columns.tgt_text=English",
    ]
    layout = load_settings(
        ["pair=hi-en", "corpus.root=.", *(f"corpus.layout.{n}" for n in names)]
    ).corpus.layout
    found, wanted = (
        read_corpus(r, Pair("hi", "en"), [], own)["train"]
        for r, own in ((tmp_path, layout), (corpus, None))
    )
    assert [(r.id, r.src_audio, r.tgt_audio, r.tgt_text) for r in found] == [
        (r.id, r.src_audio, r.tgt_audio, r.tgt_text) for r in wanted
    ]
    layout.columns["tgt_text"] = "Englsh"
    read_corpus(tmp_path, Pair("hi", "en"), problems := [], layout)
    assert "no column englsh (corpus.layout.columns.tgt_text). Did you mean english?" in problems[0]
