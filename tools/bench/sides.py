"""What each side does in each row of the speed benchmark."""

import json
import random
from pathlib import Path
from typing import Any

import numpy as np
import torch

from s2ut.audio.files import RATE, Samples
from s2ut.cli.main import prepare_process
from s2ut.devices import best_device
from s2ut.training.process import import_fairseq
from tools.bench.duel import Worker
from tools.bench.random_models import UNITS_A_SECOND, sentence, stock_words


def _direct(model: Path) -> Any:
    from s2ut.inference.direct import Direct
    from s2ut.inference.model_folder import ModelFolder

    prepare_process()
    folder = ModelFolder.open(model)
    return Direct(folder, folder.search(), best_device())


def _stock_model(folder: Path, *more: str) -> tuple[Any, Any, Any]:
    import_fairseq()
    from fairseq import options, tasks

    args = options.parse_args_and_arch(options.get_training_parser(), [*stock_words(folder), *more])
    task = tasks.setup_task(args)
    model = task.build_model(args)
    # A file that this benchmark has just written, so its pickle is trusted.
    model.load_state_dict(torch.load(folder / "stock/checkpoint.pt", weights_only=False)["model"])
    return args, task, model


def our_decode(folder: Path) -> Worker:
    from s2ut.devices import in_batches

    direct = _direct(folder / "s2ut")
    return lambda clips: [
        spoken.units
        for spoken, _ in in_batches(lambda b: direct.decode(b, 0), clips, direct.budget)
    ]


def stock_decode(folder: Path) -> Worker:
    _, task, model = _stock_model(folder)
    from fairseq.sequence_generator import SequenceGenerator

    model.eval().to(best_device()).make_generation_fast_(beamable_mm_beam_size=10, need_attn=False)
    limits = {"max_len_a": UNITS_A_SECOND / 100, "max_len_b": 0}
    generator = SequenceGenerator([model], task.target_dictionary, beam_size=10, **limits)

    @torch.inference_mode()
    def decode(clips: list[Samples]) -> list[list[int]]:
        speech = torch.from_numpy(np.stack(clips)).to(best_device())
        inputs = {
            "src_tokens": speech,
            "src_lengths": speech.new_full([len(clips)], speech.shape[1]).long(),
        }
        found = generator.generate([model], {"net_input": inputs})
        return [(best["tokens"][:-1] - 4).tolist() for best, *_ in found]

    return decode


def our_vocoder(folder: Path) -> Worker:
    from s2ut.inference.model_folder import ModelFolder
    from s2ut.inference.speaker import Speaker

    prepare_process()
    return Speaker(ModelFolder.open(folder / "s2ut").vocoder("en"), best_device()).speak


def stock_vocoder(folder: Path) -> Worker:
    import_fairseq()
    from fairseq.models.text_to_speech.vocoder import CodeHiFiGANVocoder

    device, config = best_device(), json.loads((folder / "stock/vocoder.json").read_text())
    vocoder = CodeHiFiGANVocoder(
        str(folder / "stock/vocoder.pt"), config, fp16=device.type == "cuda"
    ).to(device)

    @torch.inference_mode()
    def speak(sequences: list[list[int]]) -> list[Samples]:
        codes = (torch.tensor([units], device=device) for units in sequences)  # it can't batch
        return [
            vocoder({"code": code}, dur_prediction=True).float().cpu().numpy() for code in codes
        ]

    return speak


def our_speech(model: Path) -> Worker:
    import s2ut

    prepare_process()
    translator = s2ut.Translator.load(model)
    return lambda work: sum(len(result.audio) for result in translator.translate(work[0], RATE))


def stock_speech(folder: Path) -> Worker:
    """It is given its filterbanks, since its own code for them no longer runs."""
    decode, speak = stock_decode(folder), stock_vocoder(folder)
    return lambda work: sum(map(len, speak(decode(work[1]))))


def our_units(encoder: str, centroids: np.ndarray) -> Worker:
    from s2ut.units.extractor import UnitExtractor, quantise
    from s2ut.units.runs import expand

    prepare_process()
    extractor = UnitExtractor(encoder, 6)
    return lambda clips: np.concatenate(
        [expand(quantise(x, centroids)) for x in extractor.features(clips)]
    )


