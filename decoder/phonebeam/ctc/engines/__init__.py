"""The searches, behind one protocol."""
