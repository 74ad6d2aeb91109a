defaults:
  - s2ut_settings
  - corpus: folder
  - units: hubert
  - model: s2ut
  - vocoder: hifigan
  - asr: standard
  - recipe: baseline
  - _self_