def stock_units(encoder: str, centroids: np.ndarray) -> Worker:
    """The same encoder through transformers, cut to the six layers that count."""
    from s2ut.pretrained.hub import transformers

    device, library = best_device(), transformers()
    model = library.AutoModel.from_pretrained(encoder, num_hidden_layers=6).eval().to(device)
    prepare, centres = (
        library.AutoFeatureExtractor.from_pretrained(encoder),
        torch.from_numpy(centroids).to(device),
    )

    @torch.inference_mode()
    def units(clip: Samples) -> np.ndarray:
        inputs = prepare(clip, sampling_rate=RATE, return_tensors="pt").to(device)
        return (
            torch.cdist(model(**inputs).last_hidden_state[0], centres).argmin(dim=1).cpu().numpy()
        )

    return lambda clips: np.concatenate(list(map(units, clips)))


def training_rows(clips: list[Samples]) -> list[tuple[Samples, list[int], dict[str, str]]]:
    """Units and letters for each clip's filterbanks, at the pace of real speech."""
    rng = random.Random(0)
    return [
        (
            clip,
            rng.choices(range(100), k=len(clip) // 3),
            {side: sentence(len(clip) // 7, rng) for side in ("source", "target")},
        )
        for clip in clips
    ]


def our_update(folder: Path, precision: str) -> Worker:
    prepare_process()
    import_fairseq()
    from fairseq import tasks

    from s2ut.formats.files import read_json, write_json
    from s2ut.inference.direct import speech_batch
    from s2ut.kernels import padded
    from s2ut.text.vocabulary import PAD
    from s2ut.training import launch, translator
    from s2ut.training.config import TrainConfig
    from s2ut.training.trainer import Trainer

    home, config = folder / "s2ut", TrainConfig(precision=precision)
    write_json(home / "network.json", read_json(home / "model.json")["network"])
    job = launch.Job(translator.NAME, "", {}, {"default": config.lr}, launch.INVERSE_SQRT, {})
    cfg = launch.fairseq_config(job, home, config, seed=1)
    task = tasks.setup_task(cfg.task)
    model = task.build_model(cfg.model)
    trainer, texts = (
        Trainer(cfg, task, model, task.build_criterion(cfg.criterion)),
        model.network.symbols.texts,
    )

    def update(clips: list[Samples]) -> None:
        rows, (speech, frames) = training_rows(clips), speech_batch(clips, torch.device("cpu"))
        batch = {
            side: padded([texts[side].encode(r[2][side]) for r in rows], PAD) for side in texts
        }
        batch |= {"units": padded([np.array(row[1]) + 4 for row in rows], PAD)}
        trainer.train_step([batch | {"speech": speech, "frames": frames, "language": frames * 0}])

    return update


def stock_update(folder: Path) -> Worker:
    """`fairseq-train`'s own trainer. It has mixed precision only on a GPU."""
    words = "--optimizer=adam --lr=5e-4 --lr-scheduler=inverse_sqrt --clip-norm=10"
    args, task, model = _stock_model(
        folder, *words.split(), *["--fp16"] * torch.cuda.is_available()
    )
    from fairseq.dataclass.utils import convert_namespace_to_omegaconf
    from fairseq.trainer import Trainer

    from s2ut.models.symbols import Symbols
    from tools.bench.stock import write_split

    cfg, texts = convert_namespace_to_omegaconf(args), Symbols.load([], folder / "s2ut").texts
    cfg.distributed_training.distributed_world_size, cfg.common.fp16_init_scale = 1, 1
    trainer, batches = Trainer(cfg, task, model, task.build_criterion(cfg.criterion)), {}

    def update(clips: list[Samples]) -> None:
        shape = len(clips), len(clips[0])
        if shape not in batches:  # its data must come from files, so the warm-up does this
            write_split(folder / "stock", "train", training_rows(clips), texts)
            task.load_dataset("train")
            dataset = task.dataset("train")
            batches[shape] = dataset.collater([dataset[row] for row in range(len(clips))])
        trainer.train_step([batches[shape]])

    return update


def each(builder: Any) -> Worker:
    """A side whose jobs are lists of its own."""
    worker = builder()
    return lambda works: [worker(work) for work in works]
