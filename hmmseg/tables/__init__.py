"""The components of a model's tables: symbols, n-gram keys, hashing, caching and archives."""
