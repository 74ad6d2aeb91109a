# A HuBERT that a CPU pretrains in minutes, in one round.
layers: 4
width: 128
ffn: 256
heads: 2
conv_channels: 64
position_kernel: 16
dropout: 0.0
clusters: [100]
mask_starts: 0.04
mask_frames: 5
unmasked_weight: 1.0
segment_frames: 50
batch_size: 16
lr: 2e-3
warmup_updates: 100
max_updates: 1000
validate_every: 200
