"""Stock fairseq's weights under our networks' names."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor

Weights = Mapping[str, Tensor]

TRANSLATOR_NAMES = [
    (r"^encoder\.subsample\.conv_layers", "subsampler.convs"),
    (r"^(source|target)_letter_decoder", r"letter_decoders.\1"),
    (r"^decoder_target_ctc_decoder\.proj", "decoder_ctc"),
    (r"\.transformer_layers\.", ".layers."),
    (r"\.embed_tokens\.", ".embed."),
    (r"\.self_attn_layer_norm\.", ".attention.norm."),
    (r"\.encoder_attn_layer_norm\.", ".cross.norm."),
    (r"\.final_layer_norm\.", ".ffn.norm."),
    (r"\.layer_norm\.", ".norm."),
    (r"\.self_attn\.", ".attention."),
    (r"\.encoder_attn\.", ".cross."),
    (r"\.(q|k|v|out)_proj\.", r".\1."),
    (r"\.fc1\.", ".ffn.up."),
    (r"\.fc2\.", ".ffn.down."),
]
# Bookkeeping, and the output layer, which is the embedding table again.
NOT_WEIGHTS = re.compile(r"\.version$|\.embed_positions\.|\.output_projection\.")
VOCODER_NAMES = [
    (r"^(conv_pre|ups|resblocks|conv_post)\.", r"generator.\1."),
    (r"^dict\.", "embed."),
    (r"^dur_predictor\.(conv\d)\.0\.", r"durations.\1."),
    (r"^dur_predictor\.", "durations."),
]


def _renamed(weights: Weights, rules: list[tuple[str, str]]) -> dict[str, Tensor]:
    result = {}
    for name, tensor in weights.items():
        for pattern, replacement in rules:
            name = re.sub(pattern, replacement, name)
        result[name] = tensor
    return result


def translator_weights(stock: Weights) -> dict[str, Tensor]:
    """For `S2UT`, from an `s2ut_transformer` with tied decoder embeddings."""
    real = {name: tensor for name, tensor in stock.items() if not NOT_WEIGHTS.search(name)}
    weights = _renamed(real, TRANSLATOR_NAMES)
    for name in [name for name in weights if ".k." in name]:
        fused = "qkv" if ".attention." in name else "kv"
        parts = [weights.pop(name.replace(".k.", f".{part}.")) for part in fused]
        weights[name.replace(".k.", f".{fused}.")] = torch.cat(parts)
    return weights


def vocoder_weights(stock: Weights) -> dict[str, Tensor]:
    """For `Vocoder`, from a `CodeGenerator`, with or without its weight norm."""
    weights = _renamed(stock, VOCODER_NAMES)
    for stem in [name.removesuffix("_v") for name in weights if name.endswith(".weight_v")]:
        direction, size = weights.pop(f"{stem}_v"), weights.pop(f"{stem}_g")
        weights[stem] = size * direction / direction.norm(dim=(1, 2), keepdim=True)
    return weights
