"""What a user of fairseq has: small models, made and saved by stock fairseq itself."""

import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import asdict

import joblib
import numpy as np
import torch
from fairseq.data import Dictionary
from fairseq.models.hubert import HubertConfig, HubertModel
from fairseq.models.text_to_speech.codehifigan import CodeGenerator
from fairseq.tasks.hubert_pretraining import HubertPretrainingConfig
from omegaconf import OmegaConf
from sklearn.cluster import MiniBatchKMeans

from helpers import rows_of
from s2ut.audio import files as audio
from s2ut.audio.filterbank import log_mel
from s2ut.formats.tables import write_table
from tools.bench.random_models import HIFIGAN

UNITS, LAYER = 12, 2
VOCODER = HIFIGAN | {"num_embeddings": UNITS, "upsample_initial_channel": 32}
CONFIG = "input_feat_per_channel: 80\ntransforms:\n  '*': [utterance_cmvn]\n"
TASK = f"""--config-yaml config.yaml --task speech_to_speech --target-is-code
    --target-code-size {UNITS} --vocoder code_hifigan --required-batch-size-multiple 1"""


def stock(line, trusting=True):
    """Run one of fairseq's commands. Its own checkpoints need PyTorch's protection off."""
    name, *words = shlex.split(line)
    variables = os.environ | ({"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"} if trusting else {})
    program = [sys.executable, "-m", name.replace("fairseq-", "fairseq_cli."), *words]
    done = subprocess.run(program, capture_output=True, text=True, env=variables)
    assert done.returncode == 0, done.stderr
    return done.stdout


def generated(log):
    """The units of each row, in the manifest's order."""
    found = {int(n): units for n, units in re.findall(r"^D-(\d+)\t\S+\t(.*)$", log, re.M)}
    return [list(map(int, found[n].split())) for n in sorted(found)]


def write_hubert(path, **changes):
    config = HubertConfig(
        label_rate=50,
        **{"encoder_layers": 3, "encoder_embed_dim": 32, "encoder_ffn_embed_dim": 48},
        **{"encoder_attention_heads": 2, "conv_pos": 16, "conv_pos_groups": 4, "final_dim": 8},
        conv_feature_layers="[(16,10,5)] + [(16,3,2)] * 4 + [(16,2,2)] * 2",
        **changes,
    )
    task = HubertPretrainingConfig(data="", normalize=bool(changes))
    model = HubertModel(config, task, [Dictionary()]).eval()
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    # As fairseq saved them when HuBERT was published: OmegaConf's own nodes.
    settings = {"model": OmegaConf.to_container(OmegaConf.structured(config), enum_to_str=True)}
    settings["task"] = asdict(task)
    torch.save({"cfg": OmegaConf.create(settings), "model": model.state_dict()}, path)
    return model


@torch.no_grad()
def hubert_features(model, samples):
    wave = torch.from_numpy(samples)[None]
    wave = torch.layer_norm(wave, wave.shape[1:]) if model.encoder.layer_norm_first else wave
    return model.extract_features(wave, output_layer=LAYER)[0][0].numpy()


def write_all(corpus, folder):
    """Manifests with their letters, HuBERT, k-means, a trained translator and a vocoder."""
    torch.manual_seed(0)
    hubert = write_hubert(folder / "hubert.pt")
    tables = {split: rows_of(corpus / f"{split}.tsv") for split in ("train", "dev", "test")}
    heard = {
        row["id"]: hubert_features(hubert, audio.read(corpus / row["tgt_audio"]))
        for rows in tables.values()
        for row in rows
    }
    kmeans = MiniBatchKMeans(UNITS, random_state=0).fit(np.concatenate(list(heard.values())))
    joblib.dump(kmeans, folder / "km.bin")
    (folder / "target_letter").mkdir()
    letters = set()
    for split, rows in tables.items():
        lines, spelt = [], []
        for row in rows:
            frames = log_mel(audio.read(corpus / row["src_audio"]))
            np.save(path := folder / f"{row['id']}.npy", frames)
            units = kmeans.predict(heard[row["id"]])[-40:-10]
            units = units[np.diff(units, prepend=-1) != 0]
            cells = row["id"], path, len(frames), " ".join(map(str, units)), len(units)
            lines.append(list(map(str, cells)))
            spelt.append([row["id"], " ".join(row["tgt_text"].replace(" ", "|"))])
            letters |= set(spelt[-1][1].split())
        columns = ("id", "src_audio", "src_n_frames", "tgt_audio", "tgt_n_frames")
        write_table(folder / f"{split}.tsv", columns, lines)
        write_table(folder / f"target_letter/{split}.tsv", ("id", "tgt_text"), spelt)
    (folder / "target_letter/dict.txt").write_text("".join(f"{c} 1\n" for c in sorted(letters)))
    (folder / "config.yaml").write_text(CONFIG)
    (folder / "multitask.yaml").write_text(
        f"target_letter: {{dict: {folder}/target_letter/dict.txt, data: {folder}/target_letter, "
        "encoder_layer: 1, loss_weight: 8.0, decoder_args: {decoder_layers: 1, "
        "decoder_embed_dim: 16, decoder_ffn_embed_dim: 16}}"
    )
    # With its own output layer, which is stock's default.
    stock(f"""fairseq-train {folder} {TASK} --multitask-config-yaml multitask.yaml
        --criterion speech_to_unit --arch s2ut_transformer_fisher --conv-channels 32
        --encoder-layers 2 --decoder-layers 1 --encoder-embed-dim 32 --encoder-ffn-embed-dim 48
        --optimizer adam --lr 3e-3 --dropout 0 --max-update 120 --max-tokens 4000 --num-workers 0
        --disable-validation --no-epoch-checkpoints --save-interval 120 --save-dir {folder}""")
    generator = CodeGenerator(VOCODER).eval()
    torch.save(
        {"generator": generator.state_dict()},
        folder / "g_00500000",
        _use_new_zipfile_serialization=False,
    )
    (folder / "config.json").write_text(json.dumps(VOCODER))
    return generator
