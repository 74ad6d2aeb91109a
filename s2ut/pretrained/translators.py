"""Text to text with a hub model: Marian, NLLB, M2M-100 or T5."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch

from s2ut.devices import batch_budget, for_inference, in_batches
from s2ut.pretrained.hub import load_part, load_weights, transformers
from s2ut.text.languages import FLORES, NAMES, Pair, base_language
from s2ut.text.sentences import is_one_sentence, split_text

T5_TARGETS = ("de", "fr", "ro")


class TextTranslator(ABC):
    """Translates every word: a long text is split, and so is one whose translation doesn't end."""

    LONGEST, LONGEST_PASSAGE = 128, 40
    """Source tokens of one sentence, and of several. Models leave parts of anything longer out."""
    normalised = False
    """Whether it was trained on text with no case or punctuation."""
    budget: int

    @abstractmethod
    def encode(self, text: str) -> list[int]: ...

    @abstractmethod
    def _batch(self, rows: list[list[int]]) -> list[tuple[str, bool]]:
        """Each row's translation, and whether it met its length limit."""

    @staticmethod
    def limit(row: Sequence[int]) -> int:
        return 3 * len(row) + 10

    def translate(self, texts: Sequence[str]) -> list[str]:
        return [text for text, _ in self.marked(texts)]

    def marked(self, texts: Sequence[str], longest: int | None = None) -> list[tuple[str, bool]]:
        """Each translation, and whether a part of it still met its length limit."""

        def fits(piece: str) -> bool:
            most = self.LONGEST if is_one_sentence(piece) else self.LONGEST_PASSAGE
            return len(self.encode(piece)) <= min(most, longest or most)

        groups = [split_text(text, fits) for text in texts]
        rows = {piece: self.encode(piece) for group in groups for piece in group}
        results = in_batches(self._batch, list(rows.values()), self.budget)
        done = {}
        for (piece, row), (text, cut_off) in zip(rows.items(), results, strict=True):
            # A model that loops on a sentence seldom loops on its halves.
            again = cut_off and len(row) > 16
            done[piece] = self.marked([piece], len(row) - 1)[0] if again else (text, cut_off)
        return [
            (" ".join(filter(None, (done[p][0] for p in group))), any(done[p][1] for p in group))
            for group in groups
        ]


class HubTranslator(TextTranslator):
    def __init__(self, name: str, pair: Pair, beam: int, device: torch.device) -> None:
        library, (source, target) = transformers(), map(base_language, pair)
        self.tokenizer, self.device = load_part(library.AutoTokenizer, name), device
        self.model = for_inference(load_weights(library.AutoModelForSeq2SeqLM, name), self.device)
        self.budget, self.prefix = batch_budget(self.device, 4000, 4000) // beam, ""
        self.options: dict[str, Any] = {"num_beams": beam, "do_sample": False, "max_length": None}
        kind = self.model.config.model_type
        if kind == "t5":
            if source != "en" or target not in T5_TARGETS:
                raise ValueError(f"T5 translates English to German, French or Romanian, not {pair}")
            self.prefix = f"translate English to {NAMES[target]}: "
        elif kind == "m2m_100":
            self.options["forced_bos_token_id"] = self._name_languages(source, target)
        elif kind == "marian":
            self._check_marian(source, target)

    def _name_languages(self, source: str, target: str) -> int:
        """Tell the tokenizer the source's language, and return the target's token."""
        vocabulary = self.tokenizer.get_vocab() | getattr(self.tokenizer, "lang_token_to_id", {})
        is_nllb = FLORES["en"] in vocabulary
        tokens = [FLORES.get(code, code) if is_nllb else f"__{code}__" for code in (source, target)]
        for code, token in zip((source, target), tokens, strict=True):
            if token not in vocabulary or token == code:
                raise ValueError(f"it has no tag for the language {code}")
        self.tokenizer.src_lang = tokens[0] if is_nllb else source
        return vocabulary[tokens[1]]

    def _check_marian(self, source: str, target: str) -> None:
        if tags := self.tokenizer.supported_language_codes:
            wanted = [f">>{code}<<" for code in (target, FLORES.get(target, "")[:3])]
            self.prefix = next((f"{tag} " for tag in wanted if tag in tags), "")
            if not self.prefix:
                raise ValueError(f"it has no tag for the language {target}")
        # A longer code names a family of languages, which can't be checked.
        for own, code in (
            (self.tokenizer.source_lang, source),
            (self.tokenizer.target_lang, target),
        ):
            if own and len(own) == 2 and own != code:
                raise ValueError(
                    f"it translates {self.tokenizer.source_lang} to {self.tokenizer.target_lang}"
                )

    def encode(self, text: str) -> list[int]:
        return self.tokenizer(self.prefix + text, verbose=False).input_ids

    def _batch(self, rows: list[list[int]]) -> list[tuple[str, bool]]:
        inputs = self.tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(self.device)
        most = max(map(self.limit, rows))
        outputs = self.model.generate(**inputs, max_new_tokens=most, **self.options)
        lengths = (outputs[:, 1:] != self.tokenizer.pad_token_id).sum(dim=1).tolist()
        texts = self.tokenizer.batch_decode(outputs, skip_special_tokens=True)
        return [
            (t.strip(), n >= self.limit(r)) for t, n, r in zip(texts, lengths, rows, strict=True)
        ]
