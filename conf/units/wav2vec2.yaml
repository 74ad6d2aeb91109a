# Small, for trials and tests. It was tuned to recognise English, so it is no choice for real work.
otherwise: facebook/wav2vec2-base-960h
by_language: {hi: '${..otherwise}', mr: '${..otherwise}', pa: '${..otherwise}'}
sample_frames: 150000
