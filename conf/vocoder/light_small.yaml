# The light generator with no discriminators: intelligible within minutes on a CPU, but buzzy.
generator: {kind: light, channels: 192, light_layers: 4, duration_dropout: 0.1}
adversarial_from: null
lr: 3e-3
muon: 1.5
lr_decay: 0.8
lr_decay_every: 500
warmup_updates: 50
betas: [0.9, 0.99]
segment_frames: 40
max_updates: 6000
validate_every: 500
average: 2
