"""Migration of pickles from hmmseg 0.2.0 and earlier, which refer to `Model` in this module."""

from collections.abc import Mapping

from hmmseg.arrays import Array
from hmmseg.errors import ModelError
from hmmseg.model import storage
from hmmseg.model.registry import DEFAULT, PKU


class Model:
    """Accepts the two calls that those pickles make. Both return a `hmmseg.Model`."""

    def __new__(cls, arrays: Mapping[str, Array], name: str) -> storage.Model:  # type: ignore[misc]
        return storage.Model(arrays, name)

    @staticmethod
    def load(name: str = DEFAULT) -> storage.Model:
        """Return the model that `name` meant then: the old default is now `pku`."""
        if name != DEFAULT:
            return storage.load_installed_model(name)
        try:
            return storage.load_installed_model(PKU)
        except ModelError as error:
            raise ModelError(
                f"the pickle uses the default model of an earlier hmmseg, now named {PKU}; {error}"
            ) from None
