"""Hydra's config groups. They hold only what differs from the dataclasses' defaults."""
