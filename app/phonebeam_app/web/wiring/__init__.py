"""What connects the page's controls and scripts to a visitor's state."""
