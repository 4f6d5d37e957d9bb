"""Models that load by name: the bundled ones, and those that other distributions install.

A distribution registers a model with an entry point whose object is the model's path:

    [project.entry-points."hmmseg.models"]
    pku = "hmmseg_pku:MODEL_PATH"
"""

import os
lazy from importlib import metadata

from hmmseg.errors import ModelError
from hmmseg.text.characters import DATA_DIRECTORY

DEFAULT = "default"
PKU = "pku"
BUNDLED_PATHS = {
    DEFAULT: os.path.join(DATA_DIRECTORY, "model.npz"),
    "ud": os.path.join(DATA_DIRECTORY, "ud.npz"),
}
ENTRY_POINT_GROUP = "hmmseg.models"
PKU_INSTALL_HINT = (
    "it is for research only, and is a separate package: "
    "run `pip install ./models/pku` in a checkout of hmmseg"
)


def list_installed_names() -> list[str]:
    """Return the names of the bundled models, then those of the other installed models."""
    registered = metadata.entry_points(group=ENTRY_POINT_GROUP).names
    return [*BUNDLED_PATHS, *sorted(registered - BUNDLED_PATHS.keys())]


def find_installed_path(name: str) -> str | None:
    """Return the path of the installed model `name`. A bundled name scans no entry points."""
    if name in BUNDLED_PATHS:
        return BUNDLED_PATHS[name]
    for entry_point in metadata.entry_points(group=ENTRY_POINT_GROUP, name=name):
        try:
            path: str = os.fspath(entry_point.load())
        except (ImportError, AttributeError, TypeError) as error:
            raise ModelError(
                f"the entry point {name} = {entry_point.value} gives no model path ({error}); "
                "reinstall its package"
            ) from error
        return path
    return None


def get_title(name: str) -> str:
    """Return how messages refer to the installed model `name`."""
    if name == DEFAULT:
        return "bundled model"
    return f"bundled {name} model" if name in BUNDLED_PATHS else f"{name} model"
