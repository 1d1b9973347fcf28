"""Scoring given sentences, merging models, and judging whether a result fits its frames."""
