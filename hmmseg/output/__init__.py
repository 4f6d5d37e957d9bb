"""Write what `hmmseg segment` prints."""
