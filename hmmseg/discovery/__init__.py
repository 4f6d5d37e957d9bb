"""Find the words of a text that a model lacks."""
