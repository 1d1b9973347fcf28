"""Building what the compiled search walks: the tries and the automaton of phrases."""
