"""The benchmarks' input files, made in a scratch directory from public text."""

import random
import re
from functools import cached_property
from pathlib import Path
from pydoc_data.topics import topics

from corpora.fetch import source_of

DAILY = source_of("peoples_daily_199801.txt")
JIEBA_WORDS = source_of("jieba_dict.txt")
_ENGLISH = re.findall("[A-Za-z]{2,}", " ".join(topics.values()))
_MIXED_SHARE = 0.1


def read_lines(path: Path) -> list[str]:
    return [line for line in path.read_text("utf-8-sig").split("\n") if line.strip()]


def _insert_english(line: str, rng: random.Random) -> str:
    first = rng.randrange(len(_ENGLISH) - 4)
    a, b, c = _ENGLISH[first : first + 3]
    insert = rng.choice(
        [a, f" {a} {b} {c} ", f" https://www.{a}.com/{b}?id={first} ", f" {a}@{b}.cn ", f"{a}2.0"]
    )
    index = rng.randrange(len(line) + 1)
    return line[:index] + insert + line[index:]


class Texts:
    """News and reviews come from PyPI; `data`/raw/*.txt adds other kinds of text."""

    def __init__(self, data: Path | None, scratch: Path) -> None:
        self.data, self.scratch = data, scratch

    @cached_property
    def lines(self) -> list[str]:
        """Every line once, shuffled, with English words and addresses put into a tenth."""
        lines = [
            "".join(token.rpartition("/")[0] for token in line.split())
            for line in read_lines(DAILY)
        ]
        reviews = [source_of(f"reviews_{side}.txt") for side in ("negative", "positive")]
        for path in [*reviews, *(sorted(self.data.glob("raw/*.txt")) if self.data else [])]:
            lines += read_lines(path)
        rng = random.Random(0)
        rng.shuffle(lines)
        return [
            _insert_english(line, rng) if rng.random() < _MIXED_SHARE else line for line in lines
        ]

    def get_sized_file(self, megabytes: int) -> Path:
        """A file of that size. When the lines run out, they come again in another order."""
        path, size, rng = self.scratch / f"{megabytes}.txt", megabytes * 10**6, random.Random(1)
        if not path.exists():
            with path.open("wb") as file:
                while file.tell() < size:
                    for line in rng.sample(self.lines, len(self.lines)):
                        if file.tell() < size:
                            file.write(f"{line}\n".encode())
        return path

    def list_gold_sets(self) -> list[Path]:
        return sorted(self.data.glob("gold/*gold*")) if self.data else []

    def write(self, name: str, text: str) -> Path:
        path = self.scratch / name
        path.write_text(text, "utf-8")
        return path

    def write_dictionary(self, size: int) -> Path:
        """A sample of jieba's own entries, so that a great many of them match."""
        entries = random.Random(0).sample(read_lines(JIEBA_WORDS), size)
        return self.write(f"dictionary_{size}.txt", "\n".join(entries) + "\n")
