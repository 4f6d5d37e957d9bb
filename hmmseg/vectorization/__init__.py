"""Word counts and document-term matrices."""
