"""Map the model-labelled corpus to one standard: Peking University's, with names joined.

The labels are a vote of five models with different standards, so a string is often segmented in
two ways. The rules here follow the guidelines' sections on numerals, negation, complements,
suffixes and reduplication. Where the guidelines defer to a dictionary, the word lists decide.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from hmmseg.text.characters import get_normalization_string

type TaggedWord = tuple[str, str]

_NUMERAL = "[〇○零一二两三四五六七八九十百千万亿几]+|[0-9][0-9.,]*[万亿]*"
_CLASSIFIERS = "|".join(
    [
        *"个次年天周岁种条件项位名家张只本部份场段句层级类套座批届期章节款篇首台支根颗粒片块",
        *"元米斤克吨倍步遍轮杯碗瓶声眼",
        "分钟",
        "小时",
        "公里",
        "人",
    ]
)
_QUANTITY = re.compile(f"(第?(?:{_NUMERAL})|[这那哪每半])({_CLASSIFIERS})([人月话事]?)")
# These have the form of a quantity, but are words in the guidelines' dictionary.
_LEXICALIZED_QUANTITIES = frozenset(
    "一个 一块 一级 二级 三级 一家人 千米 千克 百年 万年 百家 两级 这个 那个 哪个 这种 那种 "
    "这次 这天 那天 每年 每天 每次 每周 每人 半天 半年 半岁".split()
)
_YEAR = re.compile("[0-9]{4}|[〇○零一二三四五六七八九]{4}")
_DATE_YEAR = re.compile("[0-9]{3,4}年|[〇○零一二三四五六七八九]{3,4}年")
_DATE_NUMBER = re.compile("[0-9]{1,2}|[一二三四五六七八九]|[二三]?十[一二三四五六七八九]?")
_IS_NUMERAL = re.compile(_NUMERAL).fullmatch

# An adverb with the copula or an auxiliary, and a nationality or a quantifier with 人.
_PHRASE = re.compile(
    "(不|并)(是|会|敢|想|肯|太|很|不)|([正都也又却才这那])(是)|([还就也都])(要|会|能)|"
    "(其他|所有|有些|很多|许多|一些|..?国|台湾|香港|日本)(人)|(..+)(自治区|自治州|自治县)"
)
_POTENTIAL_COMPLEMENT = re.compile("(.)([不得])([到了出下上见住起动完懂清开好])")
_COMPLEMENTS = frozenset("在给到成好完了着过向往上下来去得")
_BOUND_SUFFIXES = frozenset("者性化员率式型状感品器剂症炎族")
_STEM_TAGS = frozenset(("n", "v", "vn", "a", "an", "nz"))
_REDUPLICATING_TAGS = frozenset(("v", "a", "ad", "d", "q"))
_OPEN_CLASS_TAGS = _STEM_TAGS | {"ad", "vd", "nr", "ns"}
# The labellers lack these tags, which jieba's dictionary has: idiom, set phrase, abbreviation,
# distinguishing word, state word, onomatopoeia and interjection.
_DICTIONARY_TAGS = frozenset("iljbzoe")
# Frequent light verbs and adjectives, whose combinations are mostly phrases.
_FREE_MORPHEMES = frozenset(
    "是有在要会能想说做去来到给让用为好多大小很不没人看的了上下中出成时可令著着完"
)
_MIN_PART_COUNT = 20
_MIN_WHOLE_FRACTION = 0.15
# A frequent pair of characters is a word if its count is this multiple of that under independence.
_MIN_ASSOCIATION = 100


class Dictionaries(NamedTuple):
    """Normalized entries of the word lists."""

    headwords: frozenset[str]
    """Of the edited dictionaries, which list words and few phrases."""
    idioms: frozenset[str]
    tags: dict[str, str]
    frequencies: dict[str, int]


class Standardizer:
    """Holds the corpus counts that the rules need."""

    def __init__(self, lines: Iterable[Sequence[TaggedWord]], dictionaries: Dictionaries) -> None:
        self._dictionaries = dictionaries
        self.word_counts: Counter[str] = Counter()
        self.split_counts: Counter[str] = Counter()
        """How often two adjacent words spell each string of at most four characters."""
        for line in lines:
            words = [normalize_word(word) for word, _ in line]
            self.word_counts.update(words)
            self.split_counts.update(pair for a, b in pairwise(words) if len(pair := a + b) <= 4)
        self._total = self.word_counts.total()
        self.split_word = cache(self._split_word)
        self._join_pair = cache(self._find_joined_tag)

    def standardize_line(self, line: Sequence[TaggedWord]) -> list[TaggedWord]:
        """Split the phrases of `line`, and then join its fragments."""
        result: list[TaggedWord] = []
        for token in line:
            for part in self.split_word(*token):
                if result and (tag := self._join_pair(result[-1], part)):
                    result[-1] = result[-1][0] + part[0], tag
                else:
                    result.append(part)
        return result

    def _split_word(self, word: str, tag: str) -> list[TaggedWord]:
        parts, start = [], 0
        for part, part_tag in self._iter_parts(normalize_word(word), tag):
            parts.append((word[start : (start := start + len(part))], part_tag))
        return parts

    def _iter_parts(self, word: str, tag: str) -> Iterator[TaggedWord]:
        headwords, idioms, tags, _ = self._dictionaries
        quantity = _QUANTITY.fullmatch(word)
        is_noun = tag[0] in "nsfa" and word in headwords  # such as 零件 and 四周
        if quantity and not (
            is_noun or word in _LEXICALIZED_QUANTITIES or _DATE_YEAR.fullmatch(word)
        ):
            number, classifier, noun = quantity.groups()
            if number + classifier in _LEXICALIZED_QUANTITIES:
                yield number + classifier, "m" if _IS_NUMERAL(number) else "r"
            else:
                yield number, "r" if number in "这那哪每" else "m"
                yield classifier, "n" if classifier in ("人", "小时") else "q"
            yield from [(noun, "n")] if noun else ()
        elif parts := self._split_phrase(word, tag):
            yield from ((part, self._get_usual_tag(part)) for part in parts)
        elif word == "们":
            yield word, "k"
        elif word in idioms and word in headwords:
            yield word, "i"
        else:
            is_retagged = len(word) > 1 and tag != "nr" and tags.get(word) in _DICTIONARY_TAGS
            yield word, tags[word] if is_retagged else tag

    def _split_phrase(self, word: str, tag: str) -> list[str]:
        """Return the words of a phrase, or an empty list if `word` is one word."""
        headwords, idioms, _, _ = self._dictionaries
        if match := _PHRASE.fullmatch(word):
            return [*filter(None, match.groups())]
        if len(word) > 2 and word.endswith("们"):
            return [word[:-1], "们"]
        if word in headwords or word in idioms or tag == "nr":
            return []
        if match := _POTENTIAL_COMPLEMENT.fullmatch(word):
            return [*match.groups()]
        if (
            tag == "v"
            and len(word) in (2, 3)
            and word[-1] in _COMPLEMENTS
            and self._is_common(word[:-1])
        ):
            return [word[:-1], word[-1]]
        if tag[0] not in "mt" and tag != "ns" and not word.endswith("主义"):
            for index in range(2, len(word) - 1):
                if self._is_common(word[:index]) and self._is_common(word[index:]):
                    return [word[:index], word[index:]]
        return []

    def _is_common(self, word: str) -> bool:
        return word in self._dictionaries.headwords and self.word_counts[word] >= _MIN_PART_COUNT

    def _get_usual_tag(self, word: str) -> str:
        tag = self._dictionaries.tags.get(word, "n")
        return (
            "k"
            if word == "们"
            else tag
            if tag in ("nr", "ns", "nt", "nz", "vn")
            else tag[0].replace("x", "n")
        )

    def _find_joined_tag(self, left: TaggedWord, right: TaggedWord) -> str | None:
        """Return the tag of the word that two adjacent tokens form, or None if they form none."""
        (first, first_tag), (second, second_tag) = left, right
        first, second = normalize_word(first), normalize_word(second)
        if first == "第" and _IS_NUMERAL(second):
            return "m"
        if len(second) > 1:
            return None
        if first[-1].isdigit() and _IS_NUMERAL(first) and second in "万亿":
            return "m"
        if (second == "年" and _YEAR.fullmatch(first)) or (
            second == "月" and _DATE_NUMBER.fullmatch(first)
        ):
            return "t"
        word = first + second
        if (
            not "一" <= first[0] <= "鿿"
            or self._split_phrase(word, "n")
            or _QUANTITY.fullmatch(word)
        ):
            return None
        is_headword = word in self._dictionaries.headwords
        if len(first) == 2 and first_tag in _STEM_TAGS and second_tag in ("n", "vn"):
            if second == "者" and first_tag == "n":  # in legal text, it ends a clause
                return None
            is_compound = second in _BOUND_SUFFIXES or (
                is_headword and second not in _FREE_MORPHEMES
            )
            return ("v" if second == "化" else "n") if is_compound else None
        if len(first) > 1 or not is_headword:
            return None
        if first == second:
            return (
                first_tag if first_tag == second_tag and first_tag in _REDUPLICATING_TAGS else None
            )
        if not {first_tag, second_tag} <= _OPEN_CLASS_TAGS:
            return None
        split_count = self.split_counts[word]
        if self.word_counts[word] >= _MIN_WHOLE_FRACTION * split_count > 0 or (
            _FREE_MORPHEMES.isdisjoint(word)
            and split_count * self._total
            >= _MIN_ASSOCIATION * self.word_counts[first] * self.word_counts[second]
        ):
            return "v" if first_tag == "v" else second_tag
        return None


@cache
def normalize_word(word: str) -> str:
    """Return `word` in simplified, half-width characters."""
    return word.translate(get_normalization_string())
