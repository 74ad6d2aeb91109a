import json
import logging
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import asdict

import numpy as np
import pytest
import torch
from fairseq import tasks
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers import copy_corpus, rows_of, run_tiny
from s2ut.batching import batch_ends
from s2ut.errors import UserError
from s2ut.models.config import GeneratorConfig
from s2ut.recipe.compose import load_settings
from s2ut.recipe.run import run
from s2ut.text.normalise import normalise
from s2ut.text.vocabulary import Vocabulary
from s2ut.training import launch, vocoder
from s2ut.training.augment import perturb, specaugment
from s2ut.training.config import PerturbConfig, SpecAugmentConfig, TrainConfig, VocoderConfig
from s2ut.training.history import Validation, read_history, record, stalled, to_average
from s2ut.training.optimisers import MUON, Muon
from s2ut.training.trainer import Trainer, mended
from s2ut.training.translator_data import balanced


def training_folder(out, stage="train"):
    [folder] = {path.parent for path in (out / stage).glob("*/history.json")}
    return folder


@pytest.mark.parametrize(
    ("still", "moving"), [("default", "discriminators"), ("discriminators", "default")]
)
def test_each_optimiser_moves_only_its_own_weights(finished, tmp_path, still, moving):
    for name in ("train.json", "dev.json"):
        shutil.copy(training_folder(finished.folder, "vocoder") / name, tmp_path)
    config = VocoderConfig(
        generator=GeneratorConfig(channels=32), discriminator_channels=64, batch_size=2
    )
    schedule = {"_name": "fixed", "force_anneal": None}
    rates = {still: 0.0, moving: 1e-3}
    job = launch.Job(vocoder.NAME, "", {"clusters": 12}, rates, schedule, {"batch_size": 2})
    cfg = launch.fairseq_config(job, tmp_path, config, seed=1)
    with mended(tmp_path, 0):
        task = tasks.setup_task(cfg.task)
        task.load_dataset("train")
        model, criterion = task.build_model(cfg.model), task.build_criterion(cfg.criterion)
        trainer, dataset = Trainer(cfg, task, model, criterion), task.dataset("train")
        batch = dataset.collater([dataset[0], dataset[1]])
        parts = {"default": model.vocoder, "discriminators": model.discriminators}
        before = {name: [p.clone() for p in part.parameters()] for name, part in parts.items()}
        trainer.train_step([batch])
    same = {n: list(map(torch.equal, before[n], part.parameters())) for n, part in parts.items()}
    assert all(same[still]) and not any(same[moving])

    # And each side's gradient comes from its own loss alone.
    model.zero_grad()
    losses, _, _ = criterion(model, batch)
    wanted = [
        torch.autograd.grad(loss, list(part.parameters()), retain_graph=True)
        for loss, part in zip(losses, parts.values(), strict=True)
    ]
    task.backward(losses, model, 1.0)
    for gradients, part in zip(wanted, parts.values(), strict=True):
        torch.testing.assert_close([p.grad for p in part.parameters()], list(gradients))


def test_more_updates_go_on_to_the_weights_of_an_unbroken_run(corpus, hubert, tmp_path, capsys):
    gan = ["vocoder=hifigan_narrow", "vocoder.adversarial_from=1", "vocoder.segment_frames=8"]
    longer = ["train.max_updates=10", "vocoder.max_updates=3"]
    run_tiny(corpus, hubert, tmp_path / "broken", *gan)
    run_tiny(corpus, hubert, tmp_path / "broken", *gan, *longer)
    said = capsys.readouterr().err
    assert "going on from update 4" in said and "going on from update 2" in said
    run_tiny(corpus, hubert, tmp_path / "whole", *gan, *longer)
    for name in ("network.safetensors", "en/vocoder.safetensors"):
        broken, whole = (load_file(tmp_path / run / "model" / name) for run in ("broken", "whole"))
        torch.testing.assert_close(broken, whole, atol=0, rtol=0)


