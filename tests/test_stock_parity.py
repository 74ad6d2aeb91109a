"""With the same weights, our networks give stock fairseq's results."""

import copy

import numpy as np
import pytest
import torch
from fairseq import options, tasks
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.models.text_to_speech.codehifigan import CodeGenerator
from fairseq.sequence_generator import SequenceGenerator

from helpers import TEXTS
from s2ut.devices import for_inference
from s2ut.inference.search import beam_search
from s2ut.inference.speaker import Speaker
from s2ut.models.config import GeneratorConfig, S2UTConfig
from s2ut.models.fairseq_weights import translator_weights, vocoder_weights
from s2ut.models.s2ut import S2UT
from s2ut.models.symbols import Symbols, Target
from s2ut.models.vocoder import Vocoder
from s2ut.text.vocabulary import EOS, Vocabulary
from tools.bench import stock
from tools.bench.random_models import HIFIGAN

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Stock's published model, built by its own recipe's command, and ours at its defaults."""
    torch.manual_seed(0)
    data, rng = tmp_path_factory.mktemp("stock"), np.random.default_rng(0)
    texts = {side: Vocabulary.learn(TEXTS[side]) for side in TEXTS}
    rows = [
        (rng.normal(size=(frames, 80)), rng.integers(100, size=units), {"source": s, "target": t})
        for frames, units, s, t in zip((203, 150, 37), (60, 45, 12), *TEXTS.values(), strict=True)
    ]
    stock.write_tasks(data, S2UTConfig(), texts)
    stock.write_split(data, "dev", rows, texts)
    stock.write_config(data)
    # As published: no size is given, so they are stock's own and not copies of ours.
    (data / "multitask.yaml").write_text(
        "".join(
            f"{name}: {{dict: {data / name}/dict.txt, data: {data / name}, {fields}}}\n"
            for name, fields in {
                "source_letter": "encoder_layer: 6, loss_weight: 8.0",
                "target_letter": "encoder_layer: 8, loss_weight: 8.0",
                "decoder_target_ctc": "decoder_type: ctc, decoder_layer: 3, loss_weight: 1.6",
            }.items()
        )
    )
    words = f"""{data} --config-yaml config.yaml --multitask-config-yaml multitask.yaml
        --task speech_to_speech --target-is-code --target-code-size 100 --vocoder code_hifigan
        --criterion speech_to_unit --label-smoothing 0.2 --arch s2ut_transformer_fisher
        --share-decoder-input-output-embed"""
    args = options.parse_args_and_arch(options.get_training_parser(), words.split())
    task = tasks.setup_task(args)
    task.load_dataset("dev")
    criterion = convert_namespace_to_omegaconf(args).criterion
    model, criterion = task.build_model(args).eval(), task.build_criterion(criterion)
    for name, weight in task.multitask_tasks.items():
        criterion.set_multitask_loss_weight(name, weight.args.get_loss_weight(0))
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if parameter.ndim == 1:  # biases and norms start alike, which would hide a mix-up
                parameter += 0.1 * torch.randn_like(parameter)
            elif name.startswith("decoder.layers"):  # else a tied decoder only repeats its input
                parameter *= 4
    ours = S2UT(S2UTConfig(), Symbols([Target("en", "", 100)], texts)).eval()
    ours.load_state_dict(translator_weights(model.state_dict()))
    return task, model, criterion, for_inference(ours, CPU), rows


@pytest.mark.parametrize("index", range(3))
@torch.no_grad()
def test_logits_and_loss_terms(pair, index):
    task, model, criterion, ours, rows = pair
    sample = task.dataset("dev").collater([task.dataset("dev")[index]])
    speech, units, texts = rows[index]
    batch = {
        "speech": torch.tensor(speech, dtype=torch.float32)[None],
        "frames": torch.tensor([len(speech)]),
        "language": torch.tensor([0]),
        "units": torch.tensor(units + 4)[None],  # a unit's index is the unit plus four
        **{side: torch.tensor([ours.symbols.texts[side].encode(t)]) for side, t in texts.items()},
    }
    assert sample["target"].tolist() == [[*batch["units"][0].tolist(), EOS]]

    inputs = sample["net_input"]
    wanted = model(inputs["src_tokens"], inputs["src_lengths"], inputs["prev_output_tokens"])[0]
    memory, _ = ours.encode(batch["speech"], batch["frames"])
    output, _ = ours.decoder(inputs["prev_output_tokens"], memory, batch["language"])
    torch.testing.assert_close(ours.decoder.logits(output), wanted, atol=1e-3, rtol=1e-3)

    total, size, log = criterion(model, sample)
    losses = ours.losses(batch)
    for name, theirs in zip(list(losses)[1:], stock.TASKS, strict=True):
        term = log["multitask"][theirs]
        assert float(losses[name].total) == pytest.approx(float(term["loss"]), rel=1e-4)
        assert losses[name].weight == term["loss_weight"]
    assert sum(t.weight * float(t.total) for t in losses.values()) == pytest.approx(
        float(total), rel=1e-5
    )
    assert losses["units"].items == size


@pytest.mark.parametrize(("index", "end_bias"), [(0, 0.0), (1, 1.5), (2, 2.5), (2, 0.5)])
@torch.no_grad()
def test_beam_10_units(pair, index, end_bias):
    task, model, _, ours, _ = pair
    sample = task.dataset("dev").collater([task.dataset("dev")[index]])
    inputs = {key: sample["net_input"][key] for key in ("src_tokens", "src_lengths")}
    # Random weights seldom end a sentence, so both sides get the same push toward EOS.
    bias = torch.zeros(104)
    bias[EOS], bias[[0, 3]] = end_bias, -1e4
    hook = model.decoder.output_projection.register_forward_hook(lambda _, __, y: y + bias)
    ours.decoder.logits = lambda x: x @ ours.decoder.embed.weight.T + bias
    try:
        generator = SequenceGenerator([model], task.target_dictionary, beam_size=10, max_len_b=40)
        [[wanted, *_]] = generator.generate([model], {"net_input": inputs})
        memory, _ = ours.encode(*inputs.values())
        [found] = beam_search(ours.decoder, memory, torch.tensor([0]), ours.allowed(0), [40], 10)
    finally:
        hook.remove()
        del ours.decoder.logits
    assert [*found.tokens, EOS] == wanted["tokens"].tolist()
    assert found.score == pytest.approx(float(wanted["score"]), abs=1e-3)


@pytest.mark.filterwarnings("ignore:.*weight_norm")
@torch.no_grad()
def test_hifigan_waveform(monkeypatch):
    theirs = CodeGenerator(HIFIGAN).eval()
    theirs.dur_predictor.proj.bias += 1
    for name, parameter in theirs.named_parameters():
        if name.endswith("weight_g"):
            parameter *= 1 + torch.rand_like(parameter)
    ours = Vocoder(GeneratorConfig(), 100)
    ours.load_state_dict(vocoder_weights(theirs.state_dict()))
    sequences = [torch.randint(100, (count,)).tolist() for count in (17, 5)]
    rounded = Speaker(copy.deepcopy(ours), CPU).speak(sequences)
    monkeypatch.setenv("S2UT_FP32", "1")
    for units, wave, usual in zip(
        sequences, Speaker(ours, CPU).speak(sequences), rounded, strict=True
    ):
        wanted = theirs(code=torch.tensor([units]), dur_prediction=True).flatten()
        assert len(wanted) > 320 * len(units) and wanted.std() > 0.01
        torch.testing.assert_close(torch.from_numpy(wave), wanted, atol=1e-4, rtol=1e-4)
        assert np.linalg.norm(usual - wave) < 0.02 * np.linalg.norm(wave)
