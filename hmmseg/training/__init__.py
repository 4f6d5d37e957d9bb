"""Make models: counting, smoothing, refining and pruning."""
