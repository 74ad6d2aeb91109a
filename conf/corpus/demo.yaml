# A synthetic Hindi-to-English corpus. Its sizes are under corpus.demo.
demo:
  train: 600
licence: s2ut's own sentences (MIT)
