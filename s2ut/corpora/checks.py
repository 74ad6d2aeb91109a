"""Checking every row and recording of a corpus, and describing what it holds."""

from collections.abc import Collection, Mapping
from pathlib import Path
from statistics import median

from s2ut import team
from s2ut.audio import sources
from s2ut.batching import map_threads
from s2ut.corpora.rows import Clip, Corpus, Row, Rows, Utterance
from s2ut.errors import UserError
from s2ut.formats.files import fingerprint
from s2ut.progress import track
from s2ut.text.normalise import normalise
from s2ut.text.sentences import LONGEST_TEXT

HELD_OUT_SHARE, HELD_OUT_MOST = 0.05, 500


def _probe(path: Path) -> Clip | str:
    try:
        return Clip(str(path.absolute()), *sources.measure(path))
    except UserError as error:
        return str(error)


def probe(paths: Collection[Path]) -> dict[Path, Clip | str]:
    """Decode each recording once: its clip, or what is wrong with it."""
    results = team.spread(
        lambda shard: track(map_threads(_probe, shard), "checking recordings", len(shard)),
        list(paths),
    )
    return dict(zip(paths, results, strict=True))


def _faults(row: Row, split: str, has_references: bool) -> list[str]:
    faults = []
    if not row.id:
        faults.append("the id is empty")
    if split != "train" and not row.src_audio:
        faults.append(f"src_audio is empty, and every {split} row needs it")
    elif not (row.src_audio or row.tgt_audio or row.tgt_text):
        faults.append("it has neither a recording nor tgt_text")
    if split == "test" and has_references and not row.tgt_text:
        faults.append("tgt_text is empty, though other test rows have it. A score needs them all")
    if row.tgt_audio and row.tgt_audio.suffix.lower() == ".npy":
        faults.append("tgt_audio must be a recording, not filterbanks")
    if max(len(row.src_text), len(row.tgt_text)) > LONGEST_TEXT:
        faults.append(f"a text is longer than the limit of {LONGEST_TEXT} characters")
    return faults


def check(rows: Rows, probed: Mapping[Path, Clip | str], problems: list[str]) -> Corpus:
    """The sound rows as utterances. Every fault of the others is added to `problems`."""
    corpus: Corpus = {}
    for split, split_rows in rows.items():
        corpus[split], seen = [], dict[str, Row]()
        has_references = any(row.tgt_text for row in split_rows)
        for row in split_rows:
            faults = _faults(row, split, has_references)
            if row.id and seen.setdefault(row.id, row) is not row:
                faults.append(f"the id {row.id} is already used at {seen[row.id].where}")
            source, target = (probed[p] if p else None for p in (row.src_audio, row.tgt_audio))
            faults += [clip for clip in (source, target) if isinstance(clip, str)]
            problems += [f"{row.where}: {fault}" for fault in faults]
            if not isinstance(source, str) and not isinstance(target, str):
                texts = row.src_text, row.tgt_text, row.tgt_speaker, row.units
                corpus[split].append(Utterance(row.where, row.id, source, target, *texts))
    return corpus


def hold_out(corpus: Corpus, splits: list[str], language: str) -> Corpus:
    """Make `splits` from training rows, chosen by what they hold, so their order doesn't matter.

    A sentence goes with all its readings. Only a corpus of a few words is split by recording.
    """
    sources = {u: u.source.digest for u in corpus["train"] if u.source}
    keys = {
        u: fingerprint(normalise(u.tgt_text, language) or u.units_key or sources[u])
        for u in sources
    }
    if len(set(keys.values())) * HELD_OUT_SHARE < 1:
        keys = sources
    choices = sorted({key for u, key in keys.items() if u.units_key})
    count = min(max(round(HELD_OUT_SHARE * len(choices)), 1), HELD_OUT_MOST)
    if len(choices) <= count * len(splits):
        raise UserError(f"The corpus has no {splits[0]} split, and too few pairs to hold one out")
    moved = dict(zip(choices, [split for split in splits for _ in range(count)], strict=False))
    result: Corpus = {**corpus, **{split: [] for split in ["train", *splits]}}
    for utterance in corpus["train"]:
        result[moved.get(keys.get(utterance, ""), "train")].append(utterance)
    return result


def overlap(corpus: Corpus, split: str) -> dict[str, list[str]]:
    """By column, the rows of `split` whose recording is also in train, under whatever name."""
    known = {c.digest: u for u in corpus["train"] for c in (u.source, u.target) if c}
    shared: dict[str, list[str]] = {"src_audio": [], "tgt_audio": []}
    for utterance in corpus[split]:
        for column, clip in zip(shared, (utterance.source, utterance.target), strict=True):
            if clip and clip.digest in known:
                shared[column].append(f"{utterance.where} = {known[clip.digest].where}")
    return shared


def _lengths(side: str, clips: list[Clip | None]) -> str:
    seconds = [clip.seconds for clip in clips if clip]
    if not seconds:
        return f"no {side} speech"
    spread = f"{min(seconds):.1f} to {max(seconds):.1f} s, median {median(seconds):.1f}"
    partial = f" in {len(seconds)} rows" if len(seconds) < len(clips) else ""
    return f"{side} {sum(seconds) / 3600:.2f} hours{partial} ({spread})"


def describe(corpus: Corpus) -> list[str]:
    """A line on each split, and on the recordings that dev and test share with train."""
    lines = []
    for split, rows in corpus.items():
        sides = (
            _lengths("source", [u.source for u in rows]),
            "target units"
            if any(u.units for u in rows)
            else _lengths("target", [u.target for u in rows]),
        )
        lines.append(f"{split}: {len(rows)} rows; {'; '.join(sides)}")
    for split in (split for split in corpus if split != "train"):
        for column, shared in overlap(corpus, split).items():
            if shared:
                lines.append(
                    f"overlap: {len(shared)} {split} rows have a {column} recording that is in "
                    f"both train and {split}, such as {shared[0]}"
                )
    return lines
