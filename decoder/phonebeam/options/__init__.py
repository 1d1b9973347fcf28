"""The groups of options, their presets, and the function that resolves them."""
