"""A model's card: the README.md of its folder, with the header that the hub reads."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from s2ut.formats.files import write_text
from s2ut.formats.markup import markdown_table, markdown_text
from s2ut.text.languages import NAMES, parse_pair

LICENCES = {
    "facebook/hubert-": "Apache-2.0",
    "facebook/wav2vec2-base-960h": "Apache-2.0",
    "facebook/w2v-bert-2.0": "MIT",
    "facebook/mms-": "CC BY-NC 4.0",
    "facebook/nllb-200": "CC BY-NC 4.0",
    "facebook/m2m100": "MIT",
    "openai/whisper-": "MIT from OpenAI; Apache-2.0 on some of its hub pages",
    "utter-project/mHuBERT-147": "CC BY-NC-SA 4.0",
    "piper:en_US-ljspeech": "a voice trained on LJ Speech, which is in the public domain",
    "espeak": "speech from eSpeak NG, a program under the GPL 3.0",
    "FLEURS": "CC BY 4.0",
    "CVSS": "CC BY 4.0",
}
"""By the start of a name."""
UNKNOWN = "not known to s2ut: ask its makers"
OWN_WORDS = "<!-- s2ut writes this card anew. What you add below this line is kept. -->\n"
KINDS = {"direct": "direct speech-to-speech translator", "cascade": "speech-to-speech cascade"}


def licences(names: Iterable[str]) -> dict[str, str]:
    known = LICENCES.items()
    return {n: next((text for start, text in known if n.startswith(start)), UNKNOWN) for n in names}


def card(manifest: dict[str, Any], scores: list[list[str]] | None = None, about: str = "") -> str:
    """`scores`: a table with its header. `about`: what made them."""
    pairs, made_from = list(map(parse_pair, manifest["pairs"])), manifest["made_from"]
    kind = KINDS.get(manifest["kind"], manifest["kind"].replace("_", " "))
    directions = (" to ".join(NAMES.get(c, c) for c in dict.fromkeys(pair)) for pair in pairs)
    header = {"library_name": "s2ut", "language": sorted({c for pair in pairs for c in pair})}
    if manifest["kind"] in KINDS:
        header["pipeline_tag"] = "audio-to-audio"
    parts = [
        "\n".join(["---", *(f"{k}: {json.dumps(v)}" for k, v in header.items()), "---"]),
        f"# {', '.join(directions)}",
        f"A {kind}, made with s2ut {manifest['s2ut']}.",
    ]
    if manifest["kind"] in KINDS:
        choice = f" --to {pairs[0].target}" * (len({pair.target for pair in pairs}) > 1)
        parts.append(f"```\ns2ut translate THIS_MODEL clip.wav --out translated{choice}\n```")
    line = [made_from]
    while donor := line[-1].get("init_from"):
        line.append(donor["made_from"])
    if len(line) > 1:
        parts.append(f"It started from the weights of the model {made_from['init_from']['id']}.")
    if any(step.get("synthetic") for step in line):
        parts.append(
            "**It was trained on synthetic speech**, which is easier than recorded speech."
        )
    if rows := [
        [pair + " (before tuning)" * bool(age), str(d["rows"]), f"{d['source_hours']:.2f}"]
        for age, step in enumerate(line)
        for pair, d in step.get("data", {}).items()
    ]:
        parts += ["## Training data", markdown_table([["Pair", "Rows", "Hours of source"], *rows])]
    if scores:
        parts += ["## Scores", markdown_table(scores), markdown_text(about)]
    sources = [["Made from", "Licence"], *made_from.get("licences", {}).items()]
    return "\n\n".join([*parts, "## Licences", markdown_table(sources)]) + "\n"


def write_card(path: Path, text: str) -> None:
    """Keep what the user added to the card that is there, or all of one that they wrote."""
    earlier = path.read_text("utf-8", "replace") if path.exists() else ""
    write_text(path, f"{text}\n{OWN_WORDS}{earlier.rpartition(OWN_WORDS)[2]}")
