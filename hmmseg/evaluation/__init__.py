"""Score words, tags and entities against a gold corpus."""
