"""A model's tables, and the file that holds them."""
