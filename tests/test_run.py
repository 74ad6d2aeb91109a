"""Whole runs, with tiny models."""

import shutil

import numpy as np
import pytest
import torch

import s2ut
from helpers import command, copy_corpus, done_work, rows_of, run_tiny, tiny_encoder, tiny_words
from s2ut.errors import UserError
from s2ut.formats.files import read_json
from s2ut.inference.model_folder import ModelFolder
from s2ut.recipe.compose import load_settings
from s2ut.recipe.run import run
from s2ut.training.history import read_history


@pytest.fixture
def again(finished, corpus, hubert, tmp_path):
    """Runs in a moved copy of the finished run, and returns the stages that did new work."""
    out = shutil.copytree(finished.folder, tmp_path / "moved")

    def stages(*words):
        before = done_work(out)
        run_tiny(corpus, hubert, out, *words)
        after = done_work(out)
        assert before.items() <= after.items()
        return {path.parts[0] for path in after.keys() - before.keys()}

    stages.out = out
    return stages


def test_a_test_set_of_7_gives_7_results_with_both_ceilings(finished, corpus):
    scores = read_json(finished.folder / "scores.json")["test"]
    for entry in (scores, scores["true_units"], scores["reference_speech"]):
        assert entry["rows"] == 7 and {"bleu", "ter", "chrf", "signatures"} <= set(entry)
    assert scores["reference_speech"]["chrf"] > 50 > scores["chrf"]
    assert scores["recogniser"] == "openai/whisper-tiny"
    folder = finished.evaluations[1].folder
    rows = rows_of(folder / "translations.tsv")
    assert [row["id"] for row in rows] == [row["id"] for row in rows_of(corpus / "test.tsv")]
    assert all((folder / row["audio"]).is_file() for row in rows)
    assert "max_updates: 4" in (finished.folder / "settings.yaml").read_text()


def test_a_second_run_redoes_nothing(again):
    files = {
        p: p.stat().st_mtime_ns for p in [*again.out.glob("model/*"), again.out / "scores.json"]
    }
    assert again("until=report") == set()
    assert files == {path: path.stat().st_mtime_ns for path in files}


@pytest.mark.parametrize(
    ("word", "redone"),
    [
        ("train.lr=1e-4", {"train", "translate"}),
        ("vocoder.lr=1e-4", {"vocoder", "translate"}),
        ("translate.beam=1", {"translate"}),
        ("units.clusters=9", {"units", "vocoder", "train", "translate"}),
        ("train.log_every=3", set()),
    ],
)
def test_a_new_setting_redoes_only_what_depends_on_it(again, word, redone):
    assert again(word, "until=translate") == redone
    # Scores of the earlier model don't stay beside the new one.
    assert (again.out / "scores.json").exists() == (not redone)
    assert again("until=report") == set()


def test_a_new_recogniser_retrains_nothing(again):
    assert again("asr.model=facebook/wav2vec2-base-960h", "until=score") == {"score"}
    assert not (again.out / "report.html").exists()


def test_the_baseline_runs_every_stage_at_full_size(corpus, tmp_path):
    import transformers

    transformers.HubertModel(transformers.HubertConfig()).save_pretrained(tmp_path / "hubert")
    words = f"""pair=hi-en corpus.root={corpus} out={tmp_path} units.encoder={tmp_path}/hubert
        train.max_updates=2 vocoder.max_updates=2 vocoder.batch_size=2
        asr.model=facebook/wav2vec2-base-960h
        translate.max_len_a=0 translate.max_len_b=20"""
    run(load_settings(words.split()))
    assert read_json(tmp_path / "scores.json")["test"]["rows"] == 7
    model = ModelFolder.open(tmp_path)
    assert len(model.network().encoder.layers) == 12 and len(model.codebook("en")) == 100
    assert model.vocoder("en").generator.conv_pre.out_channels == 512
    [log] = tmp_path.glob("vocoder/*/train.log")
    assert all(f"train_{term}" in log.read_text() for term in ("adversarial", "features", "mel"))
    shutil.rmtree(tmp_path)  # 3 GB of checkpoints


def test_the_best_recipe_runs_on_a_small_w2v_bert(corpus, hubert, tmp_path):
    encoder = tiny_encoder("w2v-bert", tmp_path / "encoder")
    words = f"""pair=hi-en recipe=best corpus.root={corpus} out={tmp_path} until=translate
        units.encoder={hubert} model.pretrained.name={encoder} model.pretrained.layers=2
        train.max_updates=2 vocoder.max_updates=2 vocoder.batch_size=2 vocoder.adversarial_from=1
        vocoder.discriminator_channels=64 translate.max_len_a=0 translate.max_len_b=20"""
    assert len(run(load_settings(words.split())).evaluations[1].outputs) == 7


