"""Letters and subwords, numbered as in fairseq's dictionaries."""

import io
from collections.abc import Sequence
from typing import Self

import sentencepiece

BOS, PAD, EOS, UNK = range(4)
SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]
BLANK = BOS
"""CTC's blank. Decoders start from EOS, as fairseq's do, so this index is free."""


class Vocabulary:
    """A SentencePiece model over normalised text."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self.symbols: list[str] = self._processor.id_to_piece(list(range(len(self._processor))))

    @classmethod
    def learn(cls, texts: Sequence[str], subwords: int = 0) -> Self:
        """Every letter of `texts`, and up to `subwords` longer pieces."""
        letters = len(set().union(*texts) | {" "})
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            model_type="bpe" if subwords else "char",
            vocab_size=len(SPECIALS) + letters + subwords,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            max_sentence_length=1 << 20,
            bos_id=BOS,
            pad_id=PAD,
            eos_id=EOS,
            unk_id=UNK,
            minloglevel=2,
        )
        return cls(model.getvalue())

    def extended(self, other: Self) -> Self:
        """With the other's new letters, and its pieces that hold one. Any text that this one could
        spell is cut up as before."""
        from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

        own, theirs = (ModelProto.FromString(vocabulary.model) for vocabulary in (self, other))
        letters = set().union(*self.symbols[len(SPECIALS) :])
        own.pieces.extend(p for p in theirs.pieces[len(SPECIALS) :] if set(p.piece) - letters)
        return type(self)(own.SerializeToString())

    def __len__(self) -> int:
        return len(self.symbols)

    def encode(self, text: str) -> list[int]:
        return self._processor.encode(text)

    def decode(self, tokens: Sequence[int]) -> str:
        return " ".join(self._processor.decode(list(tokens)).split())
