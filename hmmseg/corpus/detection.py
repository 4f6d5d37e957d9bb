"""Detect the format of a corpus, and reject text that would be misread in that format."""

import re
from collections.abc import Iterable, Sequence

from hmmseg.corpus.formats import (
    BMES_ROW,
    COLUMNS_HEADER,
    ENTITY_LABEL,
    HAN,
    KNOWN_TAGS,
    TAG,
    TREEBANK_LEAF,
    Lines,
    parse_tagged_token,
    split_tokens,
)
from hmmseg.errors import InputError, quote_text

JSON_LINE = re.compile(r'[\s\[{]*"[^"\s]+" ?: ?(?:["\d\[{-]|null|true|false).*')

_SAMPLE_LINE_COUNT = 200
_SAMPLE_CHARACTER_COUNT = 100_000
# `中 B-LOC`, `中国 ns B-LOC`, or Universal NER's `1 中国 B-LOC - -`.
_BIO_ROW = re.compile(
    rf"\s*\S+(?:\s+[!-~]+)*?\s+({ENTITY_LABEL.pattern})\s*"
    rf"|\d+\t[^\t]+\t({ENTITY_LABEL.pattern})(?:\t\S*){{1,3}}\s*"
)
# An id, a form and further columns; or Malt-TAB's form, tag, head and relation.
_CONLL_ROW = re.compile(
    r"\d+(?:[-.]\d+)?(?:\t[^\t]*){1,3}(?:\t[ -~]*+){2}(?:\t.*)?"
    rf"|\d+(?:[-.]\d+)?(?:\s+\S+){{2,3}}(?:\s+[!-~]+){{4}}.*|\d+\s+\S+\s+{TAG}(?:\s+[!-~]+)*\s*"
    rf"|\S+\s+{TAG}\s+\d+\s+[!-~]+\s*"
)
_TREEBANK_LINE = re.compile(r"\s*(?:\(\s*[(A-Za-z-]|[()]+\s*$|<).*")
_POSITION_TAGGED_CHARACTER = re.compile(r".[/_][BMIES]", re.IGNORECASE)
_UNSUPPORTED_TAGGED_TOKEN = re.compile(rf"[^ -~]{{1,20}}(?:[|#,:\\(（]{TAG}[)）]?|/\S{{1,20}})")
_WORD_AND_TAGS_ROW = re.compile(rf"\s*\S+(?:\s+{TAG})+\s*")
# A label before its token, or a spreadsheet's export: `B-LOC 北`, `北;B-LOC`, `"北" "B-LOC"`.
_LABEL = rf'"?(?:{ENTITY_LABEL.pattern}|[BMIES])"?'
_UNSUPPORTED_LABEL_ROW = re.compile(
    rf'\s*(?:{_LABEL}[\s,;]+\S+|(?:"\S+"\s+|\S+[,;]){_LABEL})[\s,;]*'
)
_TABLE_HEADER = re.compile(r'(?:"?\w*"?([,;\t]))(?:"?\w+"?\1)*"?\w+"?\s*')

# Words average under two Han characters, and clauses about eight.
_MAX_MEAN_WORD_LENGTH = 4
_LONG_NAME_LENGTH, _MAX_NAME_LENGTH = 6, 24
_MIN_SUSPICIOUS_RUN = 3  # one such line may be a name or a menu
_MIN_WORD_LIST_LINES = 20
_SENTENCE_END = re.compile(rf"{HAN.pattern}(?:[。！？]|，\S*，)")
_SEPARATORS = "/|／｜\\_"
_TRAILING_SEPARATOR = re.compile(rf"[{re.escape(_SEPARATORS)},;]\s")
_OVERRIDE_HINT = "pass --format words if these really are words"
_UNSEGMENTED_ERROR = (
    f"this looks like unsegmented text; a corpus needs spaces between its words ({_OVERRIDE_HINT})"
)
_SEPARATOR_ERROR = (
    f"words seem to be joined by {{!r}}; put only spaces between them ({_OVERRIDE_HINT})"
)


def read_head(lines: Lines) -> list[tuple[int, str]]:
    """Consume enough lines to detect the format. Comment lines do not count toward the limits."""
    head, line_count, character_count = [], 0, 0
    for line_number, line in lines:
        head.append((line_number, line))
        if line.strip() and not line.startswith("#"):
            line_count += 1
            character_count += len(line)
        if line_count >= _SAMPLE_LINE_COUNT or character_count >= _SAMPLE_CHARACTER_COUNT:
            break
    return head


