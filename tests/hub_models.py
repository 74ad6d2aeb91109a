"""Real hub classes with small random weights, saved as a user's folder would be."""

import io
import json
import string

import sentencepiece
import transformers

from helpers import TEXTS

SIZES = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "max_position_embeddings": 512}
SIZES |= {
    f"{side}_{name}": 2
    for side in ("encoder", "decoder")
    for name in ("attention_heads", "ffn_dim")
}


def _pieces(folder, specials):
    model, texts = io.BytesIO(), [*TEXTS["source"], *TEXTS["target"], string.ascii_letters]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        model_type="char",
        character_coverage=1.0,
        minloglevel=2,
    )
    (folder / "pieces.spm").write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    pieces = dict.fromkeys([*specials, *processor.id_to_piece(list(range(3, len(processor))))])
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    (folder / "pieces.json").write_text(json.dumps(vocabulary))
    return str(folder / "pieces.spm"), str(folder / "pieces.json"), vocabulary


def tiny_translator(family, folder):
    folder.mkdir(parents=True)
    if family == "marian":
        spm, names, _ = _pieces(folder, ["</s>", "<unk>", "<pad>"])
        tokenizer = transformers.MarianTokenizer(
            spm, spm, names, source_lang="hi", target_lang="en"
        )
        ids = {"pad_token_id": 2, "decoder_start_token_id": 2, "eos_token_id": 0}
        config = transformers.MarianConfig(vocab_size=len(tokenizer), **ids, **SIZES)
    else:
        spm, names, vocabulary = _pieces(folder, ["<s>", "<pad>", "</s>", "<unk>"])
        if family == "nllb":
            tokenizer = transformers.NllbTokenizer(vocab=vocabulary, merges=[])
        else:
            tokenizer = transformers.M2M100Tokenizer(names, spm)
        config = transformers.M2M100Config(vocab_size=400, **SIZES)
    tokenizer.save_pretrained(folder)
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    return folder


def tiny_voice(folder):
    folder.mkdir(parents=True)
    letters = {letter: index for index, letter in enumerate("_ " + string.ascii_lowercase)}
    (folder / "vocab.json").write_text(json.dumps(letters))
    tokenizer = transformers.VitsTokenizer(str(folder / "vocab.json"), "_", phonemize=False)
    tokenizer.save_pretrained(folder)
    config = transformers.VitsConfig(
        vocab_size=len(tokenizer),
        **{"hidden_size": 16, "num_hidden_layers": 1, "ffn_dim": 16, "flow_size": 16},
        **{"upsample_initial_channel": 16, "prior_encoder_num_flows": 1, "sampling_rate": 8000},
    )
    transformers.VitsModel(config).save_pretrained(folder)
    return folder
