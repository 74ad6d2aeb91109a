"""The TED benchmark's peer: plain batched calls to `transformers`, as a user would write them."""

import sys
from pathlib import Path

import torch
import transformers

from s2ut.audio import files as audio
from s2ut.batching import chunks
from s2ut.formats.nist import read_set
from s2ut.formats.timed import read_uem

BATCH = 16
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def mt(name: str, source: str, beam: str) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name).to(DEVICE)
    for texts in chunks(read_set(Path(source)).texts().values(), BATCH):
        prompts = [f"translate English to French: {text}" for text in texts]
        inputs = tokenizer(prompts, padding=True, return_tensors="pt").to(DEVICE)
        limit = 3 * inputs.input_ids.shape[1] + 10
        print(
            tokenizer.batch_decode(
                model.generate(**inputs, num_beams=int(beam), max_new_tokens=limit)
            )
        )


def asr(name: str, talk: str, uem: str) -> None:
    """It gives no times for the words."""
    processor, samples = transformers.AutoProcessor.from_pretrained(name), audio.read(Path(talk))
    is_whisper = "whisper" in name
    kind = transformers.AutoModelForSpeechSeq2Seq if is_whisper else transformers.AutoModelForCTC
    model = kind.from_pretrained(name).to(DEVICE)
    clips = [
        samples[int(s.start * audio.RATE) : int(s.end * audio.RATE)] for s in read_uem(Path(uem))
    ]
    for batch in chunks(clips, BATCH):
        padding = "max_length" if is_whisper else "longest"
        inputs = processor(
            batch, sampling_rate=audio.RATE, padding=padding, return_tensors="pt"
        ).to(DEVICE)
        tokens = (
            model.generate(**inputs, language="en")
            if is_whisper
            else model(**inputs).logits.argmax(-1)
        )
        print(processor.batch_decode(tokens))


if __name__ == "__main__":
    with torch.inference_mode():
        {"mt": mt, "asr": asr}[sys.argv[1]](*sys.argv[2:])
