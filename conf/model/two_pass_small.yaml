# The two-pass model, small enough for a CPU.
defaults:
  - two_pass_fields
normalisation: soft
subsampler: planar
subsampler_channels: 16
encoder: {layers: 5, width: 128, ffn: 512, conv_kernel: 15, dropout: 0.0}
decoder: {layers: 2, width: 128, ffn: 512, heads: 4, inner_dropout: 0.0}
letter_encoder: {layers: 1, width: 128, ffn: 256, heads: 2, dropout: 0.0}
unit_decoder: {layers: 2, width: 128, ffn: 256, heads: 2, dropout: 0.0}
target_subwords: 1500
# CTC on letters finds its alignment several times sooner than on subwords.
recogniser_subwords: 0
text_passes: 2
unit_share: 0.25
