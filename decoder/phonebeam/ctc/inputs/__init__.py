"""From logits or a phoneme string to the scores that the engines search."""
