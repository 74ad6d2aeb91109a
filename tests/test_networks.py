import itertools

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from helpers import TEXTS, tiny_network
from s2ut.audio.alignment import best_durations
from s2ut.devices import in_batches
from s2ut.errors import UserError
from s2ut.inference.search import beam_search
from s2ut.inference.speaker import Speaker
from s2ut.kernels import padded
from s2ut.models.alignment import Aligner
from s2ut.models.config import GeneratorConfig
from s2ut.models.layers import Dropout, MeanDurationPredictor
from s2ut.models.registry import copy_parts
from s2ut.models.spelling import Spelling
from s2ut.models.vocoder import Vocoder
from s2ut.text.vocabulary import EOS, PAD, Vocabulary

KINDS = [("s2ut", {}), ("two_pass", {}), ("two_pass", {"unit_stage": "ctc"})]


def encode(network, clips):
    # Padding that is not zero shows any layer that looks at it.
    speech = pad_sequence(clips, batch_first=True, padding_value=9.0)
    return network.encode(speech, torch.tensor([len(clip) for clip in clips]))[0]


def decode(network, clips, language=0, beam=4):
    memory, tags = encode(network, clips), network.language_tags(language, len(clips))
    limits = [len(clip) // 2 + 3 for clip in clips]
    found = beam_search(network.decoder, memory, tags, network.allowed(language), limits, beam)
    return found, network.finish(memory, [h.tokens for h in found], language)


@pytest.mark.parametrize(("kind", "changes"), KINDS)
@torch.no_grad()
def test_a_clip_gives_the_same_units_alone_and_in_any_batch(kind, changes):
    network = tiny_network(kind, **changes)
    for parameter in network.decoder.layers.parameters():
        parameter *= 3  # so that the output depends on the clip
    clips = [torch.randn(frames, 80) for frames in (61, 1, 30, 7, 44, 18, 62)]
    alone = [decode(network, [clip]) for clip in clips]
    assert len({tuple(spoken.units) for _, [spoken] in alone}) > 4
    for order in ([0, 1, 2, 3, 4, 5, 6], [6, 3, 1], [2, 2, 5]):
        batch = [clips[i] for i in order]
        found, spoken = decode(network, batch)
        assert spoken == [alone[i][1][0] for i in order]
        assert [h.score for h in found] == pytest.approx(
            [alone[i][0][0].score for i in order], 1e-4
        )
        for row, clip in zip(encode(network, batch).states, batch, strict=True):
            [own] = encode(network, [clip]).states
            torch.testing.assert_close(row[: len(own)], own, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("seed", range(5))
@torch.no_grad()
def test_a_wide_beam_finds_the_best_of_all_sequences(seed):
    torch.manual_seed(seed)
    network, symbols = tiny_network("s2ut"), range(4, 7)
    memory, tag = encode(network, [torch.randn(20, 80)]), torch.tensor([0])

    def score(tokens):
        output, _ = network.decoder(torch.tensor([[EOS, *tokens]]), memory, tag)
        log_probs = network.decoder.logits(output)[0].log_softmax(-1)
        return float(log_probs[range(len(tokens) + 1), [*tokens, EOS]].mean())

    every = [list(s) for n in (1, 2, 3) for s in itertools.product(symbols, repeat=n)]
    [found] = beam_search(network.decoder, memory, tag, symbols, [3], beam=40)
    assert found.tokens == max(every, key=score)
    assert found.score == pytest.approx(score(found.tokens), abs=1e-4)


@torch.no_grad()
def test_the_search_goes_past_200_units_and_says_when_it_is_cut_off():
    network = tiny_network("s2ut")
    network.decoder.logits = lambda x: (x @ network.decoder.embed.weight.T).index_fill(
        -1, torch.tensor([EOS]), -50.0
    )
    [found], _ = decode(network, [torch.randn(500, 80)])
    assert len(found.tokens) == 253 and found.cut_off


@pytest.mark.parametrize(("kind", "changes"), KINDS)
@torch.no_grad()
def test_each_language_gets_units_of_its_own_codebook(kind, changes):
    network, clips = tiny_network(kind, ("hi", "mr"), **changes), [torch.randn(40, 80)]
    [hindi], [marathi] = (decode(network, clips, language)[1] for language in (0, 1))
    assert hindi != marathi
    assert set(hindi.units + marathi.units) <= set(range(20))


@pytest.mark.parametrize("kind", ["hifigan", "light"])
def test_a_waveform_is_the_same_alone_and_in_a_batch(kind):
    vocoder = Vocoder(GeneratorConfig(kind, channels=64, light_layers=2), 20)
    vocoder.durations.proj.bias.data += 1
    speaker = Speaker(vocoder, torch.device("cpu"))
    sequences = [torch.randint(20, (count,)).tolist() for count in (30, 1, 11)]
    for units, wave in zip(sequences, speaker.speak(sequences), strict=True):
        assert len(wave) % 320 == 0 and len(wave) >= 320 * len(units)
        np.testing.assert_allclose(wave, speaker.speak([units])[0], atol=1e-5)


def all_durations(frames, letters):
    for cuts in itertools.combinations(range(1, frames), letters - 1):
        yield np.diff([0, *cuts, frames])


def path_score(scores, durations):
    return scores[np.arange(durations.sum()), np.repeat(np.arange(len(durations)), durations)].sum()


@pytest.mark.parametrize("seed", range(20))
def test_best_durations_beat_every_other_alignment(seed):
    rng = np.random.default_rng(seed)
    letters = rng.integers(1, 5, size=3)
    frames, scores = letters + rng.integers(0, 5, size=3), rng.normal(size=(3, 9, 5))
    for row, found in enumerate(best_durations(scores, frames, letters)):
        every = all_durations(frames[row], letters[row])
        best = max(every, key=lambda durations: path_score(scores[row], durations))
        assert found.tolist() == [*best, *[0] * (5 - letters[row])]


def test_the_aligner_learns_where_letters_are_from_pairs_alone():
    rng, aligner = np.random.default_rng(0), Aligner(10, 10, 16)
    letters = torch.tensor(np.array([rng.permutation(6)[:4] + 4 for _ in range(64)]))
    durations = torch.tensor(rng.integers(1, 6, size=(64, 4)))
    frames = [row.repeat_interleave(d) for row, d in zip(letters, durations, strict=True)]
    units = pad_sequence(frames, batch_first=True, padding_value=PAD)
    optimiser = torch.optim.Adam(aligner.parameters(), 0.02)
    for _ in range(40):
        loss, found = aligner(letters, units)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    assert torch.equal(found, durations)


@pytest.mark.parametrize("seed", range(5))
def test_subwords_are_spelt_as_their_text(seed):
    rng, subwords = np.random.default_rng(seed), Vocabulary.learn(TEXTS["source"], 10 * seed + 1)
    words = " ".join(TEXTS["source"]).split()
    texts = [" ".join(rng.choice(words, count)) for count in (3, 0, 9, 1)]
    spelling = Spelling(subwords)
    letters, _ = spelling(padded(list(map(subwords.encode, texts)), PAD))
    spelt = ["".join(spelling.letters[i] for i in row if i != PAD) for row in letters]
    assert [text.replace("▁", " ").strip() for text in spelt] == texts


def test_mean_durations_keep_a_pace_that_rounding_would_lose():
    predictor, x, real = (
        MeanDurationPredictor(4, 4, 0.0),
        torch.zeros(1, 100, 4),
        torch.ones(1, 100),
    )
    durations = torch.tensor([[1, 1, 2, 1] * 25])
    optimiser = torch.optim.Adam(predictor.parameters(), 0.01)
    for _ in range(150):
        optimiser.zero_grad()
        predictor.loss(x, real > 0, durations).backward()
        optimiser.step()
    assert int(predictor.predict(x, real > 0).sum()) == pytest.approx(125, abs=2)


def test_a_share_of_the_rows_trains_the_second_pass_and_all_are_validated():
    network = tiny_network("two_pass", unit_share=0.25)
    texts = {side: [network.symbols.texts[side].encode(TEXTS[side][2])] * 8 for side in TEXTS}
    batch = {
        "speech": torch.randn(8, 80, 80),
        "frames": torch.full((8,), 80),
        "language": torch.zeros(8, dtype=torch.long),
        **{side: padded(rows, PAD) for side, rows in texts.items()},
        "units": padded([[]] * 3 + [range(4, 16)] * 5, PAD),
        "durations": padded([[]] * 3 + [[1] * 12] * 5, 0),
    }
    assert network.losses(batch)["units"].items == 5 * 12
    losses = network.train().losses(batch)
    assert losses["units"].items == 2 * 12
    assert losses["source_letters"].items == 8 * len("▁किसान")
    sum(loss.total for loss in losses.values()).backward()
    assert all(weight.grad.any() for weight in network.parameters())


def test_dropout_drops_its_share_and_keeps_the_mean():
    dropped = Dropout(0.3)(torch.ones(301, 333))
    assert float((dropped == 0).float().mean()) == pytest.approx(0.3, abs=0.01)
    assert float(dropped.mean()) == pytest.approx(1, abs=0.01)


def test_parts_are_copied_by_symbol_and_others_are_left():
    other = {"source": TEXTS["source"], "target": ["a quick zebra", *TEXTS["target"]]}
    donor, network = tiny_network("two_pass"), tiny_network("two_pass", ("en", "hi"), other)
    before = network.subsampler.convs[0].weight.clone()
    copy_parts(donor, network, ["decoder", "text_to_unit"])
    assert torch.equal(network.subsampler.convs[0].weight, before)
    assert torch.equal(
        network.decoder.layers[0].ffn.up.weight, donor.decoder.layers[0].ffn.up.weight
    )
    rows = [n.subwords.symbols.index("▁the") for n in (network, donor)]
    assert torch.equal(network.decoder.embed.weight[rows[0]], donor.decoder.embed.weight[rows[1]])
    assert torch.equal(network.text_to_unit.out.weight[:24], donor.text_to_unit.out.weight)


def test_parts_that_are_missing_or_of_another_size_are_errors():
    donor, network = tiny_network("s2ut"), tiny_network("two_pass")
    with pytest.raises(UserError, match="Did you mean encoder"):
        copy_parts(donor, network, ["encodr"])
    with pytest.raises(UserError, match=r"encoder of train\.init_from doesn't fit"):
        copy_parts(donor, network, ["encoder"])


class Tape(TorchDispatchMode):
    """Stands in for a CUDA graph: it repeats the same kernels on the same memory, and no Python."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, _types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        assert function is not torch.ops.aten._local_scalar_dense.default, (
            "a graph can't wait for a value"
        )
        if not function.is_view:
            self.calls.append((function, args, kwargs or {}, result))
        return result

    def replay(self):
        for function, args, kwargs, result in self.calls:
            for old, new in zip(
                *map(tree_leaves, (result, function(*args, **kwargs))), strict=True
            ):
                old.data.copy_(new)


@torch.no_grad()
def test_a_recorded_step_gives_the_search_of_plain_ones(monkeypatch):
    network, replays = tiny_network("s2ut"), []
    for parameter in network.decoder.layers.parameters():
        parameter *= 3
    table, bias = network.decoder.embed.weight, 50 * torch.eye(24)[EOS]
    network.decoder.logits = lambda x: x @ table.T - bias
    clips = [torch.randn(frames, 80) for frames in (300, 9, 150, 41, 44)]
    wanted, _ = decode(network, clips)

    def record(function):
        with Tape() as tape:
            result = function()
        return lambda: [tape.replay(), replays.append(1), result][-1]

    monkeypatch.setattr("s2ut.inference.search.recorder_for", lambda _: record)
    found, _ = decode(network, clips)
    assert [h.tokens for h in found] == [h.tokens for h in wanted] and len(replays) > 64


@pytest.mark.parametrize("fits", [1, 3, 50])
def test_batches_shrink_until_they_fit_and_lose_no_item(fits):
    def cramped(batch):
        if len(batch) > fits:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return map(str.upper, batch)

    words = ["x" * int(n) + "y" for n in torch.randint(30, (40,))]
    assert in_batches(cramped, words, 1000) == [word.upper() for word in words]
