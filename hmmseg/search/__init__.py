"""Index terms, query terms and search tokens."""
