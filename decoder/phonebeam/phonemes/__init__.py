"""Phoneme strings, and the mistakes that models make in them."""
