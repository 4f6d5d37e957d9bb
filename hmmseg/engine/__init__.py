"""Apply a model to text: cuts, tags, confidence and likelihood."""
