"""The tabs, and the panels beside them."""
