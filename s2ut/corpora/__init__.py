"""Corpus readers, their checks, and the demo's grammar."""
