"""The networks, as plain PyTorch that serves both training and decoding."""
