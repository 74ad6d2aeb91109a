# A HiFi-GAN that a CPU can train: half the channels and one residual block to a stage. It learns
# on the mel loss alone, then against narrow discriminators once the learning rate has come down.
generator: {channels: 256, resblock_kernels: [5], resblock_dilations: [1]}
discriminator_channels: 128
segment_frames: 20
lr: 2e-3
lr_decay: 0.85
lr_decay_every: 250
warmup_updates: 50
betas: [0.9, 0.99]
adversarial_from: 3000
max_updates: 3400
validate_every: 200
