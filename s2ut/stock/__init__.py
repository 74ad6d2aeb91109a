"""Models and data in stock fairseq's formats, in and out. Nothing here imports fairseq."""