def test_fewer_updates_start_again_and_keep_the_longer_training(corpus, hubert, tmp_path):
    run_tiny(corpus, hubert, tmp_path)
    run_tiny(corpus, hubert, tmp_path, "train.max_updates=2")
    folders = [path.parent for path in (tmp_path / "train").glob("*/history.json")]
    assert sorted(read_history(folder)[-1].updates for folder in folders) == [2, 4]
    run_tiny(corpus, hubert, tmp_path, "train.max_updates=3")
    assert sorted(read_history(folder)[-1].updates for folder in folders) == [3, 4]


def test_both_the_best_and_the_last_snapshots_are_kept(tmp_path):
    (tmp_path / "checkpoints").mkdir()
    for updates in range(1, 31):
        validation = Validation(updates, 0, {"loss": abs(updates - 6.1)})
        validation.snapshot(tmp_path).touch()
        record(tmp_path, validation)
    assert [v.updates for v in to_average(tmp_path, 3, "best")] == [6, 7, 5]
    assert [v.updates for v in to_average(tmp_path, 3, "last")] == [30, 29, 28]
    assert len(list(tmp_path.glob("checkpoints/*"))) == 20


def test_the_best_snapshot_is_by_score_and_training_goes_on_while_either_improves(tmp_path):
    (tmp_path / "checkpoints").mkdir()
    for updates, (loss, score) in enumerate([(3, 1), (1, 5), (2, 9), (4, 8), (4, 9)], 7):
        validation = Validation(updates, 0, {"loss": loss, "score": score})
        validation.snapshot(tmp_path).touch()
        record(tmp_path, validation)
    assert [v.updates for v in to_average(tmp_path, 3, "best")] == [9, 11, 10]
    assert [stalled(read_history(tmp_path), patience) for patience in (0, 2, 3)] == [
        False,
        True,
        False,
    ]


def test_a_batch_that_doesn_t_fit_is_cut_up_and_loses_no_row(corpus, hubert, tmp_path, monkeypatch):
    steady = [
        "vocoder.generator.duration_dropout=0",
        "vocoder.duration_weight=0",
        "vocoder.precision=fp32",
    ]
    whole = run_tiny(corpus, hubert, tmp_path / "whole", *steady, "until=vocoder")
    backward, forward, limit = vocoder.VocoderTask.backward, vocoder.VocoderCriterion.forward, [1]

    def noting(criterion, model, batch):
        model.rows = len(batch["wave"])
        return forward(criterion, model, batch)

    def cramped(task, loss, model, scale):
        backward(task, loss, model, scale)  # so that gradients are left behind
        if model.rows > limit[0]:
            raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(vocoder.VocoderCriterion, "forward", noting)
    monkeypatch.setattr(vocoder.VocoderTask, "backward", cramped)
    cut = run_tiny(corpus, hubert, tmp_path / "cut", *steady, "until=vocoder")
    weights = (load_file(run.sides["en"].vocoder / "weights.safetensors") for run in (whole, cut))
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)
    limit[0] = 0
    with pytest.raises(UserError, match="Even one row"):
        run_tiny(corpus, hubert, tmp_path / "none")


def test_checkpoints_averaging_and_tensorboard(corpus, hubert, tmp_path):
    words = ["model=s2ut_small", "train.max_updates=8", "train.average=2", "train.average_of=best"]
    run_tiny(corpus, hubert, tmp_path, *words)
    folder = training_folder(tmp_path)
    assert {"checkpoint_best.pt", "checkpoint_last.pt"} <= {p.name for p in folder.glob("*/*.pt")}
    best = sorted(read_history(folder), key=lambda v: (-v.losses["score"], v.losses["loss"]))[:2]
    first, second = (load_file(validation.snapshot(folder)) for validation in best)
    mean = {name: (first[name] + second[name]) / 2 for name in first}
    torch.testing.assert_close(load_file(tmp_path / "model/network.safetensors"), mean)
    for tag in ("train_inner", "dev"):
        scalars = EventAccumulator(str(folder / "tensorboard" / tag)).Reload().Tags()["scalars"]
        assert {"loss", "units", "source_letter", "target_letter", "decoder_ctc"} <= set(scalars)
    assert "score" in scalars
    for stage in ("vocoder", "train"):
        board = EventAccumulator(str(training_folder(tmp_path, stage) / "tensorboard/dev")).Reload()
        assert board.Audio("sample 1")[-1].length_frames > 0


