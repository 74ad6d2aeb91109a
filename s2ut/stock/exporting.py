"""Writing a model, and its corpus, as stock fairseq reads them."""

import io
import shlex
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import yaml
from safetensors.torch import load_file

from s2ut.audio import sources
from s2ut.audio.filterbank import log_mel
from s2ut.audio.pauses import at_least, trim
from s2ut.batching import map_threads
from s2ut.corpora import manifests
from s2ut.corpora.rows import Utterance
from s2ut.errors import UserError
from s2ut.formats.arrays import ArrayStore
from s2ut.formats.files import read_json, read_yaml, write_json, write_text
from s2ut.inference.model_folder import NETWORK, VOCODER, VOCODER_SETTINGS, ModelFolder
from s2ut.models.config import GeneratorConfig, S2UTConfig
from s2ut.models.fairseq_weights import stock_translator_weights, stock_vocoder_weights
from s2ut.models.registry import from_fields
from s2ut.pretrained.frontend import SHORTEST
from s2ut.progress import track
from s2ut.recipe.compose import load_settings
from s2ut.recipe.config import Settings
from s2ut.recipe.prepare import corpus_root, prepare_corpus
from s2ut.recipe.target import TargetSide
from s2ut.recipe.units import unit_source
from s2ut.recipe.workspace import Workspace
from s2ut.scoring.kept import SETTINGS
from s2ut.stock.settings import FIXED, generator_options, translator_options

CHECKPOINT, CONFIG = "checkpoint.pt", "config.yaml"
MOST_UNITS = 6000


def write_manifest(
    path: Path, rows: Iterable[tuple[str, np.ndarray, Sequence[int], str, str]]
) -> None:
    """`rows`: each one's id, filterbanks, units, and source and target text."""
    lines, archive = [[*manifests.COLUMNS, *manifests.TASKS]], path.with_suffix(".zip")
    with archive.open("wb") as file, zipfile.ZipFile(file, "w") as zipped:
        for number, (id, frames, units, *texts) in enumerate(rows):
            np.save(data := io.BytesIO(), frames.astype(np.float32))
            zipped.writestr(f"{number}.npy", data.getvalue())
            place = f"{archive.name}:{file.tell() - data.tell()}:{data.tell()}"
            lines.append(
                [id, place, str(len(frames)), " ".join(map(str, units)), str(len(units)), *texts]
            )
    # Stock reads with no quoting, so a text stays as it is but for its tabs and line breaks.
    write_text(path, "".join("\t".join(" ".join(c.split()) for c in line) + "\n" for line in lines))


def _exportable(model: ModelFolder) -> S2UTConfig:
    blueprint = model.part("direct").blueprint()
    config = blueprint.config
    if not isinstance(config, S2UTConfig):
        raise UserError(
            f"{model.path} is a {config.kind} model. Stock fairseq has only model=s2ut."
        )
    unlike = {
        "a pretrained encoder": blueprint.pretrained,
        "several directions": len(model.pairs) > 1,
        "model.subsampler=planar": config.subsampler != "gated",
        "model.normalisation=soft": config.normalisation == "soft",
        "model.encoder.conv_kernel": config.encoder.conv_kernel,
    }
    if found := [name for name, has in unlike.items() if has]:
        raise UserError(f"{model.path} has {found[0]}, which stock fairseq's S2UT lacks")
    return config


def _write_checkpoint(
    model: ModelFolder, config: S2UTConfig, task: dict[str, Any], path: Path
) -> None:
    """Of plain dictionaries, which PyTorch's safe loader accepts."""
    model.verify(NETWORK)
    options = FIXED | translator_options(config)
    options |= {"share_decoder_input_output_embed": config.tied, "_name": options["arch"]}
    positions = {"max_source_positions": 60_000, "max_target_positions": MOST_UNITS}
    own = load_file(model.path / NETWORK)
    weights = {k: v for k, v in own.items() if not k.startswith(("letter_decoders", "decoder_ctc"))}
    history = {
        "criterion_name": "",
        "optimizer_name": "",
        "lr_scheduler_state": {},
        "num_updates": 0,
    }
    state = {
        "model": stock_translator_weights(weights),
        "cfg": {"model": options | positions, "task": task | positions},
        "optimizer_history": [history],
        "extra_state": {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}},
    }
    torch.save(state, path)


def _write_vocoder(model: ModelFolder, clusters: int, folder: Path) -> bool:
    """Returns whether stock has a generator of this shape."""
    [language] = model.languages
    stored = read_json(model.voice(language) / VOCODER_SETTINGS)
    config = from_fields(GeneratorConfig, stored["generator"])
    if config.kind != "hifigan" or len(config.resblock_dilations) != 3:
        return False
    weights = stock_vocoder_weights(load_file(model.voice(language) / VOCODER))
    torch.save({"generator": weights}, folder / "vocoder.pt")
    write_json(folder / "vocoder.json", generator_options(config, clusters, len(stored["voices"])))
    return True


