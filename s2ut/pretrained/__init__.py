"""Models from the Hugging Face hub or a folder, and speech synthesisers."""