def test_training_stops_early_when_the_dev_loss_stalls(corpus, hubert, tmp_path, capsys):
    still = ["train.lr=1e-30", "train.warmup_updates=0", "train.patience=2"]
    run_tiny(corpus, hubert, tmp_path, *still, "train.max_updates=100")
    assert [v.updates for v in read_history(training_folder(tmp_path))] == [2, 4, 6]
    assert "stopped at update 6" in capsys.readouterr().err


def test_a_diverging_loss_stops_with_advice(corpus, hubert, tmp_path):
    with pytest.raises(UserError, match="diverged"):
        run_tiny(corpus, hubert, tmp_path, "train.lr=1e30", "train.warmup_updates=0")


def test_a_pretrained_encoder_is_frozen_and_then_trained(corpus, hubert, tmp_path):
    words = [f"model.pretrained.name={hubert}", "model.pretrained.freeze_updates=2"]
    run_tiny(corpus, hubert, tmp_path, *words)
    folder, name = training_folder(tmp_path), "encoder.layers.0.attention.q_proj.weight"
    start = load_file(hubert / "model.safetensors")[name]
    early, late = (load_file(v.snapshot(folder)) for v in read_history(folder))
    assert torch.equal(early[f"pretrained.model.{name}"], start)
    assert not torch.equal(late[f"pretrained.model.{name}"], start)
    # It brings its encoder, whose folder it knows only by the last part of its path.
    words = [f"corpus.root={corpus}", f"out={tmp_path / 'tuned'}", f"units.encoder={hubert}"]
    words += [f"train.init_from={tmp_path}", "train.max_updates=1", "until=train"]
    tuned = run(load_settings(["pair=hi-en", *words]))
    before, after = (load_file(f / "model/network.safetensors") for f in (tmp_path, tuned.folder))
    assert torch.equal(*(weights[f"pretrained.model.{name}"] for weights in (before, after)))


@pytest.mark.parametrize(("passes", "rows"), [(0, 12), (2, 36)])
def test_every_row_is_in_a_batch_whatever_its_size(corpus, hubert, tmp_path, passes, rows):
    """fairseq would drop or refuse rows over `max_tokens`, and trim batches to multiples of 8."""
    words = "train.max_tokens=20", f"model.text_passes={passes}", f"train.max_updates={rows + 1}"
    run_tiny(corpus, hubert, tmp_path, *words, "train.validate_every=50")
    lines = (training_folder(tmp_path) / "train.log").read_text().splitlines()
    epoch = json.loads(next(line for line in lines if "| train |" in line).split(" | ")[2])
    assert (epoch["train_num_updates"], epoch["train_bsz"]) == (str(rows), "1")


@pytest.mark.parametrize("seed", range(30))
def test_batches_hold_each_row_once_within_their_limits(seed):
    rng = np.random.default_rng(seed)
    budget, most = int(rng.integers(50, 3000)), [None, 5, 20][seed % 3]
    sizes = np.sort(rng.integers(1, 45, rng.integers(1, 400)))
    sizes += rng.integers(0, 5, len(sizes))
    *full, last, rest = np.split(sizes, list(batch_ends(sizes, budget, most, 8)))
    assert len(last) and not len(rest)
    assert all(len(b) * b.max() <= budget and len(b) <= (most or budget) for b in [*full, last])
    for batch, after in zip(full, [*full[1:], last], strict=False):
        assert len(batch) < 8 or len(batch) % 8 == 0 or len(batch) == most
        more = np.r_[batch, after][: len(batch) + 8]
        assert len(more) > (most or budget) or len(more) * more.max() > budget or len(after) < 8


def test_muon_moves_the_matrices_of_every_kind_of_network(corpus, tmp_path):
    words = [f"{name}.muon=1" for name in ("hubert", "vocoder", "train")]
    run_tiny(corpus, None, tmp_path, "condition=constrained", "hubert.clusters=[8]", *words)
    for stage in ("units", "vocoder", "train"):
        last = training_folder(tmp_path, stage) / "checkpoints/checkpoint_last.pt"
        state = torch.load(last, weights_only=False)["last_optimizer_state"][MUON]["state"]
        assert state and all(own["mean"].ndim == 2 and own["mean"].any() for own in state.values())


