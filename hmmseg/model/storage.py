"""A model, and its two stored forms: a versioned `.npz` file, and the state in a pickle.

`docs/formats.md` gives the layout of the file.
"""

import os
from _thread import RLock  # importing `threading` would slow start-up
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, Protocol, Self
lazy import hashlib
lazy import json
lazy import zipfile

import numpy as np

from hmmseg.arrays import Array
from hmmseg.errors import HmmsegError, ModelError
from hmmseg.model.edge_scores import ScoreTable
from hmmseg.model.registry import (
    BUNDLED_PATHS,
    DEFAULT,
    PKU,
    PKU_INSTALL_HINT,
    find_installed_path,
    get_title,
    list_installed_names,
)
from hmmseg.tables.archive import (
    MAX_BYTES,
    compute_checksums,
    get_validated_array,
    open_archive,
    pack_arrays,
    unpack_arrays,
)
from hmmseg.tables.caching import locked_cached_property
lazy from hmmseg.atomic_write import open_atomic
lazy from hmmseg.model.character_hmm import Hmm, load_hmm
lazy from hmmseg.model.idf import Idf
lazy from hmmseg.model.terms import combine_terms, format_terms
lazy from hmmseg.model.vocabulary import Vocabulary
lazy from hmmseg.tagging.entities import EntityTables
lazy from hmmseg.tagging.tables import TaggerTables

FORMAT_VERSION = 1
STATE_VERSION = 1
_VERSION_MEMBER = "hmmseg"
_MEMBER_NAME_OFFSET = 30  # of the first member's name in a ZIP file
_MEMBER_OVERHEAD_BYTES = 400

_installed_models: dict[str, Model] = {}
_installed_models_lock = RLock()  # loading an entry point may load another model


class _Serializable(Protocol):
    def to_arrays(self) -> dict[str, Array]: ...


def pack_part(part: _Serializable) -> Array:
    """Compress a part that plain segmenting does not read, as a nested archive."""
    return np.frombuffer(pack_arrays(part.to_arrays(), compression=1), np.uint8)


