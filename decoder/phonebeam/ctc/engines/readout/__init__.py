"""From a lattice to sentences and words."""
