"""The two grammars of word lists without columns: a word with fields, and an enumeration."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from hmmseg.corpus.formats import HAN, KNOWN_TAGS
from hmmseg.errors import InputError, quote_text

type Entry = tuple[int, str, int, str]
"""A line number, a word, its frequency and its tag."""

NO_FREQUENCY = -1
MAX_ENTRY_LENGTH = 200
SAMPLE_SIZE = 200
MIN_FREQUENCY_LIST_LINES = 1000  # a shorter list may be of product names, such as `小米 14`
NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?(?:[eE][-+]?\d{1,2})?")
KNOWN_TAG = "|".join(sorted(KNOWN_TAGS))

_MIN_TAG_REPEATS = 3  # an unknown field that ends this many lines is a tag
_MIN_FIXED_POINT_NUMBERS = 100  # so many numbers that all have a point are weights
_THOUSANDS_OR_FRACTION = re.compile(r"[1-9]\d{0,2}\.\d{3}")
# The digits before a fraction or an exponent may be in groups: 1,234.5, 1.234,5, 1.234.567
_FREQUENCY = re.compile(
    r"(\d{1,3}(?:\.\d{3}(?=[.,]\d))+(?:\.\d{3})?|[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)"
    r"(?:[.,](\d+))?([eE][-+]?\d{1,2})?"
)
_HAN = HAN.pattern
_SEPARATOR = re.compile(r"\s*[,;|，；、]\s*")
_JIEBA_FIELDS = re.compile(rf"(.*?\S)(?:\s++({NUMBER.pattern}))?(?:\s++([A-Za-z]+))?")
_COMMON_JIEBA_FIELDS = re.compile(r"([^\W_]++) (\d{1,14}+)(?: ([a-z]++))?")
_HANLP_FIELDS = re.compile(rf"(.*?\S)((?:\s++(?:[a-z]+\d?|{KNOWN_TAG})\s++\d{{1,14}})+)")
_SYLLABLE = re.compile(
    r"(?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])?+"
    r"(?:[iuv]?(?:[ae]ng|ong|a[ion]?|e[inr]?|ou?)|ing|[iuv]n?|ui)[1-5]?(?![aeiouv])[ ']?"
)
_PHONETIC = r"['A-Za-zà-ǜㄅ-ㄯ˙]['A-Za-z1-5à-ǜㄅ-ㄯˊˇˋ˙\s]*?"
_WORD_AND_READING = re.compile(
    rf"({_HAN}+)\s*[\s(（\[]({_PHONETIC})[)）\]]?(?:\s+\d+)?|({_PHONETIC})\s+({_HAN}+)"
)
_PHONETIC_ONLY_LETTER = re.compile("[āǎēěīǐōǒūǔǖǘǚǜㄅ-ㄯ]")
# Each of these would otherwise become a word that never matches.
_UNSUPPORTED_LAYOUTS = {
    "starts with a number or a bullet": rf"^(?:[(（]?\d+[.,;、．)）\s]|[-*•+]\s)\s*{_HAN}",
    "has a tag or a count joined to its word": (
        rf"{_HAN}(?:[/_](?:{KNOWN_TAG}|[a-z]{{3,}})|(?:@@|[|:：=#])\s*[A-Za-z\d.]+)$"
    ),
    "holds several words": (
        rf"{_HAN}\s+{_HAN}|{_HAN}(?:[,;|]|\s+[,;|/]).|.[,;|]\s*{_HAN}|\w, .*\w, "
        rf"|(?:{_HAN}[，；][^，；]*?){{4}}|\b\w(?:[，；]\w\b|、)|[\"'].*{_HAN}[\"']"
    ),
    "has columns that are not a count and a tag": (
        rf"{_HAN}\s+(?:-?[\d.,]+(?:\s+[^a-zA-Z]|$)|(?:{KNOWN_TAG})(?:\s|$))"
    ),
}


def sample_lines[Line](lines: dict[int, Line]) -> list[Line]:
    """Return at most SAMPLE_SIZE evenly spaced lines."""
    return list(islice(lines.values(), 0, None, len(lines) // SAMPLE_SIZE + 1))


def parse_frequency(text: str) -> int:
    """Return the leading number, within the range of an int64. Only a plain `0` gives 0."""
    if len(text) < 15 and text.isdecimal():
        return int(text)
    if not (number := _FREQUENCY.match("".join(text.split()))):
        return NO_FREQUENCY
    digits, fraction, exponent = number.groups("")
    return max(1, int(min(float(f"{re.sub('[.,]', '', digits)}.{fraction}{exponent}"), 1e15)))


def reject_ambiguous_points(counts: dict[int, str], file_name: str) -> None:
    """`2.000` is 2 or 2000. It is 2 if another count, such as `0.5`, has a decimal point."""
    pointed = {number: count for number, count in counts.items() if count.count(".") == 1}
    is_fixed_point = len(pointed) == len(counts) >= _MIN_FIXED_POINT_NUMBERS
    if (
        pointed
        and not is_fixed_point
        and all(map(_THOUSANDS_OR_FRACTION.fullmatch, pointed.values()))
    ):
        count = pointed[min(pointed)]
        problem = (
            f"the point in the frequency {count} may mark thousands or a fraction; "
            f"write {count.replace('.', '')} or {count}0"
        )
        raise InputError.at(file_name, min(pointed), problem)


def is_pinyin(text: str, word: str) -> bool:
    """Return whether `text` has one pinyin syllable for each character of `word`."""
    letters = unicodedata.normalize("NFKD", text.lower()).encode("ascii", "ignore").decode()
    rest, syllable_count = _SYLLABLE.subn("", letters.strip("'"))
    return not rest and syllable_count == len(word) and bool(HAN.match(word))


def is_enumeration(line: str) -> bool:
    """`的，了` and `the, a, an` are enumerations; `N,N-二甲基` and `云原生、20` are not."""
    items = [item for item in _SEPARATOR.split(line) if item]
    if len(items) < 2 or (len(items) < 5 and any(map(NUMBER.match, items))):
        return False
    word_count = sum(bool(HAN.match(item)) or item.isalpha() for item in items)
    return all(map(HAN.match, items[:2])) or word_count > (2 if line.isascii() else 3)


def parse_enumerations(lines: dict[int, str]) -> Iterator[Entry]:
    """Parse lines of several words, such as `的，了，和`."""
    for number, line in lines.items():
        words = [word for word in _SEPARATOR.split(line) if word] or [line]
        if 1 < len(words) == line.count("，") + 1 < 4:  # it may be a proverb instead
            words.append(line)
        yield from ((number, word, NO_FREQUENCY, "") for word in words)


def parse_fields(lines: dict[int, str], file_name: str | None = None) -> Iterator[Entry]:
    """Parse `word [frequency] [tag]`. In a file, reject the layouts that no grammar reads.

    `小米 14` and `华为 mate` have the same shape as a word with a field. Unless the lines as a
    whole show which they are, both the word before the field and the whole line are entries.
    """
    sample = [_split_fields(line) for line in sample_lines(lines)]
    tag_counts = Counter(tag for _, _, tag in sample if tag)
    has_tags = 2 * sum(_is_certain_tag(tag, count) for _, count, tag in sample) > tag_counts.total()
    field_count = sum(bool(count or tag) for _, count, tag in sample)
    has_fields = len(lines) >= MIN_FREQUENCY_LIST_LINES and 2 * field_count > len(sample)
    counts: dict[int, str] = {}
    for number, line in lines.items():
        if line.isalnum():
            yield number, line, NO_FREQUENCY, ""
            continue
        if file_name and line[-1] in "、，；,;" and HAN.search(line):
            line = line[:-1].rstrip()
        word, count, tag = _split_fields(line)
        if file_name and not word.isalnum():
            _reject_unsupported_layout(word, line, file_name, number)
            if "、" in word:  # one phrase, such as 石头、剪子、布, or several words
                items = [item.strip() for item in word.split("、")]
                yield from ((number, item, NO_FREQUENCY, "") for item in items if len(item) > 1)
        frequency = NO_FREQUENCY
        if count:
            frequency, counts[number] = parse_frequency(count), count
        if _is_certain_tag(tag, count) or frequency == 0 or not (count or tag):
            yield number, word, frequency, tag
            continue
        is_tag = has_tags or tag_counts[tag] >= _MIN_TAG_REPEATS
        yield number, word, frequency, tag if is_tag else ""
        if not has_fields or (tag and not is_tag):
            yield number, line, NO_FREQUENCY, ""
    if file_name:
        reject_ambiguous_points(counts, file_name)


def _split_fields(line: str) -> tuple[str, str, str]:
    """Return the word without its reading, and the fields that may be its frequency and tag."""
    if match := _COMMON_JIEBA_FIELDS.fullmatch(line):
        return match[1], match[2], match[3] or ""
    if len(line) > 2 * MAX_ENTRY_LENGTH:
        return line, "", ""
    if match := _WORD_AND_READING.fullmatch(line):
        word, reading = match[1] or match[4], match[2] or match[3]
        is_plain_word = reading.isascii() and reading.isalpha()  # ma-te is pinyin, Mate is not
        if _PHONETIC_ONLY_LETTER.search(reading) or (
            not is_plain_word and is_pinyin(reading, word)
        ):
            return word, "", ""
    if match := _HANLP_FIELDS.fullmatch(line):
        tag, *fields = match[2].split()
        if _may_be_tag(tag, match[1]):
            return match[1], str(max(1, sum(map(int, fields[::2])))), tag
    word, count, tag = (
        match.groups("") if (match := _JIEBA_FIELDS.fullmatch(line)) else (line, "", "")
    )
    return (word, count, tag) if count or not tag or _may_be_tag(tag, word) else (line, "", "")


def _may_be_tag(field: str, word: str) -> bool:
    """After a Latin word only a known tag can be one: `machine learning` is one entry."""
    return field in KNOWN_TAGS or not word[-1].isalpha() or bool(HAN.search(word))


def _is_certain_tag(field: str, count: str) -> bool:
    """A single letter without a count may end a name, as in `维生素 c`."""
    return field in KNOWN_TAGS and (count != "" or len(field) > 1 or field in "nv")


def _reject_unsupported_layout(word: str, line: str, file_name: str, number: int) -> None:
    for cause, pattern in _UNSUPPORTED_LAYOUTS.items():
        if re.search(pattern, word[:MAX_ENTRY_LENGTH]):
            problem = (
                f"{quote_text(line)} {cause}; write one word on each line, as in '云原生' or "
                "'云原生 20 nz', or put a TAB after an entry to keep it as typed"
            )
            raise InputError.at(file_name, number, problem)
