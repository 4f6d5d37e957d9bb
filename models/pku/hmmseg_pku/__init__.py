"""hmmseg's `pku` model, for research only. hmmseg finds it through an entry point."""

import os

MODEL_PATH = os.path.join(os.path.dirname(__file__), "model.npz")
