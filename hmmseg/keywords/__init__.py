"""Keywords: the words and phrases that say what a document is about."""
