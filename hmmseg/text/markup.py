"""HTML and XML markup: character references, tags without attributes, and comment delimiters."""

from collections.abc import Iterator
lazy from html.entities import html5

from hmmseg.text.scanning import iter_matches

_NAME = r"[A-Za-z][A-Za-z0-9]{0,30}+(?:[-:_][A-Za-z0-9]{1,30}+){0,3}"
# Directly after a Latin word, `<name>` is a type argument, as in List<String>, unless it is one of:
_TEXT_ELEMENTS = "a|b|i|u|p|br|BR|hr|em|li|ul|ol|td|th|tr|div|span|sup|sub|strong|code|font|h[1-6]"

# Each pattern with its first character. Patterns are compiled at first use.
_PATTERNS = [
    ("&", r"&(?:#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6}|(?P<reference>[A-Za-z][A-Za-z0-9]{1,31}));"),
    ("<", rf"<(?:!--|/{_NAME}>|{_NAME}/>|(?<![A-Za-z0-9_]<){_NAME}>|(?:{_TEXT_ELEMENTS})>)"),
    (">", r">(?<=-->)"),
]


def find_markup(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each piece of markup in `text`, in no particular order."""
    for initial, pattern in _PATTERNS:
        for match in iter_matches(pattern, initial, text):
            if initial == ">":
                yield match.end() - len("-->"), match.end()
            elif not match.lastgroup or f"{match['reference']};" in html5:
                yield match.span()


def is_markup(word: str) -> bool:
    """Return whether `word` is one piece of markup."""
    return word[-1:] in ";>-" and (0, len(word)) in find_markup(word)
