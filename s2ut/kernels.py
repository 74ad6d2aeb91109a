"""Faster forms of PyTorch's layers, for inference on a CPU. All are still fp32."""
