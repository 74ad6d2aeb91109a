# The same model, small enough for a CPU.
defaults:
  - s2ut_fields
subsampler_channels: 256
encoder: {layers: 4, width: 128, ffn: 512, inner_dropout: 0.0}
decoder: {layers: 3, width: 128, ffn: 512, heads: 4, inner_dropout: 0.0}
letter_decoder: {layers: 1, width: 128, ffn: 512, dropout: 0.1, inner_dropout: 0.0}
