# @package _global_
# Minutes on a CPU, with small downloads.
defaults:
  - override /units: wav2vec2
  - override /model: two_pass_small
  - override /vocoder: light_small
  - override /hubert: small
  - override /asr: small
units:
  clusters: ${if_constrained:100,500}
train:
  max_updates: 1200
  max_tokens: 8000
  batch_size: 128
  update_freq: 1
  lr: 3e-3
  muon: 3.0
  warmup_updates: 100
  weight_decay: 0.05
  clip_norm: 5.0
  validate_every: 200
  patience: 0
  specaugment: {frequency_width: 8, time_masks: 2, time_width: 10, time_share: 0.1}
  perturb: {tempo: 0.2, warp: 1.0, colour: 0.5, noise: 0.5}
cascade: {recogniser: corpus, text_translator: corpus, synthesiser: corpus}
translate:
  beam: 5
