"""Read lines, corpora and word lists."""
