"""Tables, array stores and safe writing."""
