"""Results as HTML and as files to download."""
