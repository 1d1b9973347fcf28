"""What the server keeps for each visitor, and what changes it."""
