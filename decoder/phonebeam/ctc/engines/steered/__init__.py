"""The search that an LLM steers. It settles a sentence from left to right, a few words at a time."""