def test_muon_steps_as_pytorch_s_does():
    starts = [torch.randn(shape) for shape in ((8, 24), (8, 24), (24, 8))]
    ours, theirs = ([start.clone() for start in starts] for _ in range(2))
    settings = {"lr": 0.1, "weight_decay": 0.1}
    optimisers = (
        Muon(ours, settings | {"precision": "fp32"}),
        torch.optim.Muon(theirs, **settings, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            other.grad = (one.grad if one.grad is not None else 0) / 2 + torch.randn_like(one)
            one.grad = other.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    for start, one, other in zip(starts, ours, theirs, strict=True):
        assert (one - other).norm() < 0.03 * (other - start).norm()


def test_specaugment_masks_within_its_limits():
    config, frames = SpecAugmentConfig(time_width=30, time_share=0.5), torch.tensor([100, 20] * 50)
    masked = specaugment(torch.ones(100, 100, 80), frames, config) == 0
    times, bands = masked.all(dim=2), masked.all(dim=1)
    assert 20 < times[::2].sum(1).max() < 30 and 5 < times[1::2].sum(1).max() < 10
    assert not times[1::2, 20:].any() and 20 < bands.sum(1).max() < 27


def test_perturbing_moves_a_sound_a_little_in_time_and_frequency():
    speech, frames = torch.full((200, 64, 80), -2.0), torch.full((200,), 60)
    speech[:, 28:32, 39:42] = 3
    assert perturb(speech, frames, PerturbConfig())[0] is speech
    changed, lengths = perturb(speech, frames, PerturbConfig(0.3, 1.0, 0.5, 1.0))
    assert 44 <= lengths.min() < lengths.max() <= min(81, changed.shape[1])
    peaks = changed.flatten(1).argmax(dim=1)
    assert ((peaks // 80 / lengths - 0.5).abs() < 0.06).all()
    assert 2 < (peaks % 80 - 40).abs().max() < 8


@pytest.mark.parametrize(("temperature", "small"), [(1, 10), (2, 100), (1e9, 1000)])
def test_balancing_repeats_the_small_pair_and_drops_nothing(temperature, small):
    counts = Counter(balanced([np.arange(1000), np.arange(1000, 1010)], temperature).tolist())
    assert {counts[row] for row in range(1000)} == {1}
    assert {counts[row] for row in range(1000, 1010)} == {small // 10}


def test_configs_share_no_nested_instance():
    first, second = TrainConfig(), TrainConfig()
    first.specaugment.time_masks = 9
    assert asdict(second) == asdict(TrainConfig()) != asdict(first)


def test_fairseq_neither_takes_the_root_logger_nor_brings_torchaudio():
    program = """
import logging, sys
from s2ut.training.process import import_fairseq
import_fairseq()
import s2ut.training.translator, s2ut.training.vocoder, s2ut.recipe.run
print(logging.root.handlers, logging.root.level, "torchaudio" in sys.modules)"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.split() == ["[]", str(logging.WARNING), "False"]


def test_tuning_keeps_the_vocabularies_and_adds_new_letters(finished, corpus, hubert, tmp_path):
    def change(split, index, row):
        return row | {"tgt_text": f"{row['tgt_text'].split()[1]} ελιά"}

    words = f"train.init_from={finished.folder}", "train.max_updates=1"
    tuned = run_tiny(copy_corpus(corpus, tmp_path / "c", change), hubert, tmp_path / "out", *words)
    before, after = (
        Vocabulary((r.folder / "model/target.spm").read_bytes()) for r in (finished, tuned)
    )
    texts = [normalise(row["tgt_text"], "en") for row in rows_of(corpus / "train.tsv")]
    assert list(map(after.encode, texts)) == list(map(before.encode, texts))
    assert after.symbols[after.encode("ελιά")[0]] == "▁ελιά"
    assert "hi-en (before tuning)" in (tuned.folder / "model/README.md").read_text()
