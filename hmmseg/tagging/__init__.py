"""Parts of speech: the tagger's tables, tagging with them, and training them."""
