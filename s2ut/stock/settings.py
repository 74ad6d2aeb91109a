"""Our networks' sizes in stock fairseq's words, both ways."""

from typing import Any

from s2ut.errors import UserError
from s2ut.formats.pickles import plain
from s2ut.models.config import EncoderConfig, GeneratorConfig, S2UTConfig, StackConfig
from s2ut.units.runs import HOP

ARCHITECTURES = ("s2ut_transformer", "s2ut_transformer_fisher")
STACK = {
    "layers": "layers",
    "width": "embed_dim",
    "ffn": "ffn_embed_dim",
    "heads": "attention_heads",
}
FIXED = {
    "activation_fn": "relu",
    "conv_kernel_sizes": "5,5",
    "conv_version": "s2t_transformer",
    "decoder_learned_pos": False,
    "decoder_normalize_before": True,
    "encoder_normalize_before": True,
    "input_channels": 1,
    "input_feat_per_channel": 80,
    "layernorm_embedding": False,
    "n_frames_per_step": 1,
    "no_scale_embedding": False,
    "no_token_positional_embeddings": False,
    "target_speaker_embed": False,
}
"""Options of stock's model for which ours has only the published value."""
GENERATOR = {
    "embedding": "embedding_dim",
    "channels": "upsample_initial_channel",
    "upsample_rates": "upsample_rates",
    "upsample_kernels": "upsample_kernel_sizes",
    "resblock_kernels": "resblock_kernel_sizes",
}


def saved_settings(checkpoint: dict[str, Any], group: str) -> dict[str, Any]:
    """Those of the `model` or the `task`. Early checkpoints have one namespace for all."""
    if checkpoint.get("args") is not None:
        return plain(checkpoint["args"])
    return plain(checkpoint["cfg"])[group]


def require(name: str, settings: dict[str, Any], fixed: dict[str, Any]) -> None:
    for option, wanted in fixed.items():
        if settings.get(option) not in (wanted, None):
            raise UserError(f"{name} has {option}={settings[option]}. s2ut has only {wanted}.")


def translator_config(name: str, stock: dict[str, Any]) -> S2UTConfig:
    if (architecture := stock.get("arch") or stock.get("_name")) not in ARCHITECTURES:
        raise UserError(f"{name} is a {architecture}. s2ut imports {' and '.join(ARCHITECTURES)}.")
    require(name, stock, FIXED)
    dropout = {"dropout": stock["dropout"], "inner_dropout": stock["attention_dropout"]}
    encoder, decoder = (
        {ours: stock[f"{part}_{theirs}"] for ours, theirs in STACK.items()} | dropout
        for part in ("encoder", "decoder")
    )
    return S2UTConfig(
        encoder=EncoderConfig(**encoder),
        decoder=StackConfig(**decoder),
        subsampler_channels=stock["conv_channels"],
        tied=bool(stock["share_decoder_input_output_embed"]),
    )


def stack_options(stack: StackConfig, part: str) -> dict[str, Any]:
    sizes = {f"{part}_{theirs}": getattr(stack, ours) for ours, theirs in STACK.items()}
    return sizes | {
        "dropout": stack.dropout,
        "attention_dropout": stack.inner_rate(),
        "activation_dropout": stack.inner_rate(),
    }


def translator_options(config: S2UTConfig) -> dict[str, Any]:
    options = stack_options(config.encoder, "encoder") | stack_options(config.decoder, "decoder")
    return options | {"arch": ARCHITECTURES[1], "conv_channels": config.subsampler_channels}


def generator_config(name: str, stock: dict[str, Any]) -> GeneratorConfig:
    plain_units = {"resblock": "1", "f0": False, "embedder_params": None}
    require(name, stock, plain_units | {"code_hop_size": HOP, "sampling_rate": 16000})
    if not (durations := stock.get("dur_predictor_params")):
        raise UserError(f"{name} has no duration predictor, which S2UT's collapsed units need")
    dilations, *others = stock["resblock_dilation_sizes"]
    if any(other != dilations for other in others):
        raise UserError(f"{name} has other dilations for each kernel. s2ut has the same for all.")
    return GeneratorConfig(
        **{ours: stock[theirs] for ours, theirs in GENERATOR.items()},
        resblock_dilations=dilations,
        duration_channels=durations["var_pred_hidden_dim"],
        duration_dropout=durations["var_pred_dropout"],
    )


def generator_options(config: GeneratorConfig, clusters: int, voices: int = 1) -> dict[str, Any]:
    return {
        **{theirs: getattr(config, ours) for ours, theirs in GENERATOR.items()},
        "resblock_dilation_sizes": [config.resblock_dilations] * len(config.resblock_kernels),
        "num_embeddings": clusters,
        "model_in_dim": config.embedding * (2 if voices > 1 else 1),
        **({"multispkr": "_", "num_speakers": voices} if voices > 1 else {}),
        "dur_predictor_params": {
            "encoder_embed_dim": config.embedding,
            "var_pred_hidden_dim": config.duration_channels,
            "var_pred_kernel_size": 3,
            "var_pred_dropout": config.duration_dropout,
        },
    }
