# Sized for about 40 hours. The encoder is StreamSpeech's size; the decoder and vocabularies are
# smaller than its, and the dropout higher, since there is less data.
defaults:
  - two_pass_fields
normalisation: soft
subsampler: planar
subsampler_channels: 128
encoder: {conv_kernel: 15, dropout: 0.15, inner_dropout: 0.1}
decoder: {layers: 4, heads: 4, dropout: 0.2, inner_dropout: 0.1}
text_passes: 1
