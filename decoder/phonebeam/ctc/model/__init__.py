"""A model folder: its words, how they are pronounced, and hotwords."""
