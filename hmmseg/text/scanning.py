"""Regular expression search for patterns that start with a rare character."""

import re
from collections.abc import Iterator


def iter_matches(
    pattern: str, initial: str, text: str, neighbors: str = ""
) -> Iterator[re.Match[str]]:
    """Yield what `re.finditer(pattern, text)` does, for a pattern that starts with `initial`.

    `str.find` skips to `initial` about ten times faster than `re` does. The pattern is compiled
    only if `text` contains `initial`. If `neighbors` is given, every match must have one of those
    characters next to its `initial`, which saves most calls of `match`.
    """
    if (start := text.find(initial)) < 0:
        return
    match_at = re.compile(pattern).match
    while start >= 0:
        is_candidate = not neighbors or text[start + 1] in neighbors or text[start - 1] in neighbors
        if match := is_candidate and match_at(text, start):
            yield match
        start = text.find(initial, match.end() if match else start + 1)
