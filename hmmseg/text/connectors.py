"""Connectors: hyphens, dots and the like, which may be inside a token, a sign, or standalone.

Each is classified by the shape of the text around it: `用GPT-4o写` has the shape `HAAA-0aH`.

    0  digit            a  letter          A  capital, but N, E and T stand for themselves
    H  Han character    D  end of a date   V  word that a signed number may follow, such as 是
    %  per cent, degree )  closing bracket X  isotope or aircraft, such as the 铀 of 铀-235
    x  multiplication sign

The characters `- _ + # . / :` and the space are their own shapes, and all else is `?`.
"""

import re
from functools import cache, lru_cache

import numpy as np

from hmmseg.arrays import Array, Ints, select_representative_rows
from hmmseg.text import constraints
from hmmseg.text.characters import NORMALIZED, UNNORMALIZED, CharacterClass

_RADIUS = 8
_HAN_RADIUS = 3  # no rule reads past a longer run of Han characters
_FOLLOWING_SHAPES = bytes.maketrans(
    b"HDVX%)x ", b"????????"
)  # no rule reads these after a connector
_OFFSETS = np.arange(-_RADIUS, _RADIUS + 1)
_WINDOW = np.dtype(f"S{len(_OFFSETS)}")
_WINDOW_PARTS = np.dtype([("before", "u8"), ("own", "u1"), ("after", "u8")])
_MIN_DEDUPLICATED = 200  # for fewer connectors, finding equal windows costs more than it saves
_IS_UNDECIDED = np.array(
    [code not in (constraints.NUMBER, constraints.ADDRESS) for code in range(256)]
)
_IS_OVERWRITABLE = np.array(
    [code not in (constraints.SPACE, constraints.ADDRESS) for code in range(256)]
)
_SHAPES = {
    "A": "ABCDFGHIJKLMOPQRSUVWXYZ",
    "D": "年月日号旬初底末〇○一二三四五六七八九十",
    "V": "是为到至达约于得成和与或及即加减乘除以等取从在比温",
    "%": "%‰°℃℉",
    ")": ")]】”》",
    "x": "×",
    "X": "氢氘氚氦碳氮氧氟磷钾钴锶锝碘铯氡镭钍铀钚歼轰",
    **{character: character for character in "-_+#./:NET"},
}
_CLASS_SHAPES = {
    CharacterClass.SPACE: " ",
    CharacterClass.HAN: "H",
    CharacterClass.DIGIT: "0",
    CharacterClass.LETTER: "a",
}
_CLASS_SHAPE_TABLE = bytes.maketrans(
    bytes(range(CharacterClass.COUNT)),
    "".join(_CLASS_SHAPES.get(k, "?") for k in range(CharacterClass.COUNT)).encode(),
)

# The constraints before and after the connector. FREE leaves a constraint unchanged.
_INSIDE = bytes([constraints.COMPOUND, constraints.COMPOUND])
_ALONE = bytes([constraints.PUNCTUATION, constraints.PUNCTUATION])
_SIGN = bytes([constraints.PUNCTUATION, constraints.NUMBER])
_PREFIX = bytes([constraints.FREE, constraints.COMPOUND])
_SUFFIX = bytes([constraints.COMPOUND, constraints.FREE])
_ENDING = bytes([constraints.WORD, constraints.FREE])  # search never splits it: C++ is not C
_UNDECIDED = bytes([constraints.FREE, constraints.FREE])

# The pattern before the connector, the connector, the pattern after it, and the constraints. The
# first rule that matches applies. L is any letter, and W any letter or digit.
_RULES = [
    ("0:00(?:LL)? ?", "-", "0", _ALONE),  # 8:30-17:00
    ("", "-", "00?:00", _ALONE),
    ("0", "-", "0", _INSIDE),  # 2031-06-18, 7-18
    ("(?<![W_.-])[0.]*0L{1,3}", "-", "0", _ALONE),  # 5kg-10kg
    ("W", "-", "W", _INSIDE),  # COVID-19, spring-boot
    ("0(?:[HDV]?|H[HDV])H|0%L?|[DX)]|[WHD]-+", "-", "0", _ALONE),  # 3万-5万, 1日-10月, 1--5
    ("[W%]", "-", "-+0", _ALONE),
    ("[0%]", "-", "(?!W)", _ALONE),
    ("", "-", "0", _SIGN),
    ("W_*", "_", "_*W", _INSIDE),  # max_retry
    ("", "_", "_?L", _PREFIX),  # __init__
    ("L_?", "_", "", _SUFFIX),
    ("(?<!0)L", "+", r"\+", _ENDING),
    (r"L\+", "+", "0", bytes([constraints.WORD, constraints.COMPOUND])),  # C++11
    (r"(?<!0)L\+?", "+", "(?!W)", _ENDING),  # C++
    ("L", "+", "W", _ALONE),  # 12GB+512GB, Ctrl+C
    ("0", "+", "[0.]*L", _ALONE),
    ("0L+", "x", "0", _ALONE),  # 5cm×10cm
    ("(?<!W)L", "#", "(?!L)", _ENDING),  # C#
    ("a", ".", "[ANET](?![ANET])", _UNDECIDED),  # a full stop with no space after it, perhaps
    ("L", ".", "L", _INSIDE),  # Node.js
    ("(?:[L_-]0+|000)", ".", "a", _INSIDE),  # v2.pdf, but not the 1. of a list
    ("(?<![W.])", ".", "N(?:ET|aa)(?!L)", _PREFIX),  # .NET
    ("[HDVX]", ".", "a{1,4}(?!L)", _PREFIX),  # .pdf
    (" ", ".", "a", _PREFIX),  # .gitignore
    (r"W\.L+|L[+#]+", "/", r"\.?L", _ALONE),  # Node.js/ASP.NET
    ("W", "/", r"L+(?:\.L|\+\+|#)", _ALONE),
    # Lists of names. A unit or an abbreviation, such as km/h or TCP/IP, is left to the model.
    ("W/W+", "/", "L", _ALONE),  # C/Go/R
    ("L", "/", "W+/W", _ALONE),
    ("W", "/", "[ANET]a|L{4}|L+0", _ALONE),  # C/Rust
    ("L{5}|L0+", "/", "L", _ALONE),  # Python/C
    ("[ANET]a+", "/", "[ANET]|L{3}", _ALONE),
    ("0L+", "/", "0", _ALONE),  # 8GB/256GB
    ("(?<!W)", "/", "L", _ALONE),  # 元/kg, /etc
]


