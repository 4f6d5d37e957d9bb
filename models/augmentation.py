"""Generate clauses that show the entries of word lists, and personal names, in context.

The open corpus has little fiction, news or medicine, so most listed words never occur in it, and
few names do. Each generated clause is a clause of the corpus with some of its words replaced.
"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import batched, chain

from models.standardization import Dictionaries, Standardizer, TaggedWord, normalize_word

# The first letter of a tag, or a name tag, to the class within which words are exchanged.
_WORD_CLASSES = {
    **dict.fromkeys(("n", "j", "s"), "n"),
    **dict.fromkeys(("a", "b", "z", "i", "l"), "a"),
    **{tag: tag for tag in ("v", "d", "t", "nr", "ns")},
}
_HAN_WORD = re.compile("[一-鿿]{2,4}")
# An entry of frequency f occurs about (f / _FREQUENCY_UNIT) ** _FREQUENCY_EXPONENT times.
_FREQUENCY_UNIT, _FREQUENCY_EXPONENT = 4, 0.55
_MIN_FREQUENCY = 5
_HEADWORD_FREQUENCY = 12
# More occurrences in the corpus make generated ones redundant.
_CORPUS_COUNT_DISCOUNT = 0.5
_REPLACEMENT_RATE = 0.6
_MAX_CLAUSE_WORDS = 10
_CLAUSES_PER_LINE = 4
_NAME_COUNT = 160_000
_MIN_SURNAME_FREQUENCY = 0.001
# Flattens the distribution of characters, so that rare ones occur in more contexts.
_NAME_CHARACTER_EXPONENT = 0.8


def generate_lines(
    lines: Iterable[Sequence[TaggedWord]], standardizer: Standardizer, dictionaries: Dictionaries
) -> Iterator[list[str]]:
    """Yield lists of words, until each listed word has occurred as often as its frequency asks."""
    generator = random.Random(0)
    clauses = [clause for line in lines for clause in _iter_clauses(line)]
    by_class: dict[str, list[tuple[list[TaggedWord], int]]] = defaultdict(list)
    for clause in clauses:
        for index, (word, tag) in enumerate(clause):
            if len(word) > 1 and (word_class := _get_word_class(tag)):
                by_class[word_class].append((clause, index))
    pending = _sample_entries(standardizer, dictionaries, generator)
    line: list[str] = []
    clause_count = 0
    while classes := [word_class for word_class, entries in pending.items() if entries]:
        [word_class] = generator.choices(classes, [len(pending[each]) for each in classes])
        clause, required_index = generator.choice(by_class[word_class])
        for index, (word, tag) in enumerate(clause):
            entries = pending.get(_get_word_class(tag)) if len(word) > 1 else None
            if entries and (index == required_index or generator.random() < _REPLACEMENT_RATE):
                line += entries.pop()
            else:
                line.append(word)
        if (clause_count := clause_count + 1) % _CLAUSES_PER_LINE == 0:
            yield line
            line = []
    yield line


def generate_names(lines: Iterable[Sequence[TaggedWord]], known_words: Container[str]) -> list[str]:
    """Return distinct new names, from the characters of the three-character names in `lines`."""
    words = {normalize_word(word) for line in lines for word, tag in line if tag == "nr"}
    people = sorted(word for word in words if len(word) == 3 and _HAN_WORD.fullmatch(word))
    initials = Counter(name[0] for name in people)
    people = [name for name in people if initials[name[0]] >= _MIN_SURNAME_FREQUENCY * len(people)]
    surnames, middles, lasts = (
        [
            character
            for character, count in Counter(column).items()
            if count > 1
            for _ in range(round(count**_NAME_CHARACTER_EXPONENT))
        ]
        for column in zip(*people, strict=True)
    )
    choose = random.Random(0).choice
    names: dict[str, None] = {}
    while len(names) < _NAME_COUNT:
        name = choose(surnames) + choose(["", *[choose(middles)] * 3]) + choose(lasts)
        if name not in known_words:
            names[name] = None
    return [*names]


def generate_name_lines(
    lines: Iterable[Sequence[TaggedWord]], names: Iterable[str]
) -> Iterator[Iterable[str]]:
    """Yield lines in which each of `names` replaces a name or, as in fiction, a pronoun."""
    name_slots: list[tuple[list[str], list[str]]] = []
    pronoun_slots: list[tuple[list[str], list[str]]] = []
    for clause in (clause for line in lines for clause in _iter_clauses(line)):
        words = [word for word, _ in clause]
        for index, (word, tag) in enumerate(clause[:-1]):
            if tag == "nr" and len(word) > 1:
                name_slots.append((words[:index], words[index + 1 :]))
            elif word in ("他", "她") and normalize_word(words[index + 1]) != "们":
                pronoun_slots.append((words[:index], words[index + 1 :]))
    choose = random.Random(0).choice

    def insert_name(name: str) -> list[str]:
        before, after = choose(choose([name_slots, pronoun_slots]))
        return [*before, name, *after]

    for clauses in batched(map(insert_name, names), _CLAUSES_PER_LINE, strict=False):
        yield chain.from_iterable(clauses)


def _iter_clauses(line: Sequence[TaggedWord]) -> Iterator[list[TaggedWord]]:
    """Yield the short clauses that end in punctuation and have no Latin word."""
    start = 0
    for end, (word, _) in enumerate(line, 1):
        if word in "，。！？；":
            clause, start = list(line[start:end]), end
            if 2 < len(clause) <= _MAX_CLAUSE_WORDS and not any(w.isascii() for w, _ in clause):
                yield clause


def _get_word_class(tag: str) -> str:
    return _WORD_CLASSES.get(tag[:2]) or _WORD_CLASSES.get(tag[:1], "")


def _sample_entries(
    standardizer: Standardizer, dictionaries: Dictionaries, generator: random.Random
) -> dict[str, list[list[str]]]:
    """Return the shuffled occurrences of each class, as the words that each entry consists of."""
    headwords, idioms, tags, frequencies = dictionaries
    occurrences: dict[str, list[list[str]]] = defaultdict(list)
    for word in sorted(headwords | idioms | frequencies.keys()):
        frequency = max(frequencies.get(word, 0), _HEADWORD_FREQUENCY * (word in headwords))
        tag = "i" if word in idioms else tags.get(word, "n")
        whole_count = standardizer.word_counts[word]
        if frequency < _MIN_FREQUENCY or not _HAN_WORD.fullmatch(word) or not _get_word_class(tag):
            continue
        # The corpus overrules the lists, which also have phrases.
        if standardizer.split_counts[word] > whole_count + 1:
            continue
        parts = [part for part, _ in standardizer.split_word(word, tag[:2])]
        is_confirmed = word in headwords or whole_count or tag[0] in "niz"
        if len(parts) == 1 and not (
            is_confirmed and (len(word) < 4 or tag in ("i", "nrt") or whole_count)
        ):
            continue
        expected = (frequency / _FREQUENCY_UNIT) ** _FREQUENCY_EXPONENT
        count = int(expected - _CORPUS_COUNT_DISCOUNT * whole_count + generator.random())
        occurrences[_get_word_class(tag)] += [parts] * count
    for entries in occurrences.values():
        generator.shuffle(entries)
    return occurrences
