"""Full-size models with random weights, each set to speak for as long as it hears."""

import random
import string
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from s2ut.formats.files import write_json
from s2ut.inference import model_folder as folders
from s2ut.inference.config import SearchConfig
from s2ut.inference.publishing import package
from s2ut.models.config import GeneratorConfig, S2UTConfig
from s2ut.models.fairseq_weights import translator_weights, vocoder_weights
from s2ut.models.layers import MeanDurationPredictor
from s2ut.models.registry import Blueprint
from s2ut.models.symbols import Target
from s2ut.models.transformer import Decoder
from s2ut.models.vocoder import Vocoder
from s2ut.models.weights import save_weights
from s2ut.pretrained.hub import transformers
from s2ut.pretrained.speech_encoders import EncoderSpec
from s2ut.recipe.compose import load_settings
from s2ut.text.vocabulary import SPECIALS, Vocabulary
from s2ut.units.codebook import FILE, Codebook
from tools.bench import stock

UNITS_A_SECOND = 25  # of two frames each
CODEBOOK = Codebook(np.random.default_rng(0).standard_normal((100, 768), np.float32), "", "", 6)
TARGET = Target("en", CODEBOOK.fingerprint, 100)
HIFIGAN = {
    "upsample_rates": [5, 4, 4, 2, 2],
    "upsample_kernel_sizes": [11, 8, 8, 4, 4],
    "upsample_initial_channel": 512,
    "resblock_kernel_sizes": [3, 7, 11],
    "resblock_dilation_sizes": [[1, 3, 5]] * 3,
    "num_embeddings": 100,
    "embedding_dim": 128,
    "model_in_dim": 128,
    "dur_predictor_params": {
        "encoder_embed_dim": 128,
        "var_pred_hidden_dim": 128,
        "var_pred_kernel_size": 3,
        "var_pred_dropout": 0.5,
    },
}
"""The published unit HiFi-GAN, as stock fairseq wants it described."""


