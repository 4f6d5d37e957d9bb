"""Boundary constraints: what is known of the position after a character before decoding."""

FREE = 0

# A token must end here.
SPACE = 1
PUNCTUATION = 2
ADDRESS_END = 3
ENTRY_END = 4
BANNED = 5

# No token may end here. Every code from JOINED up forbids a boundary.
JOINED = NUMBER = 6
WORD = 7
MARK = 8
EMOJI = 9
REPEAT = 10
ADDRESS = 11
ENTRY = 12
COMPOUND = 13
MARKUP = 14

REASONS = {
    SPACE: "whitespace",
    PUNCTUATION: "punctuation or symbol",
    ADDRESS_END: "edge of a URL or e-mail address",
    ENTRY_END: "edge of a dictionary entry",
    BANNED: "dictionary entry with frequency 0",
    NUMBER: "inside a number",
    WORD: "inside an alphabetic word",
    MARK: "combining mark",
    EMOJI: "inside an emoji",
    REPEAT: "inside a dash or ellipsis",
    ADDRESS: "inside a URL or e-mail address",
    ENTRY: "inside a dictionary entry",
    COMPOUND: "inside a compound, date or range",
    MARKUP: "inside markup",
}
