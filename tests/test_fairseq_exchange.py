"""In from stock fairseq, and out again."""

import os
import pickle
import shutil
from dataclasses import replace
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
import torch
from fairseq.models.text_to_speech.vocoder import CodeHiFiGANVocoder

import s2ut
import stock_files
from helpers import command, noise, rows_of, run_tiny
from s2ut.audio import files as audio
from s2ut.errors import UserError
from s2ut.formats.files import read_json
from s2ut.formats.pickles import read_checkpoint, read_kmeans
from s2ut.inference.model_folder import ModelFolder
from s2ut.inference.speaker import Speaker
from s2ut.models.config import GeneratorConfig
from s2ut.recipe.compose import load_settings
from s2ut.recipe.run import run
from s2ut.stock.data_config import DataConfig
from s2ut.stock.exporting import export_model
from s2ut.stock.hubert import convert_hubert
from s2ut.stock.importing import StockFiles, import_model
from s2ut.stock.settings import generator_config
from s2ut.text.languages import Pair
from s2ut.units.extractor import UnitExtractor
from stock_files import LAYER, TASK, generated, stock

pytestmark = pytest.mark.filterwarnings("ignore:.*weight_norm")
PAIR, CPU = Pair("hi", "en"), torch.device("cpu")
SHORT = "train.max_updates=2 train.lr=1e-30 train.warmup_updates=0 translate.max_len_a=0"


