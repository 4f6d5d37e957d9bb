"""The neural teacher. Only this package imports torch and transformers."""