def constrain_connectors(
    codes: Ints, character_class: Ints, connectors: Ints, boundary_constraints: Ints
) -> None:
    """Constrain both sides of each of `connectors`, unless it is in a number or an address."""
    connectors = connectors.compress(_IS_UNDECIDED.take(boundary_constraints.take(connectors)))
    if not len(connectors):
        return
    windows = _extract_windows(codes, character_class, connectors)
    if len(connectors) < _MIN_DEDUPLICATED:
        decided = _classify_windows(windows)
    else:
        parts = windows.view(_WINDOW_PARTS)
        distinct, inverse = select_representative_rows(
            parts["before"], parts["own"], parts["after"]
        )
        decided = _classify_windows(windows.take(distinct)).take(inverse, 0)
    # Between two connectors, the second one decides.
    for indices, new in ((connectors, decided[:, 1]), (connectors - 1, decided[:, 0])):
        old = boundary_constraints.take(indices)
        is_replaced = _IS_OVERWRITABLE.take(old) & (new != constraints.FREE)
        boundary_constraints[indices] = np.where(is_replaced, new, old)


def _extract_windows(codes: Ints, character_class: Ints, connectors: Ints) -> Array:
    """Return the shape of the text around each of `connectors`, as a byte string."""
    first, span = connectors[0], connectors[-1] - connectors[0]
    if span < len(connectors) * len(_OFFSETS):  # the windows overlap, so shape the text once
        indices, starts = np.arange(first - _RADIUS, first + span + _RADIUS + 1), connectors - first
    else:
        indices = (connectors[:, None] + _OFFSETS).ravel()
        starts = np.arange(len(connectors)) * len(_OFFSETS)
    # No rule looks past a space, so the line end that closes the text also guards its start.
    shapes = _get_shape_table().take(codes.take(indices, mode="wrap"), mode="clip")
    classes = character_class.take(indices, mode="wrap")
    shapes = np.where((shapes == 0) | (classes == CharacterClass.EMOJI), classes, shapes)
    shape_bytes = shapes.tobytes().translate(_CLASS_SHAPE_TABLE)
    overlapping = np.ndarray(len(shape_bytes) - 2 * _RADIUS, _WINDOW, shape_bytes, 0, (1,))
    windows: Array = overlapping[starts]
    return windows


def _classify_windows(windows: Array) -> Ints:
    """Return the (windows, 2) constraints before and after each window's connector."""
    decided = b"".join(map(_classify_window, windows.tolist()))
    return np.frombuffer(decided, np.uint8).reshape(-1, 2)


@cache
def _get_shape_table() -> Ints:
    """Return the shape of each code point of the BMP, or 0 where its class determines it."""
    table = np.zeros(0x10000, np.uint8)
    for shape, characters in _SHAPES.items():
        table[[*map(ord, characters)]] = ord(shape)
    in_bmp = len(table) > UNNORMALIZED
    table[UNNORMALIZED[in_bmp]] = table.take(NORMALIZED[in_bmp], mode="clip")
    return table


def _compile_shape_pattern(pattern: str) -> re.Pattern[str]:
    expanded = re.sub(r"\[[^]]*\]|[LW]", lambda match: f"[{match[0].strip('[]')}]", pattern)
    return re.compile(expanded.replace("W", "0L").replace("L", "aANET"))


@cache
def _compile_rules(connector: str) -> list[tuple[re.Pattern[str], re.Pattern[str], bytes]]:
    return [
        (_compile_shape_pattern(f"(?:{before})$"), _compile_shape_pattern(after), decided)
        for before, own, after, decided in _RULES
        if own == connector
    ]


@lru_cache(1 << 14)  # shapes recur far more often than words do
def _classify_window(window: bytes) -> bytes:
    # Without the context that no rule reads, most new windows equal an earlier one.
    before = window[:_RADIUS].rpartition(b"?")[2]
    if not before[-_HAN_RADIUS - 1 :].strip(b"HDV"):
        before = before[-1:]
    after = window[_RADIUS + 1 :].translate(_FOLLOWING_SHAPES).partition(b"?")[0]
    return _classify_context(before.decode(), chr(window[_RADIUS]), after.decode())


@lru_cache(1 << 14)
def _classify_context(before: str, connector: str, after: str) -> bytes:
    for before_pattern, after_pattern, decided in _compile_rules(connector):
        if after_pattern.match(after) and before_pattern.search(before):
            return decided
    return _UNDECIDED
