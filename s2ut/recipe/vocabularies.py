"""A network's vocabularies: learnt from its rows, or taken over from the model that it tunes."""

from collections.abc import Collection, Sequence
from functools import reduce
from pathlib import Path

from s2ut.formats.files import file_digest
from s2ut.inference.model_folder import ModelFolder
from s2ut.models.config import TranslatorConfig
from s2ut.recipe.workspace import Workspace
from s2ut.text.languages import Pair
from s2ut.text.vocabulary import Vocabulary

READERS = {"source": "encoder", "target": "decoder"}
"""The part of a network that has learnt each side's pieces."""


def inherited(
    donor: ModelFolder, config: TranslatorConfig, pairs: Collection[Pair], parts: Sequence[str]
) -> dict[str, Path]:
    """By side, the donor's vocabulary. Its weights would misread the same words cut up anew."""
    theirs, found = donor.blueprint().config, {}
    donor.verify("*.spm")
    for side, reader in READERS.items():
        own, known = ({getattr(pair, side) for pair in each} for each in (pairs, donor.pairs))
        sizes = (each.vocabulary_sizes()[side] for each in (config, theirs))
        is_alike = theirs.kind == config.kind and own & known and len(set(sizes)) == 1
        is_copied = not parts or any(part.startswith(reader) for part in parts)
        if is_alike and is_copied and (path := donor.path / f"{side}.spm").exists():
            found[side] = path
    return found


def vocabulary_stage(
    workspace: Workspace,
    title: str,
    texts: dict[str, list[str]],
    sizes: dict[str, int],
    given: dict[str, Path],
) -> Path:
    """The folder with a vocabulary for each side that has texts, or is `given` one."""

    def make(folder: Path) -> None:
        for side in READERS:
            found = [Vocabulary(given[side].read_bytes())] if side in given else []
            found += [Vocabulary.learn(texts[side], sizes[side])] if texts[side] else []
            if found:
                (folder / f"{side}.spm").write_bytes(reduce(Vocabulary.extended, found).model)

    inputs = [texts, sizes, *map(file_digest, given.values())]
    return workspace.stage("prepare", title, inputs, make)
