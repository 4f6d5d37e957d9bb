r"""Read Solr's synonym format.

    # A comment takes a whole line.
    电脑, 计算机, PC            each word stands for all of them
    番茄酱, ketchup => 西红柿酱   each word on the left stands for those on the right

A backslash escapes the next character, as in `\,`.
"""

import os
import re
from collections.abc import Iterable, Iterator

from hmmseg.corpus.files import BOM, Source, get_source_name, iter_numbered_lines, read_blocks
from hmmseg.corpus.word_lines import MAX_ENTRY_LENGTH
from hmmseg.engine.filters import has_content
from hmmseg.errors import InputError, OptionError, quote_text
from hmmseg.text.characters import get_case_normalization_string

type SynonymSource = Source | Iterable[Source]
"""A path, or a collection of paths and rules. A string with a comma or `=>` is a rule."""

# The full-width forms are what a Chinese input method types.
_SEPARATOR = re.compile(r"[,，]|=>|＝＞")
_TOKEN = re.compile(rf"\\.|{_SEPARATOR.pattern}|.")
_EXPECTED = "write `a, b, c` or `a => b`"


def read_synonyms(sources: SynonymSource, encoding: str = "utf-8") -> dict[str, list[str]]:
    """Return the words that each entry stands for, in order of first mention.

    Rules for one entry are merged, as in Solr. A word that is only a target stands for itself.
    """
    normalization = get_case_normalization_string()
    spellings: dict[str, str] = {}
    targets: dict[str, dict[str, None]] = {}
    for location, rule in _iter_rules(sources, encoding):
        try:
            sides = _parse_rule(rule)
        except ValueError as error:
            raise InputError(f"{location}{quote_text(rule)} {error}") from None
        sides = [
            [spellings.setdefault(word.translate(normalization), word) for word in side]
            for side in sides
        ]
        for entry in sides[0]:
            targets.setdefault(entry, {}).update(dict.fromkeys(sides[-1]))
    return {entry: [*targets.get(entry, [entry])] for entry in spellings.values()}


def _iter_rules(sources: SynonymSource, encoding: str) -> Iterator[tuple[str, str]]:
    """Yield each rule after its location, which is a prefix for error messages."""
    if isinstance(sources, str | os.PathLike):
        yield from _iter_file_rules(sources, encoding)
        return
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            raise OptionError(f"synonyms holds paths or rules such as 'a, b', not {source!r}")
        if isinstance(source, str) and _SEPARATOR.search(source):
            yield from _clean_rules(("the synonym rule ", line) for line in source.splitlines())
        else:
            yield from _iter_file_rules(source, encoding)


def _iter_file_rules(source: Source, encoding: str) -> Iterator[tuple[str, str]]:
    name = get_source_name(source)
    lines = iter_numbered_lines(read_blocks(source, encoding, flag="--dict-encoding"))
    if not (located_lines := [(f"{name}, line {number}: ", line) for number, line in lines]):
        raise InputError(f"{name} is empty; write one synonym rule a line, or omit the file")
    return _clean_rules(located_lines)


def _clean_rules(lines: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    for location, line in lines:
        rule = line.removeprefix(BOM).strip().removesuffix("\x1a")  # DOS's end-of-file mark
        if rule.strip(", ") and not rule.startswith("#"):  # a spreadsheet's empty row is `,,`
            yield location, rule


def _parse_rule(rule: str) -> list[list[str]]:
    """Return the words on each side of `=>`, or one side. Raises `ValueError` with the cause."""
    if re.search(r"\s#\s", rule):
        raise ValueError("has a comment after its words; put the comment on a line of its own")
    sides = [[""]]
    for token in _TOKEN.findall(rule):
        if not _SEPARATOR.fullmatch(token):
            sides[-1][-1] += token[-1]
        elif len(token) == 1:
            sides[-1].append("")
        else:
            sides.append([""])
    for word in (word.strip() for side in sides for word in side):
        if re.search(r'[\t、;；]|^".*"$', word):
            raise ValueError(f"has a TAB, a semicolon, `、` or quotes in a word; {_EXPECTED}")
        if word and not has_content(word):
            raise ValueError(f"lists {quote_text(word)}, which is punctuation; remove it")
        if len(word) > MAX_ENTRY_LENGTH:
            raise ValueError(f"has a word of over {MAX_ENTRY_LENGTH} characters; {_EXPECTED}")
    sides = [[" ".join(word.split()) for word in side if word.strip()] for side in sides]
    if len(sides) > 2 or not all(sides) or sum(map(len, sides)) < 2:
        raise ValueError(f"is not a synonym rule; {_EXPECTED}")
    return sides
