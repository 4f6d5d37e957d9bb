"""File types: compression and Office formats by suffix, and binary formats by signature."""

import io
import os
import zlib
from collections.abc import Iterator
from typing import Any, Literal
lazy import bz2
lazy import gzip
lazy import lzma
lazy from compression import zstd

_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
_EXTRACT_TEXT = "extract its text first"
_SIGNATURES = {
    b"%PDF-": ("a PDF file", "convert it with pdftotext, and read the result with --unwrap"),
    b"{\\rtf1": ("an RTF document", "save it as .docx or .txt"),
    b"\xd0\xcf\x11\xe0": (
        "a legacy or encrypted Office file (.doc, .xls, .wps)",
        "save it as .docx or .xlsx without a password",
    ),
    b"PK\x03\x04": (
        "a ZIP archive (such as .zip, .epub, .pptx, .odt or a model)",
        _EXTRACT_TEXT,
    ),
    b"Rar!\x1a": ("a RAR archive", _EXTRACT_TEXT),
    b"7z\xbc\xaf": ("a 7-Zip archive", _EXTRACT_TEXT),
    b"\x1f\x8b\x08": ("gzip data", "decompress it, or end its name in .gz"),
    **dict.fromkeys(
        (b"BZh%d1AY&SY" % level for level in range(1, 10)),
        ("bzip2 data", "decompress it, or end its name in .bz2"),
    ),
    b"\xfd7zXZ\x00": ("xz data", "decompress it, or end its name in .xz"),
    b"\x28\xb5\x2f\xfd": ("Zstandard data", "decompress it, or end its name in .zst"),
    b"\x89PNG\r\n": ("a PNG image", _EXTRACT_TEXT),
    b"\xff\xd8\xff": ("a JPEG image", _EXTRACT_TEXT),
    **dict.fromkeys((b"GIF87a", b"GIF89a"), ("a GIF image", _EXTRACT_TEXT)),
    b"SQLite format 3\x00": ("an SQLite database", "export its text as CSV"),
    b"PAR1\x15": ("a Parquet file", "export it as CSV or JSON Lines"),
}
_SIGNATURE_PREFIXES = tuple(_SIGNATURES)
SIGNATURE_BYTES = max(map(len, _SIGNATURES))


class DecompressionError(Exception):
    """Compressed data is truncated or corrupt."""


def get_compression_suffix(path: str | os.PathLike[str]) -> str:
    """Return ".gz" for "a.CSV.GZ", and "" for an uncompressed file."""
    name = os.fspath(path).lower()
    return name[name.rindex(".") :] if name.endswith(_COMPRESSION_SUFFIXES) else ""


def strip_compression_suffix(path: str | os.PathLike[str]) -> str:
    """Return "a.csv" for "a.CSV.GZ"."""
    return os.fspath(path).lower().removesuffix(get_compression_suffix(path))


def is_spreadsheet(path: str | os.PathLike[str]) -> bool:
    """Return whether the name is that of an Excel workbook."""
    return os.fspath(path).lower().endswith((".xlsx", ".xlsm"))


def is_word_document(path: str | os.PathLike[str]) -> bool:
    """Return whether the name ends in `.docx`."""
    return os.fspath(path).lower().endswith(".docx")


def identify_binary_format(head: bytes) -> tuple[str, str] | None:
    """Return a description and a remedy if a file that starts with `head` is not text."""
    if not head.startswith(_SIGNATURE_PREFIXES):
        return None
    return next(entry for signature, entry in _SIGNATURES.items() if head.startswith(signature))


def open_compressed(file: Any, suffix: str, mode: Literal["rb", "wb"]) -> Any:
    """Wrap `file` in the codec that `suffix` names."""
    # Fast levels keep up with segmenting. Without a name or a time, gzip output is reproducible.
    match suffix:
        case ".gz":
            return gzip.GzipFile("", mode, compresslevel=1, fileobj=file, mtime=0)
        case ".bz2":
            return bz2.open(file, mode)
        case ".xz":
            return lzma.open(file, mode, preset=1 if mode == "wb" else None)
    return zstd.open(file, mode)


def read_decompressed_chunks(file: io.BufferedIOBase, suffix: str, size: int) -> Iterator[bytes]:
    """Yield chunks of up to `size` bytes. All the data before a DecompressionError is yielded."""
    # `read1` returns a few kilobytes at a time, and `read` would discard them all at an error.
    chunk, failure = bytearray(), None
    with open_compressed(file, suffix, "rb") as decompressed:
        try:
            while data := decompressed.read1(size - len(chunk)):
                chunk += data
                if len(chunk) == size:
                    yield bytes(chunk)
                    chunk.clear()
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            failure = DecompressionError(error)
    if chunk:
        yield bytes(chunk)
    if failure:
        raise failure
