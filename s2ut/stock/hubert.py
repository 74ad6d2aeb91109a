"""A fairseq HuBERT checkpoint as a folder in the hub's format."""

import re
from pathlib import Path

import torch

from s2ut.errors import UserError
from s2ut.formats.pickles import read_checkpoint, reading
from s2ut.models.fairseq_weights import renamed
from s2ut.models.hubert import hubert_model
from s2ut.pretrained.hub import transformers
from s2ut.stock.settings import require, saved_settings

POSITIONS = "encoder.pos_conv_embed.conv"
NAMES = [
    ("mask_emb", "masked_spec_embed"),
    ("post_extract_proj", "feature_projection.projection"),
    ("encoder.pos_conv.0", POSITIONS),
    ("weight_g", "parametrizations.weight.original0"),
    ("weight_v", "parametrizations.weight.original1"),
    ("self_attn", "attention"),
    ("self_attn_layer_norm", "layer_norm"),
    ("fc1", "feed_forward.intermediate_dense"),
    ("fc2", "feed_forward.output_dense"),
]
FIXED = {"activation_fn": "gelu", "layer_type": "transformer", "pos_conv_depth": 1}


def _convolutions(text: str) -> list[list[int]]:
    """Each one's channels, kernel and stride. fairseq gets them by running the text as Python.

    >>> _convolutions("[(512,10,5)] + [(512, 3, 2)] * 2")
    [[512, 10, 5], [512, 3, 2], [512, 3, 2]]
    """
    found = re.findall(r"\((\d+),(\d+),(\d+)\)(?:\]\*(\d\d?))?", text.replace(" ", ""))
    return [list(map(int, sizes)) for *sizes, times in found for _ in range(int(times or 1))]


def convert_hubert(path: Path, layer: int, folder: Path) -> None:
    """Save its layers up to `layer`, which are all that units need."""
    checkpoint = read_checkpoint(path)
    with reading(path, "a HuBERT checkpoint"):
        stock, task = (saved_settings(checkpoint, group) for group in ("model", "task"))
        require(str(path), stock, FIXED)
        channels, kernels, strides = zip(*_convolutions(stock["conv_feature_layers"]), strict=True)
        if not 1 <= layer <= stock["encoder_layers"]:
            raise UserError(
                f"{path} has layers 1 to {stock['encoder_layers']}, so no --layer {layer}"
            )
        model = hubert_model(
            {
                "num_hidden_layers": layer,
                "hidden_size": stock["encoder_embed_dim"],
                "intermediate_size": stock["encoder_ffn_embed_dim"],
                "num_attention_heads": stock["encoder_attention_heads"],
                **{"conv_dim": channels, "conv_kernel": kernels, "conv_stride": strides},
                "conv_bias": stock["conv_bias"],
                "feat_extract_norm": "layer"
                if stock["extractor_mode"] == "layer_norm"
                else "group",
                "do_stable_layer_norm": stock["layer_norm_first"],
                "num_conv_pos_embeddings": stock["conv_pos"],
                "num_conv_pos_embedding_groups": stock["conv_pos_groups"],
            }
        )
        names = [
            (f"conv_layers.{number}.{old}", f"conv_layers.{number}.{new}")
            for number in range(len(channels))
            for old, new in (("0", "conv"), ("2.1", "layer_norm"), ("2", "layer_norm"))
        ]
        weights = {
            # It has no projection where the widths agree.
            "feature_projection.projection.weight": torch.eye(channels[-1]),
            "feature_projection.projection.bias": torch.zeros(channels[-1]),
        }
        for name, tensor in renamed(checkpoint["model"], [*names, *NAMES]).items():
            weights[re.sub("^layer_norm", "feature_projection.layer_norm", name)] = tensor
        model.load_state_dict({name: weights[name] for name in model.state_dict()})
        normalises = bool(task.get("normalize"))
    model.save_pretrained(folder)
    transformers().Wav2Vec2FeatureExtractor(do_normalize=normalises).save_pretrained(folder)