def test_model_follows_weights_that_were_deleted_and_trained_again(again, monkeypatch):
    before = (again.out / "model/network.safetensors").read_bytes()
    shutil.rmtree(again.out / "train")
    monkeypatch.setattr("s2ut.training.translator.specaugment", lambda speech, *_: speech)
    assert again("until=translate") == {"train", "translate"}
    assert (again.out / "model/network.safetensors").read_bytes() != before


def test_a_corpus_without_text_trains_the_s2ut_model_and_says_so(corpus, hubert, tmp_path, capsys):
    root = copy_corpus(
        corpus, tmp_path / "c", lambda s, i, r: {k: r[k] for k in r if "text" not in k}
    )
    run_tiny(root, hubert, tmp_path, "until=score", "asr.model=facebook/wav2vec2-base-960h")
    said = capsys.readouterr().err
    assert "Training the S2UT model instead" in said and "switched off" in said
    assert ModelFolder.open(tmp_path).manifest["network"]["config"]["kind"] == "s2ut"
    assert read_json(tmp_path / "scores.json")["test"]["references"] == "transcripts of tgt_audio"


def test_a_test_table_needs_only_the_source(corpus, hubert, tmp_path):
    def strip(split, _, row):
        return row if split == "train" else {k: row[k] for k in ("id", "src_audio")}

    root = copy_corpus(corpus, tmp_path / "c", lambda s, i, r: r if s == "dev" else strip(s, i, r))
    run_tiny(root, hubert, tmp_path, "until=report", "asr.model=facebook/wav2vec2-base-960h")
    scores = read_json(tmp_path / "scores.json")
    assert "bleu" in scores["dev"] and set(scores["test"]) == {
        "rows",
        "not_scored",
        "recogniser",
        "recogniser_identity",
        "blaser",
    }


ONE_SIDED = [
    {"src_audio": "", "src_text": ""},
    {"src_audio": "", "tgt_audio": ""},
    {"src_audio": "", "tgt_audio": "", "src_text": ""},
    {"tgt_audio": ""},
    {"tgt_audio": "", "tgt_text": ""},
]


@pytest.mark.parametrize(("model", "used"), [("two_pass_small", 12), ("s2ut_small", 7)])
def test_one_sided_rows_train_the_two_pass_model_or_are_named(
    corpus, hubert, tmp_path, model, used
):
    def change(split, index, row):
        return row | ONE_SIDED[index] if split == "train" and index < 5 else row

    root = copy_corpus(corpus, tmp_path / "c", change)
    words = f"model={model}", "train.speeds=[0.9,1,1.1]", "train.max_updates=12"
    plan = run_tiny(root, hubert, tmp_path, *words).plans["direct"]
    assert len(plan.examples["train"]) == used and len(plan.features["train"]) == 3
    skipped = [row["where"] for row in rows_of(tmp_path / "prepare/skipped-train.tsv")]
    assert skipped == [f"{root}/train.tsv:{line}" for line in range(2, 14 - used)]


def test_target_speech_is_synthesised_from_text(corpus, hubert, tmp_path):
    root = copy_corpus(corpus, tmp_path / "c", lambda split, index, row: row | {"tgt_audio": ""})
    with pytest.raises(UserError, match=r"corpus\.synthesise"):
        run_tiny(root, hubert, tmp_path)
    done = run_tiny(root, hubert, tmp_path, "corpus.synthesise=espeak")
    assert len(done.sides["en"].clips["train"]) == 12
    assert ModelFolder.open(tmp_path).manifest["made_from"]["synthesiser"] == "espeak"


@pytest.mark.parametrize("model", ["two_pass_small", "s2ut_small"])
def test_one_model_for_two_directions(corpus, hubert, tmp_path, model):
    def reverse(split, index, row):
        return {k.replace("src", "TGT").replace("tgt", "src").lower(): v for k, v in row.items()}

    copy_corpus(corpus, tmp_path / "c/hi-en")
    copy_corpus(corpus, tmp_path / "c/en-hi", reverse)
    run_tiny(tmp_path / "c", hubert, tmp_path, "pairs=[hi-en,en-hi]", f"model={model}")
    folder, translator = ModelFolder.open(tmp_path), s2ut.Translator.load(tmp_path)
    assert folder.codebook("en").fingerprint != folder.codebook("hi").fingerprint
    clip = corpus / "en/0000.wav"
    english, hindi = (translator.translate(clip, to=language) for language in ("en", "hi"))
    assert not np.array_equal(english.audio, hindi.audio)
    with pytest.raises(UserError, match="speaks en, hi, so say which"):
        translator.translate(clip)
    shutil.copy(tmp_path / "model/hi/vocoder.safetensors", tmp_path / "model/en")
    with pytest.raises(UserError, match=r"en/vocoder\.safetensors was trained on the codebook"):
        s2ut.Translator.load(tmp_path)