def _corpus_settings(model: ModelFolder, words: Sequence[str], spare: Path) -> Settings | None:
    """The corpus that the words name, or else that of the run which holds the model."""
    if stray := [word for word in words if not word.startswith(("corpus.", "units.encoder="))]:
        raise UserError(f"{stray[0]}: export-fairseq takes only corpus.* and units.encoder")
    run, named = model.path.parent, any(word.startswith("corpus.root=") for word in words)
    saved = read_yaml(run / SETTINGS) if (run / SETTINGS).exists() else None
    usual = [f"pair={model.pairs[0]}", "corpus.root=."]
    settings = load_settings([*usual, f"vocoder.model={model.path}", f"out={spare}", *words])
    if saved is None:
        return settings if named else None
    corpus = settings.corpus if named else from_fields(type(settings.corpus), saved["corpus"])
    units = replace(settings.units, encoder=settings.units.encoder or saved["units"]["encoder"])
    return replace(settings, corpus=corpus, units=units, work=saved["work"] or str(run))


def _write_corpus(settings: Settings, folder: Path) -> list[str]:
    """Returns its splits."""
    workspace = Workspace(settings.folder(), settings.work_folder())
    [pair] = settings.directions()
    root = corpus_root(workspace, settings, pair)
    corpus = prepare_corpus(workspace, settings, pair, root, lambda: None)
    source = unit_source(settings, pair.target)
    side = TargetSide(workspace, settings, pair.target, {pair: corpus}, source)
    side.extract_units(lambda: "")

    def frames(row: Utterance) -> np.ndarray:
        assert row.source
        speech = sources.read(Path(row.source.path))
        return log_mel(at_least(trim(speech), SHORTEST)) if speech.ndim == 1 else speech

    for split, rows in corpus.items():
        store = ArrayStore(side.stores[split])
        rows = [u for u in rows if u.source and (u.units_key or split == "test")]
        # Stock needs a target in every row, though decoding doesn't read it.
        units = (store[u.units_key][:, 0].tolist() if u.units_key else [0] for u in rows)
        heard = track(map_threads(frames, rows), f"features of {split}", len(rows))
        cells = zip(rows, heard, units, strict=True)
        write_manifest(
            folder / f"{split}.tsv", ((u.id, f, n, u.src_text, u.tgt_text) for u, f, n in cells)
        )
    return list(corpus)


def _write_data_config(config: S2UTConfig, folder: Path, out: Path, has_vocoder: bool) -> None:
    names = ["utterance_cmvn" if config.normalisation == "cmvn" else "global_cmvn"]
    fields: dict[str, Any] = {"audio_root": str(out), "input_feat_per_channel": sources.BINS}
    fields["feature_transforms"] = {"*": names}
    if config.normalisation == "global":
        mean, std = np.array(config.statistics, np.float32).reshape(2, -1)
        np.savez(folder / "gcmvn.npz", mean=mean, std=std)
        fields["global_cmvn"] = {"stats_npz_path": str(out / "gcmvn.npz")}
    if has_vocoder:
        files = {"checkpoint": "vocoder.pt", "config": "vocoder.json"}
        fields["vocoder"] = {"type": "code_hifigan", **files}
    write_text(folder / CONFIG, yaml.safe_dump(fields, allow_unicode=True))


def export_model(run: Path, out: Path, words: Sequence[str] = ()) -> str:
    """Fill the new folder `out`. Returns the command with which stock decodes what is there."""
    model, out = ModelFolder.open(run), out.absolute()
    config, [language], search = _exportable(model), model.languages[:1], model.search()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} holds files already. Use another --out.")
    clusters = len(model.codebook(language))
    task = {"_name": "speech_to_speech", "task": "speech_to_speech", "data": str(out)}
    options = {"config_yaml": CONFIG, "target_is_code": True, "target_code_size": clusters}
    options |= {"vocoder": "code_hifigan", "n_frames_per_step": 1, "eval_inference": False}
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as temporary:
        (folder := Path(temporary, "export")).mkdir()
        settings = _corpus_settings(model, words, Path(temporary, "work"))
        splits = _write_corpus(settings, folder) if settings else ["test"]
        _write_checkpoint(model, config, task | options, folder / CHECKPOINT)
        _write_data_config(config, folder, out, _write_vocoder(model, clusters, folder))
        folder.replace(out)
    decoding = f"""--config-yaml {CONFIG} --task speech_to_speech --target-is-code
        --target-code-size {clusters} --vocoder code_hifigan --gen-subset {splits[-1]}
        --beam {search.beam} --lenpen {search.length_penalty} --max-len-a {search.max_len_a}
        --max-len-b {search.max_len_b} --unkpen 1e9 --batch-size 1
        --required-batch-size-multiple 1"""
    return shlex.join(
        ["fairseq-generate", str(out), "--path", str(out / CHECKPOINT), *decoding.split()]
    )
