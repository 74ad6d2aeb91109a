# The light generator at the size of Vocos, trained like the HiFi-GAN.
generator: {kind: light}
lr: 5e-4
warmup_updates: 500
segment_frames: 50
adversarial_from: 10000
