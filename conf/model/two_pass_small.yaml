# The two-pass model, small enough for a CPU.
defaults:
  - two_pass_fields
normalisation: soft
subsampler: planar
subsampler_channels: 32
encoder: {layers: 4, width: 128, ffn: 512, conv_kernel: 15, inner_dropout: 0.0}
decoder: {layers: 2, width: 128, ffn: 512, heads: 4, inner_dropout: 0.0}
letter_encoder: {layers: 1, width: 128, ffn: 256, heads: 2, inner_dropout: 0.0}
unit_decoder: {layers: 2, width: 128, ffn: 256, heads: 2, inner_dropout: 0.0}
# CTC on letters finds its alignment several times sooner than on subwords.
source_subwords: 0
target_subwords: 500
