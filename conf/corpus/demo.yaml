# A synthetic Hindi-to-English corpus. Its sizes are under corpus.demo.
demo:
  train: 600
