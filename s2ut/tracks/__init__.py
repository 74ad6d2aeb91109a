"""The evaluation campaigns: their formats and rules, over the rest of the project."""