def detect_format(head: Lines, source: str) -> str:
    """Return the key in `PARSERS` for the lines from `read_head`."""
    sample = [line for _, line in head if line.strip()]
    rows = [line for line in sample if not line.startswith("#")]
    if _match_majority(JSON_LINE, sample):
        return "jsonl"
    if any(map(COLUMNS_HEADER.match, sample)):
        return "conllu"
    if _match_majority(_BIO_ROW, rows) and _has_entity_labels(rows):
        return "bio"
    if _match_majority(_CONLL_ROW, rows) or any(line.startswith("# sent_id") for line in sample):
        return "conllu"
    if _match_majority(BMES_ROW, sample):
        return "bmes"
    if _match_majority(_TREEBANK_LINE, rows) and any(map(TREEBANK_LEAF.search, rows)):
        return "treebank"
    if len(rows) > 2 and _match_majority(_UNSUPPORTED_LABEL_ROW, rows):
        line_number, line = next(row for row in head if _UNSUPPORTED_LABEL_ROW.fullmatch(row[1]))
        problem = (
            f"{quote_text(line)} seems to be a token and its label; write the token, a space and "
            f"the label, without quotes ({_OVERRIDE_HINT})"
        )
        raise InputError.at(source, line_number, problem)
    return _detect_line_format(sample, source)


def _match_majority(pattern: re.Pattern[str], texts: Sequence[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(text)) for text in texts) > len(texts)


def _has_entity_labels(rows: Iterable[str]) -> bool:
    """Distinguish BIO from BMES with parts of speech, whose rows look like `中 B-ns` too."""
    labels = {match[1] or match[2] for match in map(_BIO_ROW.fullmatch, rows) if match}
    return "O" in labels or {label[2:] for label in labels} <= {"PER", "LOC", "ORG"}


def _detect_line_format(sample: Sequence[str], source: str) -> str:
    """Choose between the formats with one sentence per line."""
    token_lists = [tokens for line in sample if (tokens := split_tokens(line))]
    tokens = [token for token_list in token_lists for token in token_list]
    if len(tokens) > 1 and all(map(_POSITION_TAGGED_CHARACTER.fullmatch, tokens)):
        raise InputError(
            f"{source} seems to tag each character with its position in a word; write one "
            "character and its tag on each line, with a space between them"
        )
    # An entry with a space leaves a token untagged, but never the last token of a line.
    last_tags = {parse_tagged_token(token_list[-1])[1] for token_list in token_lists}
    if _is_mostly_tagged(tokens) or ("" not in last_tags and last_tags & KNOWN_TAGS):
        return "tagged"
    if _match_majority(_UNSUPPORTED_TAGGED_TOKEN, tokens):
        example = next(filter(_UNSUPPORTED_TAGGED_TOKEN.fullmatch, tokens))
        raise InputError(
            f"{source} seems to hold tags, as in {quote_text(example)}; write tokens as "
            f"word/tag with tags in Latin letters ({_OVERRIDE_HINT})"
        )
    has_han = any(map(HAN.search, sample))
    if len(sample) > 2 and has_han and _match_majority(_WORD_AND_TAGS_ROW, sample):
        raise InputError(
            f"{source} seems to hold a word and its tags on each line, as in "
            f"{quote_text(sample[0])}; write each sentence as one line of word/tag tokens "
            f"({_OVERRIDE_HINT})"
        )
    return "words"


def _is_mostly_tagged(tokens: Sequence[str]) -> bool:
    """`km/h` alone among Chinese words is not enough."""
    tagged_words = [word for word, tag, _, _ in map(parse_tagged_token, tokens) if tag]
    return 2 * len(tagged_words) > len(tokens) and any(map(HAN.search, tagged_words))


def is_by_character(head: Lines) -> bool:
    """Return whether the tokens of a BIO corpus are characters: none has two Han characters."""
    rows = (line.split()[:2] for _, line in head if not line.startswith("#"))
    return all(len(HAN.findall(field)) < 2 for row in rows for field in row if "-" not in field)


