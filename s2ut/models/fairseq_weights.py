"""Stock fairseq's weights under our networks' names, and back."""

import re
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

Weights = Mapping[str, Tensor]
Names = Iterable[tuple[str, str]]
"""Parts of names between dots, stock's and ours. They are replaced in this order either way."""

TRANSLATOR_NAMES = [
    ("encoder.subsample.conv_layers", "subsampler.convs"),
    *((f"{side}_letter_decoder", f"letter_decoders.{side}") for side in ("source", "target")),
    ("decoder_target_ctc_decoder.proj", "decoder_ctc"),
    ("encoder.transformer_layers", "encoder.layers"),
    ("decoder.output_projection", "decoder.out"),
    ("embed_tokens", "embed"),
    ("self_attn_layer_norm", "attention.norm"),
    ("encoder_attn_layer_norm", "cross.norm"),
    ("final_layer_norm", "ffn.norm"),
    ("layer_norm", "norm"),
    ("self_attn", "attention"),
    ("encoder_attn", "cross"),
    *((f"{part}_proj", part) for part in ("q", "k", "v", "out")),
    ("fc1", "ffn.up"),
    ("fc2", "ffn.down"),
]
BOOKKEEPING = re.compile(r"\.version$|\.embed_positions\.")
GENERATOR_PARTS = ("conv_pre", "ups", "resblocks", "conv_post")
VOCODER_NAMES = [
    *((part, f"generator.{part}") for part in GENERATOR_PARTS),
    ("dict", "embed"),
    ("spkr", "voices"),
    *((f"dur_predictor.conv{n}.0", f"durations.conv{n}") for n in (1, 2)),
    ("dur_predictor", "durations"),
]


def renamed(weights: Weights, names: Names) -> dict[str, Tensor]:
    keys = [f".{key}." for key in weights]
    for old, new in names:
        keys = [key.replace(f".{old}.", f".{new}.") for key in keys]
    return {key[1:-1]: tensor for key, tensor in zip(keys, weights.values(), strict=True)}


def _backwards(names: Names) -> Names:
    return [(ours, stock) for stock, ours in names]


def translator_weights(stock: Weights, tied: bool = True) -> dict[str, Tensor]:
    """For `S2UT`, from an `s2ut_transformer`. A tied output layer is the embedding table again."""
    real = {
        name: tensor
        for name, tensor in stock.items()
        if not BOOKKEEPING.search(name) and not (tied and ".output_projection." in name)
    }
    weights = renamed(real, TRANSLATOR_NAMES)
    for name in [name for name in weights if ".k." in name]:
        fused = "qkv" if ".attention." in name else "kv"
        parts = [weights.pop(name.replace(".k.", f".{part}.")) for part in fused]
        weights[name.replace(".k.", f".{fused}.")] = torch.cat(parts)
    return weights


def stock_translator_weights(ours: Weights) -> dict[str, Tensor]:
    weights = {"decoder.out.weight": ours["decoder.embed.weight"], **ours}
    for fused in ("qkv", "kv"):
        for name in [name for name in weights if f".{fused}." in name]:
            for part, tensor in zip(fused, weights.pop(name).chunk(len(fused)), strict=True):
                weights[name.replace(f".{fused}.", f".{part}.")] = tensor.clone()
    # fairseq's last release needs these, and its later code passes over the first two.
    marks = {
        f"{side}.embed_positions._float_tensor": torch.zeros(1) for side in ("encoder", "decoder")
    }
    marks["decoder.version"] = torch.tensor([3.0])
    return renamed(weights, _backwards(TRANSLATOR_NAMES)) | marks


def vocoder_weights(stock: Weights) -> dict[str, Tensor]:
    """For `Vocoder`, from a `CodeGenerator`, with or without its weight norm."""
    weights = renamed(stock, VOCODER_NAMES)
    for stem in [name.removesuffix("_v") for name in weights if name.endswith(".weight_v")]:
        direction, size = weights.pop(f"{stem}_v"), weights.pop(f"{stem}_g")
        weights[stem] = size * direction / direction.norm(dim=(1, 2), keepdim=True)
    return weights


def stock_vocoder_weights(ours: Weights) -> dict[str, Tensor]:
    weights = renamed(ours, _backwards(VOCODER_NAMES))
    for name in [n for n in weights if n.startswith(GENERATOR_PARTS) and n.endswith(".weight")]:
        direction = weights[f"{name}_v"] = weights.pop(name)
        weights[f"{name}_g"] = direction.norm(dim=(1, 2), keepdim=True)
    return weights
