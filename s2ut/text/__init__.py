"""Normalisation and vocabularies."""
