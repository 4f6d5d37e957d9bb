"""Decimals written in Han numerals, such as 三点六五.

点 also means "o'clock" and "a little", so one digit after it is a decimal only where the context
shows it: 三点五米 is a decimal, but 三点一刻, 两点一线 and 这一点一定 are not.
"""

import re
from collections.abc import Iterator

_DIGITS = "〇○零一二三四五六七八九"
_NUMERALS = f"{_DIGITS}两兩十百千万萬"
_UNITS = (
    "[万萬亿億元米吨噸克斤磅升倍度级級秒岁歲亩畝寸尺]|[个個]百分|公[里斤顷頃分尺升]|[厘毫微纳納][米克升秒]"
    "|[千兆][米克瓦]|平方|立方|[美欧歐港日]元|英[里寸尺镑鎊]|小[时時]"
)
_MAX_INTEGER_LENGTH = 12
DECIMAL_START = f"[点點][{_DIGITS}]"
"""A pattern that every decimal contains."""

# Matches from 点 to the last digit. It is compiled at first use.
_FRACTION = (
    rf".(?:"
    rf"[{_DIGITS}]++(?=(?:{_UNITS})|[^\w]|$)"
    rf"|(?![〇○零].分|一一|一五一)[{_DIGITS}]{{2,}}+(?![十百千])"  # not 八点零五分
    rf"|(?<=[〇○零].)[{_DIGITS}](?![十刻分{_DIGITS}])"
    rf"|(?:(?<=分之..)|(?<=分之...)|(?<=分之....))[{_DIGITS}]++)"
)


def has_decimal_word(text: str) -> bool:
    """Return whether `text` contains 点 in either script."""
    return "点" in text or "點" in text


def find_han_decimals(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each decimal in `text`, which ends with a line end."""
    for decimal_word in "点點":
        point = 0
        while (point := text.find(decimal_word, point + 1)) > 0:
            is_candidate = text[point + 1] in _DIGITS and text[point - 1] in _NUMERALS
            if is_candidate and (fraction := re.compile(_FRACTION).match(text, point)):
                before = text[max(0, point - _MAX_INTEGER_LENGTH) : point]
                yield point - len(before) + len(before.rstrip(_NUMERALS)), fraction.end()


def has_han_decimal(text: str) -> bool:
    """Return whether `find_han_decimals` finds one."""
    return has_decimal_word(text) and any(find_han_decimals(text))
