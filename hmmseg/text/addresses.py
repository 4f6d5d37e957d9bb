"""Keep URLs and e-mail addresses whole.

Each form has an anchor character. One pattern matches from the anchor on, and a second matches the
reversed text before it, no further back than the previous anchor, so the time is linear.
"""

import re

from hmmseg.arrays import Ints
from hmmseg.text import constraints
from hmmseg.text.scanning import iter_matches

_HOST = "A-Za-z0-9"
# Accented Latin letters occur in paths. Han characters end a URL: prose follows without a space.
_PATH = r"[A-Za-z0-9À-ÖØ-öø-ɏ\-._~:/?#@!$&'*+,;=%|]"
# Square brackets hold a host, a value or an index. At the end, they are an emoticon: [doge].
_BRACKETS = rf"\[{_PATH}*+\]"
_INDEX = rf"(?:(?<=[=@])|(?<=://)){_BRACKETS}|\[\d*+\]|(?:{_BRACKETS}){{1,8}}+(?=[=/&]|\.[a-z])"
# A URL in HTML ends at these references.
_REFERENCE = "&(?:nbsp|quot|lt|gt);"
_REST = rf"(?:{_PATH.replace('&', '')}++|(?!{_REFERENCE})&|\({_PATH}*+\)|{_INDEX})*+"
_AFTER_HOST = rf"(?=/|\?[{_HOST}_.%\[\]-]{{1,64}}=|#[/!]){_REST}"
_LABELS = rf"(?:[{_HOST}-]{{1,63}}+\.){{1,8}}"
_DOMAINS = "com|cn|net|org|edu|gov|io|hk|tw|info|biz|cc|tv|me|co|ai|app|dev|top|xyz|uk|jp|de"
_TAIL = rf"(?![{_HOST}])(?:\.[a-z]{{2,3}}(?![{_HOST}]))?(?::\d{{1,5}})?(?:{_AFTER_HOST})?"
_MAX_PREFIX_LENGTH = 128
_INSIDE = bytes([constraints.ADDRESS])

# The anchor, its `neighbors` for `iter_matches`, the pattern from the anchor on, and the reversed
# pattern before it. Patterns are compiled at first use.
_FORMS = [
    (":", "/", rf"://{_REST}", rf"(?i:s?ptth)(?:\+[A-Za-z]{{2,20}})?|[{_HOST}+]{{1,30}}[A-Za-z]"),
    ("@", "", rf"@(?<=[{_HOST}_]@){_LABELS}[A-Za-z]{{2,24}}", rf"[{_HOST}._%+-]*[{_HOST}_]"),
    (
        ".",
        "abcdefghijklmnopqrstuvwxyz",
        rf"\.(?<=[{_HOST}]\.)(?:(?<=www\.){_LABELS}[a-z]{{2,24}}|{_DOMAINS}){_TAIL}",
        rf"[{_HOST}]+(?:[.-][{_HOST}]+)*",
    ),
]


def constrain_addresses(text: str, boundary_constraints: Ints) -> None:
    """Force boundaries around addresses and forbid them inside. Overlapping addresses merge."""
    items = boundary_constraints.data  # for a few items, several times faster than the array
    for initial, neighbors, forward, backward in _FORMS:
        if initial not in text:
            continue
        match_backward, anchor = re.compile(backward).match, 0
        for match in iter_matches(forward, initial, text, neighbors):
            previous_anchor, (anchor, end) = anchor, match.span()
            if items[anchor - 1 : end - 1] == _INSIDE * (end - anchor):
                continue  # the host of an address that is already constrained
            first = max(previous_anchor, anchor - _MAX_PREFIX_LENGTH)
            if prefix := match_backward(text[first:anchor][::-1]):
                # Punctuation after an address belongs to the sentence.
                start, last = anchor - prefix.end(), anchor + len(match[0].rstrip(".,;:!?'*|")) - 1
                items[start:last] = _INSIDE * (last - start)
                for edge in (start - 1, last):
                    if items[edge] < constraints.JOINED:
                        items[edge] = constraints.ADDRESS_END
