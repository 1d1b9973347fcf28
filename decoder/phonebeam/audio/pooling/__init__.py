"""Sentences from the phoneme search and Parakeet's own decoder together."""
