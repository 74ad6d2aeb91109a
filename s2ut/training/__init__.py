"""Our fairseq tasks, models and criteria. No other package imports fairseq."""
