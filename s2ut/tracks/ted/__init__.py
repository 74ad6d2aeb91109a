"""The IWSLT 2012 TED tracks: recognition, speech translation and text translation of talks."""
