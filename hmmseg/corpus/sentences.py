"""Split text into sentences.

Terminators, brackets and quotes are those of Unicode's Sentence_Break property. A terminator inside
brackets or quotes ends no sentence if the sentence continues after them.
"""

import re
import unicodedata
from itertools import pairwise
from typing import NamedTuple

from hmmseg.text.characters import SECTIONS, Section, get_normalization_string, to_text

_MAX_ENCLOSED_LENGTH = 300  # delimiters further apart are probably unrelated, as in :( and 1)
_MAX_TITLE_LENGTH = 60


def _get_delimiter_family(delimiter: str) -> str:
    name = unicodedata.name(delimiter, "")
    if "QUOTATION" in name or "CORNER BRACKET" in name:
        return "quote"
    return "title" if "ANGLE BRACKET" in name else "bracket"


def _build_fast_class(characters: str) -> str:
    """Match one of `characters`. `re` tests astral ones one by one, so they go last."""
    basic = "".join(character for character in characters if character <= "\uffff")
    return f"[{re.escape(basic)}\U00010000-\U0010ffff](?<=[{re.escape(characters)}])"


_TERMINATORS = to_text(SECTIONS[Section.SENTENCE_TERMINATORS])
_PERIODS = to_text(SECTIONS[Section.SENTENCE_PERIODS])
_DELIMITERS = to_text(SECTIONS[Section.SENTENCE_CLOSE])
_OPENERS = "".join(c for c in _DELIMITERS if unicodedata.category(c) in ("Ps", "Pi"))
_CLOSERS = "".join(c for c in _DELIMITERS if unicodedata.category(c) in ("Pe", "Pf"))
_FAMILIES = {delimiter: _get_delimiter_family(delimiter) for delimiter in _OPENERS + _CLOSERS}
_HAN = "㐀-䶿一-鿿\U00020000-\U0003ffff"
_NUMERALS = "〇零一二三四五六七八九十百"
_EMOJI = "\ufe0f\u200d\u2600-\u27bf\u2b50\u2b55\U0001f1e6-\U0001f1ff\U0001f300-\U0001faff"

# The character class comes first so that `re` can skip ahead to it.
_TERMINATOR = re.compile(
    f"{_build_fast_class(_TERMINATORS + _PERIODS)}(?:(?<![!?{_PERIODS}])"
    r"|(?<=[!?])(?![!?]{0,9}[A-Za-z0-9=&/#%_-]|\[[^0-9^])"  # not in a URL, `!=` or `![image]`
    # A period after a Latin word, but not that of `Mr.` or `1.`
    rf"|(?:(?<=[a-z]{{4}}\.)|(?<= [a-z]{{3}}\.)|(?<=[{_HAN}]{{2}}\.))(?=[\"”]?\s+[A-Z{_HAN}“\"])"
    # A period between Han characters, or before the number of the next list item
    rf"|(?<=[{_HAN}{re.escape(_CLOSERS)}].)(?=[{re.escape(_DELIMITERS)}*\s]{{0,4}}[{_HAN}]"
    r"|\s?\d\d?[.．、](?!\d)|\[\d+\])(?P<period>))"
)
# Straight quotes, ** and *** are symmetric: they open and close alternately.
_DELIMITER = re.compile(_build_fast_class(_OPENERS + _CLOSERS + '"＂*') + r"(?:(?<!\*)|\*{1,2})")
_TRAILER = re.compile(
    f"(?:[{_TERMINATORS}{re.escape(_CLOSERS)}…～~{_EMOJI}⁰¹²³⁴-⁹]"
    r"|[\[［](?:\^|注 ?)?\d{1,3}(?:[-–,，] ?\d{1,3}){0,9}[\]］]"  # footnote references
    r"|</[A-Za-z][A-Za-z0-9]{0,20}>)*+"
)
# 他问“去吗？”，我没回答。  他提出“我是谁？”的问题。
_CONTINUATION = re.compile(
    r"\s*[，、；：,;:﹐﹑﹔﹕︐︑︓︔]|(?<=[”’」』﹂﹄\"])(?:的(?![确確])|之[类類])"
)
_ATTRIBUTION = re.compile(rf"[{_HAN}]{{1,8}}(?:[说說问問喊]|(?<![知报報])道)(?:[。，,]|$)")
_SPEECH_INTRODUCERS = "：:，,说說道问問喊叫答曰称稱"
_LIST_NUMBER = re.compile(rf"(?<!\w)[{_NUMERALS}]{{1,3}}$|[(（]\w{{1,3}}[)）]$")
_WORD_CHARACTER = re.compile(r"\w")
# The characters that foreign names are usually transliterated with.
_NAME_CHARACTERS = frozenset(
    "阿埃艾爱安昂奥澳巴芭柏拜班邦保堡鲍贝本比彼毕宾波伯勃博布查彻茨达戴黛丹道德登邓迪狄蒂丁"
    "东杜顿敦多朵厄恩尔耳法凡范菲斐费芬丰冯佛夫弗福芙傅盖甘冈戈哥格根贡古圭哈海罕汉翰豪赫黑"
    "亨洪胡华怀惠霍基吉季加嘉伽贾简杰捷金津居喀卡凯坎康考柯科可克肯孔库夸奎昆拉莱赖兰朗劳勒"
    "雷蕾黎里理礼利丽莉莲廉列烈林琳隆卢鲁路露伦罗萝洛马玛迈麦曼芒梅美门蒙孟米密敏缪摩莫默墨"
    "姆穆纳娜奈南内尼妮涅宁纽努诺欧帕派潘庞培佩彭皮珀普齐奇琪乔切钦琼丘热让瑞若撒萨塞赛桑瑟"
    "森沙莎珊尚绍舍申盛施什史士舒丝斯思松苏索塔泰坦汤唐陶特滕提图吐托陀娃瓦旺威韦维薇卫温文"
    "翁沃乌伍西希锡悉席夏肖歇谢辛欣逊休雅亚扬耶叶伊依易因英尤雨约泽曾扎詹珍芝治朱兹佐"
)


