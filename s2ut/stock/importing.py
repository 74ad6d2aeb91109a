"""Making a model folder from stock fairseq's checkpoints."""

import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from torch import nn

from s2ut.errors import UserError
from s2ut.formats.arrays import read_matrix
from s2ut.formats.files import file_digest, read_json, write_json
from s2ut.formats.pickles import read_checkpoint, read_kmeans, reading
from s2ut.inference import model_folder as folders
from s2ut.inference.card import licences
from s2ut.inference.config import SearchConfig
from s2ut.inference.publishing import check_replaceable, is_published, package, publish
from s2ut.models.fairseq_weights import Weights, translator_weights, vocoder_weights
from s2ut.models.registry import Blueprint
from s2ut.models.symbols import Target
from s2ut.models.vocoder import Vocoder
from s2ut.models.weights import save_weights, without_initialising
from s2ut.pretrained.hub import identity, public_name
from s2ut.pretrained.speech_encoders import describe_encoder
from s2ut.stock.data_config import DataConfig
from s2ut.stock.hubert import convert_hubert
from s2ut.stock.settings import generator_config, saved_settings, translator_config
from s2ut.text.languages import Pair
from s2ut.text.vocabulary import SPECIALS
from s2ut.units.codebook import FILE, Codebook

USUAL_SECONDS = 15.0


@dataclass(frozen=True)
class StockFiles:
    checkpoint: Path | None = None
    config: Path | None = None
    vocoder: Path | None = None
    vocoder_config: Path | None = None
    hubert: str | None = None
    """A checkpoint, or a hub name or folder."""
    kmeans: Path | None = None
    layer: int | None = None


def _codebook(files: StockFiles, clusters: int, folder: Path) -> Codebook:
    assert files.vocoder
    if not (files.hubert and files.kmeans and files.layer):
        return Codebook(np.zeros((clusters, 0), np.float32), "", file_digest(files.vocoder), 0)
    centroids = (read_matrix if files.kmeans.suffix.lower() == ".npy" else read_kmeans)(
        files.kmeans
    )
    if len(centroids) != clusters:
        raise UserError(
            f"{files.kmeans} has {len(centroids)} clusters, but {files.vocoder} speaks {clusters} "
            "units. They are from different codebooks."
        )
    encoder = files.hubert
    if Path(encoder).is_file() or Path(encoder).suffix.startswith(".pt"):
        convert_hubert(Path(encoder), files.layer, folder / folders.HUBERT)
        encoder = str(folder / folders.HUBERT)
    elif Path(encoder).is_dir():
        others = shutil.ignore_patterns(".*", "*.py", "*.pt", "*.h5", "*.msgpack")
        describe_encoder(encoder, files.layer, "--hubert")
        encoder = str(shutil.copytree(encoder, folder / folders.HUBERT, ignore=others))
    width = describe_encoder(encoder, files.layer, "--hubert").config["hidden_size"]
    if centroids.shape[1] != width:
        raise UserError(
            f"{files.kmeans} is for features of width {centroids.shape[1]}, but those of "
            f"{files.hubert} have {width}"
        )
    return Codebook(centroids, public_name(encoder), identity(encoder), files.layer)


def _load(network: nn.Module, weights: Weights) -> None:
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise ValueError("some of its weights are NaN, as after a training that diverged")
    network.load_state_dict(weights)


def _vocoder(weights: Path, settings: Path, folder: Path) -> Vocoder:
    """Its settings are left in `folder`."""
    stock = read_json(settings)
    with reading(settings, "a unit HiFi-GAN's settings"):
        config = generator_config(str(settings), stock)
        voices = stock.get("num_speakers", 200) if stock.get("multispkr") else 0
        with without_initialising():
            vocoder = Vocoder(config, stock["num_embeddings"], voices)
    with reading(weights, f"the generator of {settings.name}, or none"):
        _load(vocoder, vocoder_weights(read_checkpoint(weights)["generator"]))
    names = list(map(str, range(voices))) if voices > 1 else []
    write_json(folder / folders.VOCODER_SETTINGS, {"generator": config, "voices": names})
    return vocoder


