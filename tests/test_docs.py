"""The commands and programs that the docs show, run on tiny data."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import soundfile
import typer
from typer.testing import CliRunner

import stock_files
from helpers import TINY, copy_corpus, noise
from s2ut.audio import files as audio
from s2ut.cli.main import app
from s2ut.formats.nist import TextSet, write_set

ROOT = Path(__file__).parent.parent
ORDER = "recipes indic corpus translating scoring results fairseq ted clusters"
PAGES = ["README.md", *(f"docs/{name}.md" for name in ORDER.split())]
"""In an order in which each finds the runs that it names."""
RECOGNISER, TRANSLATOR = "facebook/wav2vec2-base-960h", "google-t5/t5-small"
NOT_RUN = {
    "setup-blaser": "it installs 7 GB",
    "serve": "test_pages.py runs it",
    "train-mt": "test_ted.py runs it",
    "train-asr": "test_ted.py runs it",
}
"""Only their options and settings are checked here."""


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)
    return [text for kind, text in found if kind == language]


def commands(page):
    """The words after `s2ut`, also of the scripts and of torchrun, without what is optional."""
    for line in "\n".join(blocks(page, "")).replace("\\\n", " ").splitlines():
        if script := re.match(r"egs/\S+", line):
            inner = (ROOT / script[0]).read_text().splitlines()[-1].removeprefix("exec ")
            line = inner.replace('"$@"', line[script.end() :])
        if found := re.search(r"(?:^|-m )s2ut (.*)", line):
            yield shlex.split(re.sub(r" \[[^]]*\]", "", found[1]), comments=True)


@pytest.fixture(scope="module")
def desk(corpus, finished, tmp_path_factory):
    """A folder that has something under each name that the docs use."""
    folder = tmp_path_factory.mktemp("desk")
    for pair in ("hi-en", "mr-en", "pa-en", "en-hi", "en-mr", "en-pa", "es-en"):
        copy_corpus(corpus, folder / "DIR" / pair, lambda s, i, r: r | {"src_text": r["tgt_text"]})
    copy_corpus(corpus, folder / "FLEURS")
    copy_corpus(corpus, folder / "official", lambda s, i, r: {k: r[k] for k in ("id", "src_audio")})
    for name in ("MODEL", "RUN", "OWNER/NAME", "exp/first", "exp/demo"):
        shutil.copytree(finished.folder, folder / name)
    shutil.copytree(folder / "DIR/hi-en", folder / "TABLE")
    for name in ("clips", "talks", "INPUT...", "MANIFESTS"):
        (folder / name).mkdir()
    for name in ("my-clip", "question", "a", "clips/one", "INPUT.../one"):
        shutil.copy(corpus / "en/0000.wav", folder / f"{name}.wav")
    stock_files.write_all(corpus, folder / "MANIFESTS")
    names = {"checkpoint_last.pt": "checkpoint_best.pt", "hubert.pt": "hubert_base_ls960.pt"}
    for name in (*names, "config.yaml", "g_00500000", "config.json", "km.bin"):
        shutil.copy(folder / "MANIFESTS" / name, folder / names.get(name, name))
    soundfile.write(
        folder / "talks/talkid1.sph", audio.read(folder / "a.wav"), 16000, format="NIST"
    )
    talk = TextSet({"1": {"1": "The boy buys a book."}}, {"srclang": "english"})
    for name in ("tst2011.en", "reference.fr", "first", "second"):
        write_set(folder / f"{name}.xml", talk)
    texts = {"tst2011.uem": "talkid1 1 0 1.5", "tst2011.stm": "talkid1 1 a 0 1.5 the boy"}
    for name, text in (texts | {"heard.txt": "एक", "reference.txt": "एक"}).items():
        (folder / name).write_text(f"{text}\n", "utf-8")
    return folder


def shrunk(words, hubert):
    """The command at a size that takes seconds, on models that download."""
    if words[0] == "run":
        small = [word for word in TINY if not word.startswith("until")]
        small += [f"asr.model={RECOGNISER}", "launcher=local", "launcher.processes=1", "work=work"]
        if "corpus=demo" in words:
            small += [f"corpus.demo.{split}=3" for split in ("train", "dev", "test")]
        if "-m" in words:
            small += ["seed=1", "until=train"]
        if any(word.startswith("model.pretrained.name") for word in words):
            small.append(f"model.pretrained.name={hubert}")
        if any(word.endswith("=es-en") and "." in word for word in words):  # it brings its units
            return [
                *words,
                *(word for word in small if not word.startswith(("units", "vocoder", "model"))),
            ]
        return [*words, *small, f"units.encoder={hubert}", "model=s2ut_small"]
    more = {
        "import-fairseq": ["--layer", stock_files.LAYER],
        "submit": ["--no-blaser"],
        "ted asr": ["--model", RECOGNISER],
        "ted mt": ["--model", TRANSLATOR],
        "ted slt": ["--model", TRANSLATOR, "--asr", RECOGNISER],
    }
    words = ["talks/talkid1.sph" if word == "talks/*.sph" else word for word in words]
    return [*words, *map(str, more.get(words[0]) or more.get(" ".join(words[:2]), []))]


def s2ut(*words):
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, (words, result.output)
    return result.output


def test_the_pages_commands_run(desk, hubert, monkeypatch):
    monkeypatch.chdir(desk)
    shown = [words for page in PAGES for words in commands(page)]
    assert len(shown) > 30
    for words in shown:
        if words[0] == "run" or {"train-mt", "train-asr"} & set(words):
            s2ut(*words, "--show")
        if words[0] == "submit":  # the page shows one direction's steps, for both
            s2ut(*shrunk(["run", "pair=en-hi", "corpus.root=DIR"], hubert))
            s2ut("evaluate", "exp/en-hi", "official/test.tsv")
        if set(NOT_RUN) & set(words):
            s2ut(*words, "--help")
        elif "tst2011.stm" not in words or shutil.which("sctk") or shutil.which("sclite"):
            s2ut(*shrunk(words, hubert))


def test_the_pages_programs_run(desk, monkeypatch):
    monkeypatch.chdir(desk)
    for program in (text for page in PAGES for text in blocks(page, "python")):
        exec(program, {"samples": noise(1)})
    assert (desk / "answer.wav").exists()


def test_every_command_s_help_has_an_example_with_options_that_exist():
    root = typer.main.get_command(app)
    groups = {(): root, ("ted",): root.commands["ted"]}
    for path, group in groups.items():
        for name in set(group.commands) - {"ted"}:
            text = s2ut(*path, name, "--help").replace("\\\n", " ")
            examples = re.findall(rf"^ +s2ut ({' '.join([*path, name])}\b.*)", text, re.M)
            assert examples, name
            for example in examples:
                s2ut(*shlex.split(example), "--help")


def test_every_page_is_listed_and_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        assert page.parent == ROOT or f"docs/{page.name}" in (ROOT / "README.md").read_text("utf-8")
        for file, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / (file or page.name)
            assert target.exists(), file
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
                assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]