class Model:
    """Trained tables, and how they were trained. Get one from `train` or `Model.load`."""

    __module__ = "hmmseg"  # pickles refer to the public name

    def __init__(self, arrays: Mapping[str, Array], name: str, path: str | None = None) -> None:
        self.arrays, self.name, self.path = arrays, name, path
        self.installed_name: str | None = None
        """The name that `load` takes, if the model is bundled or installed by a package."""
        with _translate_errors(name):
            version = get_validated_array(arrays, _VERSION_MEMBER, "u4", 1)[0]
            if version > FORMAT_VERSION:
                raise ModelError(
                    f"{name} has format version {version}, and this hmmseg reads up to "
                    f"{FORMAT_VERSION}; upgrade hmmseg"
                )
            self.scores = ScoreTable.from_arrays(arrays)

    @classmethod
    def assemble(cls, info: Mapping[str, Any], scores: ScoreTable, **parts: Array) -> Self:
        """Create a model from its score table and results of `pack_part`."""
        header: dict[str, Array] = {
            _VERSION_MEMBER: np.array([FORMAT_VERSION], np.uint32),
            "info": _encode_info(info),
        }
        return cls({**header, **scores.to_arrays(), **parts}, "trained model")

    def replace(self, *, info: Mapping[str, Any] | None = None, **parts: Array) -> Self:
        """Return a copy with another `info`, or with results of `pack_part` added or replaced."""
        if info is not None:
            parts["info"] = _encode_info(info)
        return type(self)({**self.arrays, **parts}, "trained model")

    @classmethod
    def load(cls, path: str | os.PathLike[str] | Model | None = None) -> Model:
        """Open a model file, or an installed model by name. None is "default".

        A bundled name takes precedence over a file, and a file over any other installed name.
        """
        if isinstance(path, Model):
            return path
        if path is None:
            path = DEFAULT
        if isinstance(path, str) and (path in BUNDLED_PATHS or not os.path.isfile(path)):
            return load_installed_model(path)
        return _read_model_file(os.fspath(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model atomically. A file that is not a model is never replaced."""
        check_replaceable(path)
        os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
        with open_atomic(path) as file:
            file.write(pack_arrays(self.arrays))

    @property
    def size(self) -> int:
        """An upper bound on the size of the file, in bytes."""
        return sum(array.nbytes + _MEMBER_OVERHEAD_BYTES for array in self.arrays.values())

    @cached_property
    def digest(self) -> str:
        """16 hexadecimal digits that identify the content, in memory as on disk."""
        checksums = sorted(compute_checksums(self.arrays).items())
        return hashlib.blake2b(repr(checksums).encode(), digest_size=8).hexdigest()

    @locked_cached_property
    def info(self) -> dict[str, Any]:
        """The settings and sources of the model, and the report of each training stage."""
        with _translate_errors(self.name):
            return dict(json.loads(get_validated_array(self.arrays, "info", "u1", None).tobytes()))

    @property
    def terms(self) -> list[str]:
        """The terms of use that the model records or inherits. All of them apply."""
        return combine_terms(self.info)

    def describe(self) -> dict[str, Any]:
        """Return `info`, together with the terms as one string and the sizes of the tables."""
        return {key: value for key, value in self.info.items() if key != "terms"} | {
            **({"terms": format_terms(self.terms)} if self.terms else {}),
            "name": self.name,
            "digest": self.digest,
            "version": int(self.arrays[_VERSION_MEMBER][0]),
            "bytes": self.size,
            "characters": len(self.scores.alphabet.characters),
            "ngrams": int(np.count_nonzero(self.scores.ngrams.cells[:, 0])),
            "words": len(self.vocabulary.corpus_words),
            "tags": sorted(self.tagger.tags) if "tagger" in self.arrays else [],
            "entity_types": list(self.entities.types) if "entities" in self.arrays else [],
        }

    @locked_cached_property
    def hmm(self) -> Hmm:
        """The normalized HMM."""
        return self.unpack_part("hmm", load_hmm)

    @locked_cached_property
    def vocabulary(self) -> Vocabulary:
        """The known words."""
        return self.unpack_part("vocabulary", Vocabulary.from_arrays)

    @locked_cached_property
    def idf(self) -> Idf | None:
        """The inverse document frequencies, or None if the model was written without them."""
        return self.unpack_part("idf", Idf.from_arrays) if "idf" in self.arrays else None

    @locked_cached_property
    def tagger(self) -> TaggerTables:
        """The part-of-speech tables."""
        if "tagger" not in self.arrays:
            raise ModelError(
                f"{self.name} has no part-of-speech tagger; "
                "train on a word/tag corpus, or use the bundled model"
            )
        return self.unpack_part("tagger", TaggerTables.from_arrays)

    @locked_cached_property
    def entities(self) -> EntityTables:
        """The tables of the entity recognizer."""
        if "entities" not in self.arrays:
            raise ModelError(
                f"{self.name} has no entity model; "
                "train on a corpus that marks entities, or use the default model"
            )
        return self.unpack_part("entities", EntityTables.from_arrays)

    def unpack_part[Part](self, name: str, build: Callable[[Mapping[str, Array]], Part]) -> Part:
        """Apply `build` to the arrays of the member `name`. This inverts `pack_part`."""
        with _translate_errors(self.name):
            return build(unpack_arrays(get_validated_array(self.arrays, name, "u1", None)))

    def to_state(self) -> dict[str, Any]:
        """Return plain data for `from_state`.

        Another machine can install a named model, but lacks a user's file, which is embedded.
        """
        state = {"version": STATE_VERSION, "digest": self.digest}
        if self.installed_name:
            return state | {"name": self.installed_name}
        return state | {"name": self.name, "archive": pack_arrays(self.arrays)}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Model:
        """Return the model with the digest in `state`, or raise `ModelError`. Pickles call this."""
        name = state["name"]
        if state["version"] > STATE_VERSION:
            raise ModelError(
                f"the pickled model has version {state['version']}, and this hmmseg reads up to "
                f"{STATE_VERSION}; upgrade hmmseg"
            )
        if "archive" not in state:
            return _load_by_digest(name, state["digest"])
        with _translate_errors(name):
            # The copy aligns the arrays, which the payload of a `bytes` object may not be.
            return cls(unpack_arrays(np.frombuffer(state["archive"], np.uint8).copy()), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_state, (self.to_state(),)


def load_installed_model(name: str) -> Model:
    """Return the shared instance of an installed model, whose parts are read on first use."""
    with _installed_models_lock:
        if name not in _installed_models:
            if (path := find_installed_path(name)) is None:
                raise ModelError(_describe_missing_model(name))
            with _translate_errors(title := get_title(name)):
                model = Model(open_archive(path), title, path)
            model.installed_name = name
            _installed_models[name] = model
        return _installed_models[name]


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Return whether `path` is a regular file that holds a model, even a corrupt one."""
    if not os.path.isfile(path):
        return False
    member_name = f"{_VERSION_MEMBER}.npy"
    with open(path, "rb") as file:
        if not (prefix := file.read(64)).startswith(b"PK"):
            return False
        if prefix.startswith(member_name.encode(), _MEMBER_NAME_OFFSET):
            return True
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
            return member_name in archive.namelist()
    return False


def check_replaceable(path: str | os.PathLike[str]) -> None:
    """Raise `ModelError` unless `path` is absent, an empty file or a model."""
    is_empty_file = os.path.isfile(path) and not os.path.getsize(path)
    if os.path.exists(path) and not (is_empty_file or is_model_file(path)):
        raise ModelError(
            f"{os.fspath(path)} is not a model, so it will not be replaced; pick another path"
        )


def _encode_info(info: Mapping[str, Any]) -> Array:
    return np.frombuffer(json.dumps(info, sort_keys=True).encode(), np.uint8)


def _read_model_file(path: str) -> Model:
    """Read the whole file, because the user may then delete or replace it."""
    with _translate_errors(path):
        if os.path.getsize(path) > MAX_BYTES:
            raise ModelError(f"{path} is over the {MAX_BYTES // 10**9} GB limit for a model")
        if not is_model_file(path):
            raise ModelError(f"{path} is not an hmmseg model; make one with `hmmseg train`")
        return Model(unpack_arrays(np.fromfile(path, np.uint8)), path, path)


def _describe_missing_model(name: str) -> str:
    if name == PKU:
        return f"the model {PKU} is not installed; {PKU_INSTALL_HINT}"
    problem = "it is not a regular file" if os.path.exists(name) else "no such file"
    return (
        f"cannot open the model {name}: {problem}; "
        f"give a model file or an installed name ({', '.join(list_installed_names())})"
    )


def _load_by_digest(name: str, digest: str) -> Model:
    """Try `name` first. A later release may install the same model under another name."""
    with suppress(ModelError):
        if (model := load_installed_model(name)).digest == digest:
            return model
    installed_names = list_installed_names()
    for other_name in installed_names:
        with suppress(ModelError):
            if (model := load_installed_model(other_name)).digest == digest:
                return model
    if name in installed_names:
        problem = f"the installed {name} has the digest {load_installed_model(name).digest}"
        remedy = "install the release that wrote the pickle, or create and fit the object again"
    else:
        problem = f"{name} is not installed"
        remedy = PKU_INSTALL_HINT if name == PKU else "install the package that provides it"
    raise ModelError(
        f"the pickle needs the model {name} with the digest {digest}, but {problem}; {remedy}"
    )


@contextmanager
def _translate_errors(name: str) -> Iterator[None]:
    """Convert any failure to read the model `name` into `ModelError`."""
    try:
        yield
    except HmmsegError:
        raise
    except OSError as error:
        raise ModelError(f"cannot open the model {name}: {error.strerror or error}") from None
    except Exception as error:  # zipfile, zlib, json and numpy each raise their own types
        raise ModelError(
            f"{name} is truncated or corrupt ({error}); copy it again, or retrain it"
        ) from error