def _translator(path: Path, data: DataConfig, target: Target, folder: Path) -> Blueprint:
    """Its weights are left in `folder`, without the auxiliary tasks', which have other letters."""
    normalisation, checkpoint = data.normalisation(), read_checkpoint(path)
    with reading(path, "an S2UT checkpoint"):
        config = translator_config(str(path), saved_settings(checkpoint, "model"))
        stock = {
            k: v for k, v in checkpoint["model"].items() if k.startswith(("encoder.", "decoder."))
        }
        if (units := len(stock["decoder.embed_tokens.weight"]) - len(SPECIALS)) != target.clusters:
            raise UserError(
                f"{path} writes {units} units, but the vocoder speaks {target.clusters}. "
                "They are from different codebooks."
            )
        blueprint = Blueprint(replace(config, **normalisation), [target], None)
        with without_initialising():
            network = blueprint.build(folder)
        _load(network, translator_weights(stock, config.tied))
    save_weights(folder / folders.NETWORK, network.state_dict(), [target.codebook])
    return blueprint


def _completed(files: StockFiles, data: DataConfig | None) -> StockFiles:
    """With the vocoder's files, where only the data config or their places tell them."""
    if files.checkpoint and not data:
        raise UserError("--checkpoint needs --config, which says how its features were made")
    if len({files.hubert is None, files.kmeans is None, files.layer is None}) > 1:
        raise UserError(
            "--hubert, --kmeans and --layer go together. The layer is the one that was clustered: "
            "6 for HuBERT base's 100 units, and 11 for mHuBERT's 1,000."
        )
    if files.vocoder:
        return replace(
            files, vocoder_config=files.vocoder_config or files.vocoder.with_name("config.json")
        )
    if not data or not (vocoder := data.file("vocoder", "checkpoint")) or not vocoder.is_file():
        raise UserError("Name the unit HiFi-GAN with --vocoder, and its JSON with --vocoder-config")
    settings = files.vocoder_config or data.file("vocoder", "config")
    return _completed(replace(files, vocoder=vocoder, vocoder_config=settings), data)


def import_model(files: StockFiles, pair: Pair, out: Path, longest: float | None = None) -> float:
    """With no checkpoint, the folder is a vocoder. Returns the seconds that it takes whole."""
    data = DataConfig(files.config) if files.config else None
    files, longest = _completed(files, data), longest or (data.longest_seconds() if data else None)
    assert files.vocoder and files.vocoder_config
    check_replaceable(out)
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (voice := folder / pair.target).mkdir()
        vocoder = _vocoder(files.vocoder, files.vocoder_config, voice)
        codebook = _codebook(files, vocoder.embed.num_embeddings, folder)
        codebook.save(voice / FILE)
        save_weights(voice / folders.VOCODER, vocoder.state_dict(), [codebook.fingerprint])
        target = Target(pair.target, codebook.fingerprint, len(codebook))
        manifest: dict[str, Any] = {
            "kind": "vocoder",
            "pairs": [str(Pair(pair.target, pair.target))],
            "network": {"targets": [asdict(target)]},
        }
        if files.checkpoint and data:
            network = asdict(_translator(files.checkpoint, data, target, folder))
            manifest = {"kind": "direct", "pairs": [str(pair)], "network": network}
            manifest |= {"search": asdict(SearchConfig()), "normalised": ["source", "target"]}
        given = {
            part: getattr(files, part) for part in ("checkpoint", "vocoder", "hubert", "kmeans")
        }
        manifest["longest_seconds"] = longest or USUAL_SECONDS
        manifest["made_from"] = {
            "corpora": {},
            "public_corpora": [],
            "licences": licences(public_name(str(name)) for name in given.values() if name),
            "outside": [
                f"imported {k}={public_name(str(name))}" for k, name in given.items() if name
            ],
            "units": {pair.target: codebook.origin()},
        }
        found = {
            p.relative_to(folder).as_posix(): p for p in sorted(folder.rglob("*")) if p.is_file()
        }
        packaged = package(manifest, {**found})
        if (out / folders.MANIFEST).exists() and not is_published(out, packaged):
            raise UserError(f"{out} is another model already. Use another --out, or delete it.")
        out.absolute().parent.mkdir(parents=True, exist_ok=True)
        publish(out.absolute(), packaged)
    return manifest["longest_seconds"]
