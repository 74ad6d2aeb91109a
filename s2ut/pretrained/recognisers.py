"""Speech to text with a hub model: Whisper, or any CTC model."""

from collections.abc import Sequence
from typing import Any, Protocol

import regex
import torch

from s2ut.audio import pauses
from s2ut.audio.files import RATE, Samples
from s2ut.devices import batch_budget, exact_inference, for_inference, half_on_gpu, in_batches
from s2ut.pretrained.hub import load_weights, loading, transformers
from s2ut.pretrained.speech_encoders import quicken_front
from s2ut.text.languages import SCRIPTS, THREE_LETTERS, base_language

PIECE_SECONDS = 30


class Recogniser(Protocol):
    def transcribe(self, clips: Sequence[Samples]) -> list[str]: ...


def pieces_of(clip: Samples, seconds: float = PIECE_SECONDS) -> list[Samples]:
    """Pieces that a model can take whole. Silent ones are left out: Whisper invents text there."""
    return [piece for piece in pauses.split(clip, seconds) if not pauses.is_silent(piece)]


class Whisper:
    TOKENS_A_SECOND = 50  # Gurmukhi, at up to three tokens a letter, stays below this

    def __init__(self, name: str, language: str, device: torch.device) -> None:
        library, self.device = transformers(), device
        self.processor = library.WhisperProcessor.from_pretrained(name)
        model = load_weights(library.WhisperForConditionalGeneration, name)
        self.model = for_inference(model, self.device)
        self.most_tokens = model.config.max_target_positions - 8  # the prompt takes the rest
        languages = getattr(model.generation_config, "lang_to_id", None) or {}
        self.options: dict[str, Any] = {}
        if f"<|{language}|>" in languages:
            self.options = {"language": language, "task": "transcribe"}
        elif languages or language != "en":
            raise ValueError(f"it doesn't know the language {language}")
        if SCRIPTS.get(language, "Latin") != "Latin":
            # Left alone, it may write Hindi in Urdu's or Latin letters, which scores nothing.
            foreign = regex.compile(rf"[\p{{L}}--\p{{{SCRIPTS[language]}}}]", regex.V1)
            tokenizer = self.processor.tokenizer
            texts = tokenizer.batch_decode([[token] for token in range(tokenizer.eos_token_id)])
            self.options["suppress_tokens"] = [
                *(model.generation_config.suppress_tokens or []),
                *(token for token, text in enumerate(texts) if foreign.search(text)),
            ]

    def transcribe(self, clips: Sequence[Samples]) -> list[str]:
        return self._transcribe([pieces_of(clip) for clip in clips])

    def _transcribe(self, groups: list[list[Samples]]) -> list[str]:
        pieces = [piece for group in groups for piece in group]
        texts = iter(
            in_batches(self._batch, pieces, batch_budget(self.device, 16, 1.5), length=lambda _: 1)
        )
        return [" ".join(next(texts) for _ in group) for group in groups]

    def _batch(self, pieces: list[Samples]) -> list[str]:
        inputs = self.processor(pieces, sampling_rate=RATE, return_tensors="pt").input_features
        limits = [min(20 + self.TOKENS_A_SECOND * len(p) // RATE, self.most_tokens) for p in pieces]
        rows = half_on_gpu(self.device)(self.model.generate)(
            inputs.to(self.device),
            max_new_tokens=max(limits),
            force_unique_generate_call=True,
            **self.options,
        )
        tokenizer, texts = self.processor.tokenizer, []
        for piece, row, limit in zip(pieces, rows.tolist(), limits, strict=True):
            tokens = [token for token in row if token < tokenizer.eos_token_id][:limit]
            if len(tokens) == self.most_tokens and len(piece) > 5 * RATE:
                # The decoder is full but the speech may go on: hear it again in shorter pieces.
                texts += self._transcribe([pieces_of(piece, 0.7 * len(piece) / RATE)])
            else:
                texts.append(tokenizer.decode(tokens).strip())
        return texts


class CTC:
    """Greedy, with no language model, as in fairseq's ASR-BLEU."""

    def __init__(self, name: str, language: str, has_adapters: bool, device: torch.device) -> None:
        library, self.device = transformers(), device
        self.processor = library.AutoProcessor.from_pretrained(name)
        model = load_weights(library.AutoModelForCTC, name)
        if has_adapters:  # MMS: a vocabulary and an adapter for each language
            code = THREE_LETTERS.get(language, language)
            self.processor.tokenizer.set_target_lang(code)
            model.load_adapter(code)
        quicken_front(model.base_model, device)
        self.model = for_inference(model, self.device)

    def transcribe(self, clips: Sequence[Samples]) -> list[str]:
        return [" ".join(map(self._piece, pieces_of(clip))) for clip in clips]

    @exact_inference()
    def _piece(self, piece: Samples) -> str:
        # Alone, because the group norm of the base models would see a batch's padding.
        inputs = self.processor.feature_extractor(
            pauses.at_least(piece, RATE // 10), sampling_rate=RATE, return_tensors="pt"
        )
        with half_on_gpu(self.device):
            best = self.model(**inputs.to(self.device)).logits[0].argmax(dim=-1)
        return self.processor.tokenizer.decode(best.tolist()).replace("<unk>", "")


def hub_recogniser(name: str, language: str, setting: str, device: torch.device) -> Recogniser:
    language = base_language(language)
    with loading(name, setting):
        config = transformers().AutoConfig.from_pretrained(name)
        if config.model_type == "whisper":
            return Whisper(name, language, device)
        return CTC(name, language, getattr(config, "adapter_attn_dim", None) is not None, device)
