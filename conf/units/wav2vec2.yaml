# Small, for trials and tests. It was tuned to recognise English, so it is no choice for real work.
encoder: facebook/wav2vec2-base-960h
sample_frames: 50000
