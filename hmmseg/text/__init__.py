"""Characters, normalization, and the rules that need no model."""
