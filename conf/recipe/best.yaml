# @package _global_
# For about 40 hours and one GPU. It has not been measured at that size: docs/recipes.md gives
# the evidence behind each choice.
defaults:
  - override /model: two_pass
  - override /vocoder: light
units:
  clusters: ${if_constrained:100,500}
model:
  pretrained:
    name: ${if_constrained:null,facebook/w2v-bert-2.0}
    layers: 16
  encoder:
    layers: ${if_constrained:12,6}
train:
  max_updates: 30000
  lr: 1e-3
  muon: 1.0
  warmup_updates: 2000
  weight_decay: 0.01
  max_tokens: 10000
  update_freq: 3
  speeds: [0.9, 1.0, 1.1]
  specaugment: {frequency_masks: 2, time_masks: 2, time_width: 40, time_share: 0.2}
  perturb: {tempo: 0.15, warp: 1.0, colour: 0.5, noise: 0.5}  # for model.pretrained.name=null
translate:
  beam: 5