@pytest.fixture(scope="module")
def theirs(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stock")
    generator = stock_files.write_all(corpus, folder)
    names = "checkpoint_last.pt", "config.yaml", "g_00500000", "config.json"
    files = StockFiles(
        *(folder / n for n in names), f"{folder}/hubert.pt", folder / "km.bin", LAYER
    )
    return SimpleNamespace(folder=folder, generator=generator, files=files)


@pytest.fixture(scope="module")
def imported(theirs):
    words = """import-fairseq --pair hi-en --checkpoint checkpoint_last.pt --config config.yaml
        --vocoder g_00500000 --hubert hubert.pt --kmeans km.bin --layer 2 --out imported"""
    done = command(*words.split(), cwd=theirs.folder)
    assert done.returncode == 0, done.stderr
    return theirs.folder / "imported"


def sources(corpus):
    return [corpus / row["src_audio"] for row in rows_of(corpus / "test.tsv")]


def test_the_round_trip_keeps_stock_s_units_and_waveform(
    theirs, imported, corpus, tmp_path, monkeypatch
):
    monkeypatch.setenv("S2UT_FP32", "1")
    wanted = generated(
        stock(f"""fairseq-generate {theirs.folder} {TASK} --multitask-config-yaml multitask.yaml
        --path {theirs.files.checkpoint} --beam 10 --max-len-a 1 --batch-size 1""")
    )
    results = s2ut.Translator.load(imported, as_is=True).translate(sources(corpus))
    assert [result.units for result in results] == wanted and len(set(map(tuple, wanted))) > 1
    code = torch.tensor(wanted[:1])
    wave = theirs.generator(code=code, dur_prediction=True).flatten().detach()
    np.testing.assert_allclose(results[0].audio, wave, atol=1e-4)

    line = export_model(imported, tmp_path / "a b", [f"corpus.root={theirs.folder}"])
    assert generated(stock(line, trusting=False)) == wanted
    units = [
        [row["tgt_audio"] for row in rows_of(f / "train.tsv")]
        for f in (theirs.folder, tmp_path / "a b")
    ]
    assert units[0] == units[1]
    back = CodeHiFiGANVocoder(tmp_path / "a b/vocoder.pt", read_json(tmp_path / "a b/vocoder.json"))
    np.testing.assert_allclose(back({"code": code}, dur_prediction=True), wave, atol=1e-4)


def test_stock_decodes_a_run_s_export_to_the_run_s_units(corpus, hubert, tmp_path):
    words = "model=s2ut_small train.max_updates=12 train.warmup_updates=2 until=translate"
    done = run_tiny(corpus, hubert, tmp_path / "run", *words.split())
    printed = command("export-fairseq", "run", "--out", "export", cwd=tmp_path).stdout
    ours = [list(map(int, row["units"].split())) for row in done.evaluations[1].outputs]
    assert generated(stock(printed.splitlines()[-1], trusting=False)) == ours
    # Its manifests are a corpus in turn, wherever they are moved.
    moved = (tmp_path / "export").rename(tmp_path / "moved")
    words = f"vocoder.model={tmp_path / 'run'}", "until=translate"
    again = run_tiny(moved, hubert, tmp_path / "again", *words)
    assert (
        again.plans["direct"].config.unit_stage == "ctc" and len(again.evaluations[1].outputs) == 7
    )
    with pytest.raises(UserError, match="holds files already"):
        export_model(tmp_path / "run", moved)
    with pytest.raises(UserError, match="has only model=s2ut"):
        export_model(tmp_path / "again", tmp_path / "other")


@pytest.mark.parametrize("on_manifests", [False, True])
def test_fine_tuning_needs_no_size_and_keeps_the_units(
    theirs, imported, corpus, tmp_path, on_manifests
):
    words = f"""pair=hi-en corpus.root={theirs.folder if on_manifests else corpus} out={tmp_path}
        train.init_from={imported} asr.model=facebook/wav2vec2-base-960h {SHORT}"""
    done = run(load_settings([*words.split(), f"until={'report' if on_manifests else 'train'}"]))
    old, new = (ModelFolder.open(folder).network().state_dict() for folder in (imported, tmp_path))
    torch.testing.assert_close({name: new[name] for name in old}, old)
    [rows] = done.corpora.values()
    assert rows["train"][0].tgt_text == rows_of(corpus / "train.tsv")[0]["tgt_text"]
    assert (tmp_path / "model/unit-encoder/config.json").exists()
    if on_manifests:
        assert read_json(tmp_path / "scores.json")["test"]["true_units"]["rows"] == 7


def test_manifests_need_their_vocoder_and_recordings_its_k_means(theirs, corpus, tmp_path):
    with pytest.raises(UserError, match="import-fairseq"):
        run_tiny(theirs.folder, None, tmp_path / "run")
    import_model(StockFiles(vocoder=theirs.files.vocoder), PAIR, tmp_path / "voice")
    run_tiny(theirs.folder, None, tmp_path / "run", f"vocoder.model={tmp_path / 'voice'}")
    assert s2ut.Translator.load(tmp_path / "run").translate(sources(corpus)[0]).units
    with pytest.raises(UserError, match="without --hubert and --kmeans"):
        run_tiny(corpus, None, tmp_path / "run", f"vocoder.model={tmp_path / 'voice'}")


@pytest.mark.parametrize(
    "changes", [{}, {"extractor_mode": "layer_norm", "layer_norm_first": True}]
)
def test_hubert_s_features_are_stock_s(tmp_path, changes, monkeypatch):
    monkeypatch.setenv("S2UT_FP32", "1")
    model = stock_files.write_hubert(tmp_path / "hubert.pt", **changes)
    convert_hubert(tmp_path / "hubert.pt", LAYER, tmp_path / "ours")
    [features] = UnitExtractor(str(tmp_path / "ours"), LAYER).features([noise(1)])
    np.testing.assert_allclose(features, stock_files.hubert_features(model, noise(1)), atol=2e-3)


def test_a_vocoder_of_several_speakers_keeps_them(tmp_path, monkeypatch):
    monkeypatch.setenv("S2UT_FP32", "1")
    settings = stock_files.VOCODER | {"multispkr": "_", "num_speakers": 3, "model_in_dim": 256}
    generator = stock_files.CodeGenerator(settings).eval()
    torch.save({"generator": generator.state_dict()}, tmp_path / "g")
    (tmp_path / "config.json").write_text(stock_files.json.dumps(settings))
    import_model(StockFiles(vocoder=tmp_path / "g"), PAIR, tmp_path / "voice")
    [wave] = Speaker(ModelFolder.open(tmp_path / "voice").vocoder("en"), CPU).speak([[1, 5]], 2)
    wanted = generator(code=torch.tensor([[1, 5]]), spkr=torch.tensor([[2]]), dur_prediction=True)
    np.testing.assert_allclose(wave, wanted.flatten().detach(), atol=1e-4)


def test_the_published_files_are_read(data, theirs, corpus, tmp_path):
    from fairseq.data.audio.feature_transforms.global_cmvn import GlobalCMVN

    folder = data / "units"
    centroids = read_kmeans(folder / "streamspeech/mhubert.km1000.layer11.pt")
    assert np.array_equal(centroids, np.load(folder / "mhubert_km1000_centroids.npy"))
    published = read_json(folder / "speech_resynthesis/hubert100_dw1.0.json")
    assert generator_config("", published) == GeneratorConfig()
    config = folder / "streamspeech/config_gcmvn.yaml"
    import_model(replace(theirs.files, config=config), PAIR, tmp_path / "model")
    frames = stock_files.log_mel(audio.read(sources(corpus)[0]))
    ours = ModelFolder.open(tmp_path / "model").blueprint().frontend()(frames)
    np.testing.assert_allclose(ours, GlobalCMVN(config.with_name("gcmvn.npz"))(frames), atol=1e-5)
    with pytest.raises(UserError, match="no data config"):
        DataConfig(folder / "fairseq/config_multitask.yaml")


def test_files_that_don_t_belong_together_are_named(theirs, imported, tmp_path):
    np.save(tmp_path / "other.npy", np.ones((5, 32)))
    np.save(tmp_path / "wide.npy", np.ones((12, 768)))
    (tmp_path / "cut.pt").write_bytes(theirs.files.checkpoint.read_bytes()[:9999])
    torch.save({"generator": {"dict.weight": torch.tensor(torch.nan)}}, tmp_path / "nan.pt")
    data = bytearray(theirs.files.checkpoint.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 200] = bytes(range(200))
    (tmp_path / "rotten.pt").write_bytes(data)
    for changes, message in [
        ({"vocoder": tmp_path / "nan.pt"}, "NaN"),
        ({"checkpoint": tmp_path / "rotten.pt"}, "rotten.pt: not a PyTorch checkpoint"),
        ({"kmeans": tmp_path / "other.npy"}, "different codebooks"),
        ({"kmeans": tmp_path / "wide.npy"}, "width 768"),
        ({"layer": None}, "go together"),
        ({"layer": 9}, "layers 1 to 3"),
        ({"checkpoint": tmp_path / "cut.pt"}, "cut.pt: not a PyTorch checkpoint"),
        ({"checkpoint": theirs.folder / "hubert.pt"}, "s2ut imports s2ut_transformer"),
        ({"vocoder": theirs.files.checkpoint}, "lacks 'generator'"),
    ]:
        with pytest.raises(UserError, match=message):
            import_model(replace(theirs.files, **changes), PAIR, tmp_path / "model")
        assert not (tmp_path / "model").exists()
    other = shutil.copytree(imported, tmp_path / "other")
    with pytest.raises(UserError, match="another model already"):
        import_model(theirs.files, Pair("mr", "en"), other)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_no_pickle_runs_its_code(tmp_path):
    trap, file = Trap(tmp_path / "sprung"), tmp_path / "file"
    kmeans = SimpleNamespace(cluster_centers_=np.eye(2), extra=trap)
    for save in (
        joblib.dump,
        *(lambda v, f, n=n: f.write_bytes(pickle.dumps(v, n)) for n in (3, 5)),
    ):
        save(kmeans, file)
        assert read_kmeans(file).tolist() == [[1, 0], [0, 1]]
    joblib.dump(SimpleNamespace(cluster_centers_=np.array([trap])), file)
    with pytest.raises(UserError, match="array of the type"):
        read_kmeans(file)
    for zipped in (True, False):
        torch.save({"w": torch.ones(1), "x": trap}, file, _use_new_zipfile_serialization=zipped)
        assert read_checkpoint(file)["w"].tolist() == [1]
    torch.jit.save(torch.jit.trace(torch.nn.ReLU(), torch.ones(1)), file)
    with pytest.raises(UserError, match="TorchScript"):
        read_checkpoint(file)
    assert not trap.path.exists()
