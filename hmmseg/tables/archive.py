"""Named arrays as a deterministic `.npz` archive without pickles.

`zipfile` writes every archive and reads those of other programs. Importing it adds 5% to a short
run, so the members of an archive from `pack_arrays` are located directly by their headers.
"""

import io
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple
lazy import zipfile

import numpy as np

from hmmseg.arrays import Array
from hmmseg.errors import ModelError

MAX_BYTES = 2_000_000_000

# Signature, method, CRC, compressed size, size, name length, extra field length.
_LOCAL_HEADER = struct.Struct("<4s4xH4xIIIHH")
_CENTRAL_DIRECTORY_SIGNATURE = b"PK\1\2"
# The ID of the extra field that aligns a member. It also identifies the output of `pack_arrays`.
_PADDING_FIELD_ID = b"\x1e\xa1"
_ALIGNMENT = 64
_NPY_HEADER_BYTES = 128

type _ReadRange = Callable[[int, int], memoryview]
"""Return at most `count` bytes of an archive, given (offset, count)."""


def pack_arrays(arrays: Mapping[str, Array], *, compression: int = 0) -> bytes:
    """Write an archive. Unlike `numpy.savez`, this records no timestamp and aligns every array.

    `compression` is zlib's level.
    """
    if sum(array.nbytes for array in arrays.values()) > 0.99 * MAX_BYTES:
        raise ModelError(f"the model is over {MAX_BYTES // 10**9} GB; train with --max-size")
    buffer = io.BytesIO()
    method = zipfile.ZIP_DEFLATED if compression else zipfile.ZIP_STORED
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            padding = -(buffer.tell() + _LOCAL_HEADER.size + len(entry.filename) + 4) % _ALIGNMENT
            entry.create_system = 0
            entry.extra = _PADDING_FIELD_ID + struct.pack(f"<H{padding}x", padding)
            archive.writestr(entry, _encode_npy(array), method, compresslevel=compression)
    return buffer.getvalue()


def unpack_arrays(data: Array) -> dict[str, Array]:
    """Return the arrays in the uint8 `data` of any `.npz` archive, as views where possible."""

    def read_range(offset: int, count: int) -> memoryview:
        return data.data[offset : offset + count]

    if members := _locate_aligned_members(read_range):
        return {name: member.read_array(read_range) for name, member in members.items()}
    with zipfile.ZipFile(io.BytesIO(data.data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"its members expand to over {MAX_BYTES // 10**9} GB")
        return {
            name.removesuffix(".npy"): _decode_npy(memoryview(archive.read(name)))
            for name in archive.namelist()
        }


def open_archive(path: str) -> Mapping[str, Array]:
    """Return the arrays of a file. Those written by `pack_arrays` are read on first access."""
    if members := _locate_aligned_members(partial(_read_file_range, path)):
        return _LazyArchive(path, members)
    return unpack_arrays(np.fromfile(path, np.uint8))


def compute_checksums(arrays: Mapping[str, Array]) -> dict[str, int]:
    """Return the CRC-32 that each array has as an archive member, without reading a lazy one."""
    if isinstance(arrays, _LazyArchive):
        return {name: member.crc for name, member in arrays.members.items()}
    return {name: zlib.crc32(_encode_npy(array)) for name, array in arrays.items()}


def get_validated_array(
    arrays: Mapping[str, Array],
    name: str,
    dtype: str,
    *shape: int | None,
    within: tuple[float, float] | None = None,
) -> Array:
    """Return `arrays[name]` after validating its dtype, shape (None is any size) and range."""
    array = arrays[name]
    shape_matches = array.ndim == len(shape) and all(
        expected in (None, size) for expected, size in zip(shape, array.shape, strict=True)
    )
    if array.dtype != np.dtype(dtype) or not shape_matches:
        raise ValueError(f"{name} has the unexpected dtype {array.dtype} or shape {array.shape}")
    if within and array.size and not within[0] <= array.min() <= array.max() <= within[1]:
        raise ValueError(f"{name} has a value outside {within[0]} to {within[1]}")
    return array


class _Member(NamedTuple):
    name: str
    offset: int
    method: int
    crc: int
    compressed_size: int
    size: int

    def read_array(self, read_range: _ReadRange) -> Array:
        content = read_range(self.offset, self.compressed_size)
        if self.method:
            inflater = zlib.decompressobj(-zlib.MAX_WBITS)
            content = memoryview(inflater.decompress(content, min(self.size + 1, MAX_BYTES)))
        if zlib.crc32(content) != self.crc:
            raise ValueError(f"{self.name} fails its checksum")
        return _decode_npy(content)


class _LazyArchive(Mapping[str, Array]):
    """Reads an array on first access, and verifies it against the CRC recorded at opening."""

    def __init__(self, path: str, members: dict[str, _Member]) -> None:
        self._path, self.members = path, members
        self._arrays: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        if name not in self._arrays:
            member = self.members[name]
            try:
                self._arrays[name] = member.read_array(partial(_read_file_range, self._path))
            except (OSError, ValueError, zlib.error) as error:
                raise ModelError(
                    f"{self._path} is corrupt, or has changed since it was opened ({error}); "
                    "restart the program, and if that fails, reinstall the model's package"
                ) from None
        return self._arrays[name]

    def __contains__(self, name: object) -> bool:
        return name in self.members

    def __iter__(self) -> Iterator[str]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)


def _locate_aligned_members(read_range: _ReadRange) -> dict[str, _Member] | None:
    """Return the members of an intact archive from `pack_arrays`, or None for any other data."""
    members: dict[str, _Member] = {}
    offset = 0
    while len(header := read_range(offset, _LOCAL_HEADER.size)) == _LOCAL_HEADER.size:
        signature, *fields, name_length, extra_length = _LOCAL_HEADER.unpack(header)
        if signature == _CENTRAL_DIRECTORY_SIGNATURE:
            return members
        offset += _LOCAL_HEADER.size
        name_and_extra = bytes(read_range(offset, name_length + extra_length))
        if not name_and_extra.startswith(_PADDING_FIELD_ID, name_length):
            break
        name = name_and_extra[:name_length].decode().removesuffix(".npy")
        members[name] = member = _Member(name, offset + len(name_and_extra), *fields)
        offset = member.offset + member.compressed_size
    return None


def _read_file_range(path: str, offset: int, count: int) -> memoryview:
    buffer = np.empty(count, np.uint8).data  # numpy requests huge pages, which `bytes` does not
    with open(path, "rb") as file:
        file.seek(offset)
        return buffer[: file.readinto(buffer)]


def _encode_npy(array: Array) -> memoryview:
    content = io.BytesIO()
    np.save(content, np.ascontiguousarray(array), allow_pickle=False)
    return content.getbuffer()


def _decode_npy(content: memoryview) -> Array:
    header = io.BytesIO(content[:_NPY_HEADER_BYTES])
    np.lib.format.read_magic(header)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(header)
    values = np.frombuffer(content[header.tell() :], dtype)
    return np.ascontiguousarray(values.reshape(shape, order="F" if is_fortran else "C"))
