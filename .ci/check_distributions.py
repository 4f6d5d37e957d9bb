"""`check_distributions.py ARCHIVE...` fails if a wheel or an sdist holds research-only data."""

import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from corpora.fetch import source_of
from hmmseg import Model
from hmmseg.model.terms import RESEARCH_ONLY

_RESTRICTED_CORPORA = ("peoples_daily_199801.txt", "reviews_negative.txt", "reviews_positive.txt")
_RESTRICTED_LICENSE = "LicenseRef-Research-Only"
# This many Han characters in common with a corpus are a quotation, not a coincidence.
_SHINGLE_LENGTH = 16


def iter_shingles(path: Path) -> Iterator[str]:
    """Yield every run of `_SHINGLE_LENGTH` Han characters, ignoring tags and separators."""
    text = re.sub("[^\u4e00-\u9fff]+", "", path.read_text("utf-8", "ignore"))
    for start in range(len(text) - _SHINGLE_LENGTH + 1):
        yield text[start : start + _SHINGLE_LENGTH]


def iter_problems(directory: Path) -> Iterator[str]:
    """Yield a message for each restricted model, licence or quotation under `directory`."""
    shingle_sources: dict[str, Path] = {}
    for path in filter(Path.is_file, sorted(directory.rglob("*"))):
        name = path.relative_to(directory)
        if path.suffix == ".npz":
            if RESEARCH_ONLY in Model.load(path).terms:
                yield f"{name} is a research-only model"
            continue
        shingle_sources |= dict.fromkeys(iter_shingles(path), name)
        is_metadata = path.name in ("METADATA", "PKG-INFO")
        if _RESTRICTED_LICENSE in (path.read_text("utf-8") if is_metadata else path.name):
            yield f"{name} names {_RESTRICTED_LICENSE}"
    for corpus in _RESTRICTED_CORPORA:
        shingles = filter(shingle_sources.__contains__, iter_shingles(source_of(corpus)))
        for name, shingle in {shingle_sources[shingle]: shingle for shingle in shingles}.items():
            yield f"{name} quotes {corpus}: {shingle}"


def main(archives: list[str]) -> None:
    with TemporaryDirectory() as directory:
        for archive in map(Path, archives):
            archive_format = "zip" if archive.suffix == ".whl" else "gztar"
            shutil.unpack_archive(archive, Path(directory, archive.name), archive_format)
        if problems := list(iter_problems(Path(directory))):
            sys.exit("\n".join(problems))


if __name__ == "__main__":
    main(sys.argv[1:])