def has_table_header(head: Lines) -> bool:
    """Return whether the lines start with column names, such as `id,text`, above records."""
    header, *rows = [line for _, line in head if line.strip()] or [""]
    if not (match := _TABLE_HEADER.fullmatch(header)):
        return False
    # TABs may separate the words of a corpus too, but then its lines have no spaces.
    rows_with_delimiter = [row for row in rows if match[1] in row and " " in row.strip()]
    return 2 * len(rows_with_delimiter) > len(rows)


def validate_head(head: Lines, source: str, must_be_segmented: bool) -> None:
    """Check the first lines of a `words` or `tagged` corpus together."""
    rows = [(line_number, tokens) for line_number, line in head if (tokens := line.split())]
    separated = [(number, mark) for number, tokens in rows if (mark := _find_separator(tokens))]
    if 2 * len(separated) > sum(len(tokens) > 1 for _, tokens in rows):
        raise InputError.at(source, separated[0][0], _SEPARATOR_ERROR.format(separated[0][1]))
    if not must_be_segmented:
        return
    if (
        _compute_mean_length([token for _, tokens in rows for token in tokens])
        > _MAX_MEAN_WORD_LENGTH
    ):
        line_number = next(
            number
            for number, tokens in rows
            if _compute_mean_length(tokens) > _MAX_MEAN_WORD_LENGTH
        )
        raise InputError.at(source, line_number, _UNSEGMENTED_ERROR)
    if len(rows) >= _MIN_WORD_LIST_LINES and all(len(tokens) == 1 for _, tokens in rows):
        problem = f"each line has one word; a corpus needs a sentence per line ({_OVERRIDE_HINT})"
        raise InputError.at(source, rows[0][0], problem)


def validate_lines(lines: Lines, source: str, format: str, must_be_segmented: bool) -> Lines:
    """Yield the lines, and raise InputError where they change to another format."""
    suspicious_line_numbers: list[int] = []
    for line_number, line in lines:
        suspicion = None
        if (
            _TRAILING_SEPARATOR.search(line)
            and len(tokens := line.split()) > 3
            and (separator := _find_separator(tokens))
        ):
            suspicion = _SEPARATOR_ERROR.format(separator)
        elif format == "words":
            _reject_markup(line, source, line_number)
            # Most lines have too many spaces to need the slower check.
            if must_be_segmented and len(line) > _MAX_MEAN_WORD_LENGTH * (line.count(" ") + 1):
                mean_length = _compute_mean_length(line.split())
                is_sentence = _SENTENCE_END.search(line)
                if mean_length > (_MAX_MEAN_WORD_LENGTH if is_sentence else _MAX_NAME_LENGTH):
                    raise InputError.at(source, line_number, _UNSEGMENTED_ERROR)
                suspicion = _UNSEGMENTED_ERROR if mean_length > _LONG_NAME_LENGTH else None
        if suspicion:
            suspicious_line_numbers.append(line_number)
            if len(suspicious_line_numbers) == _MIN_SUSPICIOUS_RUN:
                raise InputError.at(source, suspicious_line_numbers[0], suspicion)
        elif suspicious_line_numbers and line.strip():
            suspicious_line_numbers.clear()
        yield line_number, line


def _reject_markup(line: str, source: str, line_number: int) -> None:
    is_tagged = ("/" in line or "_" in line) and _is_mostly_tagged(split_tokens(line))
    if is_tagged or JSON_LINE.fullmatch(line):
        problem = (
            f"{'word/tag tokens' if is_tagged else 'JSON records'} in a file that began with plain "
            "words; put them in a separate file, or pass --format words to keep them as text"
        )
        raise InputError.at(source, line_number, problem)


def _find_separator(tokens: Sequence[str]) -> str | None:
    """Return the symbol between all the words, as in `我 / 爱 / 书` or `我/ 爱/ 书`."""
    if len(tokens) > 2 and len(set(tokens[1::2])) == 1 and not tokens[1].strip(_SEPARATORS):
        return tokens[1]
    last_characters = {token[-1] for token in tokens[:-1]}
    if len(last_characters) == 1 and len(tokens[0]) > 1 and tokens[0][-1] in f"{_SEPARATORS},;":
        return tokens[0][-1]
    return None


def _compute_mean_length(tokens: Sequence[str]) -> float:
    """Return the mean number of Han characters in the tokens that have any."""
    lengths = [length for token in tokens if (length := len(HAN.findall(token, 0, 10_000)))]
    return sum(lengths) / max(1, len(lengths))
