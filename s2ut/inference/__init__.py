"""Search, the model folder and the Translator."""
