"""Runs in BLASER's own environment: a job as JSON on standard input, and scores to a file."""

import json
import sys
from pathlib import Path
from typing import Any


def score(job: dict[str, Any]) -> dict[str, list[float]]:
    import torch
    from sonar.inference_pipelines.speech import SpeechToEmbeddingModelPipeline
    from sonar.inference_pipelines.text import TextToEmbeddingModelPipeline
    from sonar.models.blaser.loader import load_blaser_model

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    source, target = job["languages"]
    has_references = "reference_speech" in job or "reference_text" in job
    judges = {
        name: load_blaser_model(f"blaser_2_0_{name}") for name in ["qe", *["ref"] * has_references]
    }

    def embed(language: str, *columns: str) -> list[Any]:
        pipeline = SpeechToEmbeddingModelPipeline(f"sonar_speech_encoder_{language[:3]}", device)
        # One at a time, so that no clip's score depends on another's padding.
        return [pipeline.predict(job[name], batch_size=1) for name in columns if name in job]

    vectors = embed(source, "source") + embed(target, "output", "reference_speech")
    if "reference_text" in job:
        name = "text_sonar_basic_encoder"
        pipeline = TextToEmbeddingModelPipeline(name, name, device)
        vectors.append(pipeline.predict(job["reference_text"], target))
    with torch.inference_mode():
        return {
            name: judge.to(device).eval()(*vectors)[:, 0].tolist() for name, judge in judges.items()
        }


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(score(json.load(sys.stdin))))