@pytest.mark.parametrize(
    ("family", "model"),
    [("wav2vec2", "s2ut_small"), ("w2v-bert", "two_pass_small"), ("whisper", "two_pass_small")],
)
def test_a_model_on_a_hub_encoder_needs_only_its_own_folder(
    corpus, hubert, tmp_path, family, model
):
    encoder = tiny_encoder(family, tmp_path / "encoder")
    words = f"model={model}", f"model.pretrained.name={encoder}", "model.pretrained.layers=2"
    run_tiny(corpus, hubert, tmp_path / "out", *words, "model.pretrained.freeze_updates=1")
    shutil.rmtree(encoder)
    assert str(tmp_path) not in (tmp_path / "out/model/model.json").read_text()
    assert s2ut.Translator.load(tmp_path / "out").translate(corpus / "en/0000.wav").units


def test_a_run_starts_from_another_and_takes_its_vocoder(finished, corpus, hubert, tmp_path):
    words = [f"{name}={finished.folder}" for name in ("train.init_from", "vocoder.model")]
    still = ["train.lr=1e-30", "train.warmup_updates=0", "seed=2", "units.seed=5"]
    run_tiny(corpus, hubert, tmp_path, *words, *still, "train.init_parts=[encoder,decoder]")
    assert not list(tmp_path.glob("vocoder/*/checkpoints"))
    new, old = ModelFolder.open(tmp_path), ModelFolder.open(finished.folder)
    assert new.codebook("en").fingerprint == old.codebook("en").fingerprint
    assert new.manifest["made_from"]["init_from"]["id"] == old.manifest["id"]
    ours, theirs = new.network().state_dict(), old.network().state_dict()
    for name, taken in [
        ("encoder.layers.1.ffn.up", True),
        ("decoder.embed", True),
        ("merge", True),
        ("source.embed", True),
        ("text_to_unit.bridge", False),
    ]:
        assert ours[f"{name}.weight"].allclose(theirs[f"{name}.weight"], atol=1e-5) == taken


def test_fine_tuning_without_source_text_hears_as_before(finished, corpus, hubert, tmp_path):
    bare = copy_corpus(corpus, tmp_path / "c", lambda split, index, row: row | {"src_text": ""})
    still = ["train.lr=1e-30", "train.warmup_updates=0"]
    run_tiny(bare, hubert, tmp_path / "out", f"train.init_from={finished.folder}", *still)
    clip = torch.randn(1, 90, 80), torch.tensor([90])
    networks = (ModelFolder.open(f).network().eval() for f in (tmp_path / "out", finished.folder))
    torch.testing.assert_close(*(n.encode(*clip)[0].states for n in networks), atol=1e-3, rtol=0)


def test_a_vocoder_with_another_codebook_is_refused(finished, corpus, hubert, tmp_path):
    np.save(tmp_path / "centroids.npy", np.random.default_rng(0).normal(size=(5, 32)))
    own = f"units.codebook={tmp_path}/centroids.npy"
    with pytest.raises(UserError, match="was trained on the codebook"):
        run_tiny(corpus, hubert, tmp_path, own, f"vocoder.model={finished.folder}")
    assert run_tiny(corpus, hubert, tmp_path, own).sides["en"].target.clusters == 5


def test_the_vocoder_trains_on_a_separate_corpus(corpus, hubert, tmp_path):
    run_tiny(corpus, hubert, tmp_path, f"vocoder.corpus={corpus / 'hi'}")
    assert read_json(tmp_path / "model/en/vocoder.json")["data"]["recordings"] == 21
    [history] = tmp_path.glob("vocoder/*/history.json")
    assert read_history(history.parent)[-1].updates == 2


@pytest.mark.parametrize(
    "setting",
    [
        "units.encoder",
        "asr.model",
        "model.pretrained.name",
        "train.init_from",
        "vocoder.model",
        "vocoder.corpus",
        "units.codebook",
        "corpus.root",
    ],
)
def test_what_can_t_be_loaded_is_named_before_any_slow_work(corpus, hubert, tmp_path, setting):
    with pytest.raises(UserError) as error:
        run_tiny(corpus, hubert, tmp_path, f"{setting}={tmp_path}/nowhere", "until=report")
    assert setting in str(error.value) and "nowhere" in str(error.value)
    assert not list(tmp_path.rglob("*.bin"))


def test_a_model_that_won_t_download_is_one_message(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    result = command("run", *tiny_words(corpus, "facebook/hubert-base-ls960", tmp_path))
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "Error: Can't load facebook/hubert-base-ls960, which units.encoder" in result.stderr


def test_a_folder_named_model_that_is_the_user_s_own_is_safe(corpus, hubert, tmp_path):
    (tmp_path / "model/notes").mkdir(parents=True)
    with pytest.raises(UserError, match="which is no model"):
        run_tiny(corpus, hubert, tmp_path)
