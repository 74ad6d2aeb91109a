"""BLASER's worker, with sonar-space's own classes at small sizes and with random weights.

It runs in BLASER's environment, in place of its Python: `small_sonar.py -P WORKER RESULT`.
"""

import sys
from pathlib import Path
from unittest.mock import patch


def main():
    import torch
    from fairseq2.data.tokenizers import VocabularyInfo
    from fairseq2.models.hub import ModelHub
    from fairseq2.models.nllb.tokenizer import NllbTokenizerConfig, load_nllb_tokenizer
    from sonar.inference_pipelines import text
    from sonar.models.sonar_text import get_sonar_text_encoder_hub

    def small(hub, name, **_):
        torch.manual_seed(len(name))
        config = hub.get_model_config(name)  # so the name must be one of the real cards
        sizes = {"embedding_dim": 32, "model_dim": 32, "ffn_inner_dim": 32, "hidden_dims": [16]}
        sizes |= {"num_encoder_layers": 1, "num_decoder_layers": 1}
        sizes["vocab_info"] = VocabularyInfo(500, unk_idx=1, bos_idx=2, eos_idx=3, pad_idx=0)
        for part in (config, getattr(config, "w2v2_encoder_config", config)):
            vars(part).update({key: size for key, size in sizes.items() if key in vars(part)})
        return hub.create_new_model(config)

    def tokenizer(_name):
        config = NllbTokenizerConfig(langs=["eng_Latn", "hin_Deva"], default_lang="eng_Latn")
        return load_nllb_tokenizer(Path(sys.argv[0]).parent / "pieces.spm", config)

    worker, sys.argv = sys.argv[2], [sys.argv[0], sys.argv[3]]
    source = compile(Path(worker).read_text(), worker, "exec")
    with (
        patch.object(ModelHub, "load_model", small),
        patch.object(
            text, "load_model", lambda name, **_: small(get_sonar_text_encoder_hub(), name)
        ),
        patch.object(text, "load_tokenizer", tokenizer),
    ):
        exec(source, {"__name__": "__main__"})


if __name__ == "__main__":
    main()
