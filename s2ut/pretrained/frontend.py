"""From samples to what an encoder reads: filterbanks, or a hub encoder's own features."""

from collections.abc import Sequence

import numpy as np

from s2ut.audio.files import RATE, Samples
from s2ut.audio.filterbank import log_mel, normalised
from s2ut.audio.pauses import at_least
from s2ut.audio.sources import Speech
from s2ut.errors import UserError
from s2ut.pretrained.hub import transformers
from s2ut.pretrained.speech_encoders import EncoderSpec

SHORTEST = RATE // 20
STEPS_A_SECOND = {"whisper": 100, "wav2vec2-bert": 50}


EXTRACTORS = ("Wav2Vec2FeatureExtractor", "SeamlessM4TFeatureExtractor", "WhisperFeatureExtractor")


class Frontend:
    def __init__(
        self,
        spec: EncoderSpec | None,
        normalisation: str = "cmvn",
        statistics: Sequence[float] = (),
    ) -> None:
        """The last two are for the filterbanks, which serve when there is no `spec`."""
        self.normalisation, self.statistics = normalisation, statistics
        self.identity = spec.preprocessor if spec else [normalisation, *statistics]
        """All that decides its results."""
        self.extractor, self.family, self.rate = None, "", 100
        if spec is not None:
            if (kind := spec.preprocessor["feature_extractor_type"]) not in EXTRACTORS:
                raise UserError(f"The encoder's {kind} is not one of {', '.join(EXTRACTORS)}")
            self.extractor = getattr(transformers(), kind).from_dict(dict(spec.preprocessor))
            self.family = spec.config["model_type"]
            self.rate = STEPS_A_SECOND.get(self.family, RATE)

    def __call__(self, speech: Speech) -> Samples:
        """(steps, features), at `rate` steps a second."""
        if self.extractor is None:
            frames = log_mel(at_least(speech, SHORTEST)) if speech.ndim == 1 else speech
            return normalised(frames, self.normalisation, self.statistics)
        if speech.ndim > 1:
            raise UserError("A pretrained encoder needs recordings, and can't read filterbanks")
        samples = at_least(speech, SHORTEST)
        features = self.extractor(
            samples, sampling_rate=RATE, padding="longest", truncation=False, return_tensors="np"
        )[self.extractor.model_input_names[0]][0]
        if self.family == "whisper":
            features = features.T
        return np.ascontiguousarray(features.reshape(len(features), -1), dtype=np.float32)
