"""From samples to what an encoder reads: filterbanks, or a hub encoder's own features."""

import numpy as np

from s2ut.audio.files import RATE, Samples
from s2ut.audio.filterbank import filterbank
from s2ut.audio.pauses import at_least
from s2ut.pretrained.hub import transformers
from s2ut.pretrained.speech_encoders import EncoderSpec

SHORTEST = RATE // 20
STEPS_A_SECOND = {"whisper": 100, "wav2vec2-bert": 50}


class Frontend:
    def __init__(self, spec: EncoderSpec | None, normalisation: str = "cmvn") -> None:
        """`normalisation` is that of the filterbanks, which serve when there is no `spec`."""
        self.normalisation = normalisation
        self.identity = spec.preprocessor if spec else normalisation
        """All that decides its results."""
        self.extractor, self.family, self.rate = None, "", 100
        if spec is not None:
            kind = spec.preprocessor["feature_extractor_type"]
            self.extractor = getattr(transformers(), kind).from_dict(dict(spec.preprocessor))
            self.family = spec.config["model_type"]
            self.rate = STEPS_A_SECOND.get(self.family, RATE)

    def __call__(self, samples: Samples) -> Samples:
        """(steps, features), at `rate` steps a second."""
        samples = at_least(samples, SHORTEST)
        if self.extractor is None:
            return filterbank(samples, self.normalisation)
        features = self.extractor(
            samples, sampling_rate=RATE, padding="longest", truncation=False, return_tensors="np"
        )[self.extractor.model_input_names[0]][0]
        if self.family == "whisper":
            features = features.T
        return np.ascontiguousarray(features.reshape(len(features), -1), dtype=np.float32)