class _Enclosure(NamedTuple):
    """`line[start:end]` starts with an opening delimiter and ends with its closing one."""

    start: int
    end: int
    family: str


def split_sentences(text: str) -> list[str]:
    """Return the sentences of `text`, stripped of whitespace. A line end also ends a sentence."""
    pieces = (piece for line in text.split("\n") for piece in split_line(line))
    return [*filter(None, map(str.strip, pieces))]


def split_line(line: str) -> list[str]:
    """Return one or more sentences that concatenate to `line`, with their whitespace."""
    terminators = [*_TERMINATOR.finditer(line)]
    if not terminators or terminators[0].end() == len(line):
        return [line]
    enclosures, symmetric_closers = _find_enclosures(line)
    has_full_stop = "。" in line
    starts, skipped_until = [0], 0
    for terminator in terminators:
        index = terminator.start()
        while enclosures and enclosures[-1].start < index:
            enclosure = enclosures.pop()
            if enclosure.end > index and _continues_after(line, enclosure, starts[-1]):
                skipped_until = max(skipped_until, enclosure.end)
        if index < skipped_until:
            continue
        if terminator.lastgroup and not _is_final_period(line, index, has_full_stop):
            continue
        end = skipped_until = _skip_trailers(line, index + 1, symmetric_closers)
        if not _CONTINUATION.match(line, end):
            starts.append(end)
    if len(starts) > 1 and not _WORD_CHARACTER.search(line, starts[-1]):
        starts.pop()
    starts.append(len(line))
    return [line[start:end] for start, end in pairwise(starts)]


def _find_enclosures(line: str) -> tuple[list[_Enclosure], dict[int, int]]:
    """Return the enclosures by descending start, and each symmetric closer's end by its start."""
    enclosures, symmetric_closers = [], {}
    open_starts: dict[str, list[int]] = {}
    for match in _DELIMITER.finditer(line):
        delimiter, (start, end) = match[0], match.span()
        family = _FAMILIES.get(delimiter)
        stack = open_starts.setdefault(family or delimiter, [])
        if delimiter in _OPENERS or not (family or stack):
            stack.append(start)
        elif stack and not (delimiter == "’" and line[end : end + 1].islower()):  # not it’s
            opener = stack.pop()
            if not family:
                symmetric_closers[start] = end
            limit = _MAX_TITLE_LENGTH if family == "title" else _MAX_ENCLOSED_LENGTH
            if end - opener <= limit and delimiter[0] != "*":
                enclosures.append(_Enclosure(opener, end, family or "quote"))
    return sorted(enclosures, reverse=True), symmetric_closers


def _continues_after(line: str, enclosure: _Enclosure, sentence_start: int) -> bool:
    """Return whether the sentence that starts at `sentence_start` continues after `enclosure`."""
    start, end, family = enclosure
    if family == "title" or _CONTINUATION.match(line, end):
        return True
    before = line[max(sentence_start, start - _MAX_TITLE_LENGTH) : start].rstrip()
    is_embedded = bool(_WORD_CHARACTER.search(before))
    if family == "bracket" and is_embedded:
        return True
    last = line[start + 1 : end - 1].rstrip(_CLOSERS + "…～~ ")[-1:]
    if not last or last not in _TERMINATORS + _PERIODS:
        return end < len(line)
    if family == "bracket":
        return False
    if not is_embedded:
        return bool(_ATTRIBUTION.match(line, end))  # “走吧！”他说。
    # A quotation that is part of a clause keeps ？ and ！ but drops 。: 他喊了声“快跑！”就走了。
    return before[-1] not in _SPEECH_INTRODUCERS and last not in "。｡︒" + _PERIODS


def _skip_trailers(line: str, index: int, symmetric_closers: dict[int, int]) -> int:
    """Return the end of the closers, emoji and footnote references that start at `index`."""
    while (trailer := _TRAILER.match(line, index)) and trailer.end() in symmetric_closers:
        index = symmetric_closers[trailer.end()]
    return trailer.end() if trailer else index


def _is_final_period(line: str, index: int, has_full_stop: bool) -> bool:
    """Return False for the period of a list number, a decimal or a foreign name."""
    if _LIST_NUMBER.search(line, max(0, index - 5), index):
        return False
    if line[index - 1] in _NUMERALS and line[index + 1] in _NUMERALS:
        return False
    neighbors = line[max(0, index - 2) : index + 3].translate(get_normalization_string())
    name_character_count = sum(character in _NAME_CHARACTERS for character in neighbors)
    # A line that ends its sentences with 。 is more likely to use ． in names.
    return name_character_count < (2 if has_full_stop and line[index] != "." else 3)
