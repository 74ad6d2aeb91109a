"""Hub speech encoders behind one interface, run so that none of them sees a batch's padding."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from s2ut.devices import bf16_on_cpu
from s2ut.errors import UserError
from s2ut.pretrained.hub import load_part, load_weights, loading, transformers


@dataclass(frozen=True)
class EncoderSpec:
    """An encoder without its weights, as JSON."""

    config: dict[str, Any]
    preprocessor: dict[str, Any]


class HubEncoder(nn.Module, ABC):
    """(batch, steps, features) and lengths -> (batch, frames, width), 50 a second, and lengths."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, self.width = model, model.config.hidden_size
        self.frozen = False

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        self.model.train(self.training and not self.frozen)
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self.frozen):
            # The first layers run on each clip alone: their norms and convolutions have no mask.
            rows = zip(inputs, lengths.tolist(), strict=True)
            clips = [self.front(row[None, :count])[0] for row, count in rows]
            x = pad_sequence(clips, batch_first=True)
            frames = torch.tensor([len(clip) for clip in clips], device=x.device)
            real = torch.arange(x.shape[1], device=x.device) < frames[:, None]
            return self.layers(x, real), frames

    @abstractmethod
    def front(self, clip: Tensor) -> Tensor: ...

    def layers(self, x: Tensor, real: Tensor) -> Tensor:
        return self.model.encoder(x, attention_mask=real).last_hidden_state


class WaveformEncoder(HubEncoder):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        model.feature_extractor._freeze_parameters()
        if model.config.do_stable_layer_norm:
            model.encoder.layer_norm = (
                nn.Identity()
            )  # it belongs to the last layer, which may be cut

    def front(self, clip: Tensor) -> Tensor:
        x = self.model.feature_projection(self.model.feature_extractor(clip[..., 0]).mT)
        return x[0] if isinstance(x, tuple) else x


class W2vBertEncoder(HubEncoder):
    def front(self, clip: Tensor) -> Tensor:
        return self.model.feature_projection(clip)[0]


class WhisperEncoder(HubEncoder):
    """Whisper's encoder on the clip's own length, instead of 30 seconds of mostly padding."""

    def __init__(self, model: Any) -> None:
        super().__init__(model.encoder)
        self.model.embed_positions.requires_grad_(False)

    def front(self, clip: Tensor) -> Tensor:
        x = F.gelu(self.model.conv2(F.gelu(self.model.conv1(clip.mT)))).mT
        positions = self.model.embed_positions
        # Past 30 seconds, the positions start again.
        return x + positions(torch.arange(x.shape[1], device=x.device) % positions.num_embeddings)

    def layers(self, x: Tensor, real: Tensor) -> Tensor:
        for layer in self.model.layers:
            x = layer(x, attention_mask=real[:, None, None])
        return self.model.layer_norm(x)


FAMILIES: dict[str, type[HubEncoder]] = {
    "hubert": WaveformEncoder,
    "wav2vec2": WaveformEncoder,
    "wavlm": WaveformEncoder,
    "wav2vec2-bert": W2vBertEncoder,
    "whisper": WhisperEncoder,
}


def quicken_front(model: Any, device: torch.device) -> None:
    """Lower the precision of the convolutions over the waveform, which are half of the work."""
    if hasattr(model, "feature_extractor"):
        model.feature_extractor = bf16_on_cpu(model.feature_extractor, device)


def describe_encoder(name: str, layers: int | None, setting: str) -> EncoderSpec:
    """The encoder `name`, cut to its first `layers`. This reads only its small JSON files."""
    library = transformers()
    with loading(name, setting):
        config = load_part(library.AutoConfig, name)
        if config.model_type not in FAMILIES:
            raise ValueError(f"it is a {config.model_type}, not one of {', '.join(FAMILIES)}")
        if FAMILIES[config.model_type] is WaveformEncoder and not library.utils.cached_file(
            name, "preprocessor_config.json", _raise_exceptions_for_missing_entries=False
        ):
            # A model saved on its own: the family's large models normalise, the base ones don't.
            extractor = library.Wav2Vec2FeatureExtractor(
                do_normalize=config.feat_extract_norm == "layer"
            )
        else:
            extractor = load_part(library.AutoFeatureExtractor, name)
    if layers is not None:
        if not 1 <= layers <= config.num_hidden_layers:
            raise UserError(
                f"{setting}={name} has layers 1 to {config.num_hidden_layers}, so no layer {layers}"
            )
        config.num_hidden_layers = layers
    # Whisper's decoder goes unused, and dropping layers at random would skip the new top one.
    config.update({"decoder_layers": 0, "layerdrop": 0.0})
    return EncoderSpec(config.to_diff_dict(), extractor.to_dict())


def _config(spec: EncoderSpec) -> Any:
    """Without the fields that name code to fetch, since a stranger may have written the spec."""
    fields = {
        name: value
        for name, value in spec.config.items()
        if name != "auto_map" and "implementation" not in name and not name.startswith("_")
    }
    return transformers().AutoConfig.for_model(**fields)


def build_encoder(spec: EncoderSpec) -> HubEncoder:
    """With random weights."""
    model = transformers().AutoModel.from_config(_config(spec), dtype="float32")
    return FAMILIES[spec.config["model_type"]](model)


def load_encoder(name: str, spec: EncoderSpec, setting: str) -> HubEncoder:
    with loading(name, setting):
        model = load_weights(transformers().AutoModel, name, config=_config(spec))
    return FAMILIES[spec.config["model_type"]](model)
