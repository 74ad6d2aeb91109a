"""A page on this machine for trying a model by voice."""
