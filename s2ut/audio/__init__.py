"""Recordings in and out, and the features that models read."""
