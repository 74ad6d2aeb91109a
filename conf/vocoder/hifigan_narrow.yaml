# A HiFi-GAN that a CPU can train: on the mel loss alone, then against narrow discriminators.
generator: {channels: 128}
discriminator_channels: 128
batch_size: 8
lr: 2e-3
lr_decay: 0.9
lr_decay_every: 250
warmup_updates: 50
adversarial_from: 2500
max_updates: 3000
validate_every: 250