def sentence(letters: int, rng: random.Random) -> str:
    return " ".join("".join(rng.choices(string.ascii_lowercase, k=4)) for _ in range(letters // 5))


def _forbid(embedding: torch.Tensor, norm: nn.LayerNorm, symbols: list[int]) -> None:
    """Give a tied decoder a bias against these symbols, by holding one of its outputs at 1."""
    norm.weight[0], norm.bias[0] = 0, 1
    embedding[:, 0] = 0
    embedding[symbols, 0] = -30


def _lasting(predictor: nn.Module, frames: int) -> None:
    projection: Any = predictor.proj
    projection.weight.zero_()
    projection.bias.fill_(np.log(frames + (not isinstance(predictor, MeanDurationPredictor))))


def _publish(
    folder: Path,
    blueprint: Blueprint,
    weights: dict[str, torch.Tensor],
    generator: GeneratorConfig,
    vocoder: dict[str, torch.Tensor],
    search: SearchConfig,
) -> None:
    """The vocabularies already lie in `folder`."""
    (folder / "en").mkdir(exist_ok=True)
    save_weights(folder / folders.NETWORK, weights, [TARGET.codebook])
    save_weights(folder / "en" / folders.VOCODER, vocoder, [TARGET.codebook])
    write_json(folder / "en" / folders.VOCODER_SETTINGS, {"generator": generator, "voices": []})
    CODEBOOK.save(folder / "en" / FILE)
    manifest = {"kind": "direct", "pairs": ["xx-en"], "longest_seconds": 30, "made_from": {}}
    manifest |= {"network": asdict(blueprint), "search": asdict(search)}
    write_json(folder / folders.MANIFEST, package(manifest, {})[folders.MANIFEST])


def stock_words(folder: Path) -> list[str]:
    return stock.model_arguments(folder / "stock", S2UTConfig(), 100)


@torch.no_grad()
def write_published(folder: Path) -> None:
    """The published S2UT and HiFi-GAN: in `stock` as its checkpoints, and in `s2ut` as ours."""
    from fairseq import options, tasks
    from fairseq.dataclass.utils import convert_namespace_to_omegaconf
    from fairseq.models.text_to_speech.codehifigan import CodeGenerator

    torch.manual_seed(0)
    data, ours = folder / "stock", folder / "s2ut"
    ours.mkdir(parents=True, exist_ok=True)
    letters = Vocabulary.learn([sentence(2000, random.Random(0))])
    for side in ("source", "target"):
        (ours / f"{side}.spm").write_bytes(letters.model)
    stock.write_tasks(data, S2UTConfig(), {"source": letters, "target": letters})
    stock.write_config(data)
    args = options.parse_args_and_arch(options.get_training_parser(), stock_words(folder))
    model = tasks.setup_task(args).build_model(args)
    for name, weight in model.decoder.layers.named_parameters():
        if weight.ndim > 1 and "norm" not in name:  # else a tied decoder only repeats its input
            weight *= 4
    _forbid(model.decoder.embed_tokens.weight, model.decoder.layer_norm, [0, 2, 3])
    history = {
        "criterion_name": "",
        "optimizer_name": "",
        "lr_scheduler_state": {},
        "num_updates": 0,
    }
    checkpoint: dict[str, Any] = {"model": model.state_dict(), "optimizer_history": [history]}
    checkpoint |= {
        "cfg": convert_namespace_to_omegaconf(args),
        "extra_state": {"train_iterator": {}},
    }
    torch.save(checkpoint, data / "checkpoint.pt")
    generator = CodeGenerator(HIFIGAN)
    _lasting(generator.dur_predictor, 50 // UNITS_A_SECOND)
    torch.save({"generator": generator.state_dict()}, data / "vocoder.pt")
    write_json(data / "vocoder.json", HIFIGAN)
    _publish(
        ours,
        Blueprint(S2UTConfig(), [TARGET], None),
        translator_weights(model.state_dict()),
        GeneratorConfig(),
        vocoder_weights(generator.state_dict()),
        SearchConfig(max_len_a=UNITS_A_SECOND / 100, max_len_b=0),
    )


@torch.no_grad()
def write_two_pass(folder: Path, pretrained: bool) -> None:
    """`recipe=best`, on w2v-BERT or from scratch. A subword is four letters of 60 ms."""
    torch.manual_seed(0)
    folder.mkdir(parents=True, exist_ok=True)
    condition = "unconstrained" if pretrained else "constrained"
    settings = load_settings(
        ["pair=xx-en", "corpus.root=.", "recipe=best", f"condition={condition}"]
    )
    config, rng, library, spec = settings.model, random.Random(0), transformers(), None
    if pretrained:
        encoder = library.Wav2Vec2BertConfig(num_hidden_layers=config.pretrained.layers)
        spec = EncoderSpec(encoder.to_diff_dict(), library.SeamlessM4TFeatureExtractor().to_dict())
    for side, size in config.vocabulary_sizes().items():
        (folder / f"{side}.spm").write_bytes(Vocabulary.learn([sentence(3000, rng)], size).model)
    blueprint = Blueprint(config, [TARGET], spec)
    network: Any = blueprint.build(folder)
    decoder: Decoder = network.decoder
    others = [i for i, s in enumerate(network.subwords.symbols) if len(s) != 4 or s in SPECIALS]
    _forbid(decoder.embed.weight, decoder.norm, others)
    _lasting(network.text_to_unit.durations, 3)
    network.text_to_unit.since_start.weight *= 100  # so that no two neighbouring frames are alike
    vocoder = Vocoder(settings.vocoder.generator, 100)
    _lasting(vocoder.durations, 1)
    search = SearchConfig(
        settings.translate.beam, max_len_a=50 / 12 / 100 / network.LENGTH_SHARE, max_len_b=0
    )
    _publish(
        folder,
        blueprint,
        network.state_dict(),
        settings.vocoder.generator,
        vocoder.state_dict(),
        search,
    )
