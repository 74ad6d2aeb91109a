"""Speech to discrete units."""
