"""The corpus formats: a parser for each, and operations on a parsed sentence."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

from hmmseg.corpus.files import MAX_LINE_CHARACTERS
from hmmseg.errors import InputError, quote_text

type Lines = Iterable[tuple[int, str]]
"""Pairs of a line number and the line's text."""

TAG = r"[A-Za-z][A-Za-z0-9$-]*"
KNOWN_TAGS = frozenset(
    "a ad ag an b c d df dg e eng f g h i j k l m mg mq n ng nr nrf nrfg nrg nrt ns nt nw nx nz "
    "o p q r rg rr rz s t tg u ud ug uj ul uv uz v vd vg vi vn vq w x xc y z zg "
    "Ag Bg Dg Mg Ng Rg Tg Vg PER LOC ORG TIME NN NR VV JJ NOUN PROPN VERB ADJ".split()
)
ENTITY_TYPE_BY_TAG = {
    **dict.fromkeys("PER nr nrf nrg nrfg nrj nrt nr1 nr2".split(), "PER"),
    **dict.fromkeys("LOC ns nsf".split(), "LOC"),
    **dict.fromkeys("ORG nt ntc ntcb ntcf ntch nth nto nts ntu".split(), "ORG"),
}
"""The name tags of People's Daily, jieba, HanLP and LAC."""
HAN = re.compile("[\u3400-\u9fff\U00020000-\U0003ffff]")
BMES_ROW = re.compile(rf"\s*(\S+)\s+([BMIES])(?:[-_]({TAG}))?\s*", re.IGNORECASE)
ENTITY_LABEL = re.compile(r"O|[BIMELSU][-_]\S+")
TREEBANK_LEAF = re.compile(r"\(([!-'*-~]+)\s+([^\s()]+|[()](?=\)))\s*\)")
COLUMNS_HEADER = re.compile(r"#\s*global\.columns\s*=(.*)")
LINE_ID = r"\d{8}-\d\d-\d{3}-\d{3}(?:/m)?(?!\S)"
"""The first token of each line of People's Daily."""

_LINE_ID = re.compile(rf"\s*{LINE_ID}")
_CONFIDENCE = re.compile(r"/[01]\.\d{4}(?!\S)")
# `[[南方/s`, `上{shang5}/f`, `电台/n]nt`, `研究院/nis]/nt`, `//w`, `[/w`, `中国_NR`
_TAGGED_TOKEN = re.compile(rf"\[*(.+?)(?:\{{[a-z0-9]+\}})?[/_]({TAG})((?:\]/?[A-Za-z0-9]*)*)")
_MAX_TOKEN_LENGTH = 10_000
# Function words, adverbs, numbers and punctuation: never the tag of an entry with a space.
_CLOSED_CLASS_TAGS = frozenset(
    "c d e f k m p q r u w y ADP ADV AUX CCONJ DET NUM PART PRON PUNCT SCONJ".split()
)
_CONLL_ID = re.compile(r"(\d+)(?:([-.])(\d+))?")
_CONLL_2009_MIN_COLUMNS = 12
_TREEBANK_NODES = re.compile(r"(?:\s*+(?:\(\s*+[^\s()]*+|\)))*+\s*")
_TREEBANK_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]"}
_COMPOUND_SURNAMES = frozenset(
    "欧阳 司马 上官 诸葛 司徒 夏侯 皇甫 尉迟 公孙 令狐 慕容 东方 端木 宇文 长孙 南宫 "
    "西门 独孤 呼延 申屠 闻人 澹台 轩辕 钟离 赫连 濮阳 淳于 单于 万俟 司空 鲜于".split()
)
_LETTERS = "A-Za-zＡ-Ｚａ-ｚÀ-ÖØ-öø-ɏ\u0300-ӿ"
# In words joined by newlines: a boundary between two alphabetic words, or between two numbers.
_SPACED_BOUNDARY = re.compile(rf"[{_LETTERS}]\d*\n(?=[{_LETTERS}])|\d\n(?=\d)")


class EntitySpan(NamedTuple):
    """A named entity, with character offsets into `"".join(sentence.words)`."""

    start: int
    end: int
    type: str


class Sentence(NamedTuple):
    """The words of one line or sentence. No word contains whitespace."""

    words: Sequence[str]
    tags: Sequence[str] | None
    line: int
    space_after: Sequence[bool] | None = None
    """Whether whitespace followed each word in the original text, if the format records that."""
    entities: Sequence[EntitySpan] | None = None
    """Sorted, disjoint spans. Entities that only a part-of-speech tag implies are not listed."""


def build_sentence(tokens: Iterable[tuple[str, str, bool]], line: int) -> Sentence:
    """Build a sentence from (form, tag, space_after) triples. A form is split at whitespace."""
    words: list[str] = []
    tags, space_after = [], []
    for form, tag, has_space in tokens:
        if parts := form.split():
            words += parts
            tags += [tag] * len(parts)
            space_after += [True] * (len(parts) - 1) + [has_space]
    # A file that records no spacing has a space after every word by default.
    has_spacing = not all(space_after[:-1])
    return Sentence(words, None if "" in tags else tags, line, space_after if has_spacing else None)


def restore_text(sentence: Sentence) -> str:
    """Join the words with their recorded spacing, or else with spaces between Latin words."""
    if sentence.space_after is not None:
        pairs = zip(sentence.words, sentence.space_after, strict=True)
        return "".join(word + " " * has_space for word, has_space in pairs).removesuffix(" ")
    text = _SPACED_BOUNDARY.sub(lambda match: f"{match[0][:-1]} ", "\n".join(sentence.words))
    return text.replace("\n", "")


def is_split_name(first_word: str, first_tag: str, second_word: str, second_tag: str) -> bool:
    """Return whether two adjacent words are the surname and the given name of one person."""
    if first_tag == second_tag == "nr":
        return (len(first_word) == 1 or first_word in _COMPOUND_SURNAMES) and len(second_word) <= 2
    return first_tag == "nrf" and second_tag == "nrg"


def join_split_names(sentence: Sentence) -> Sentence:
    """Convert `江/nr 泽民/nr 李/nr 鹏/nr` to `江泽民/nr 李鹏/nr`, and likewise `nrf` with `nrg`."""
    if sentence.tags is None or not ("nr" in sentence.tags or "nrf" in sentence.tags):
        return sentence
    words: list[str] = []
    tags: list[str] = []
    first_indices: list[int] = []
    for index, (word, tag) in enumerate(zip(sentence.words, sentence.tags, strict=True)):
        if first_indices[-1:] == [index - 1] and is_split_name(words[-1], tags[-1], word, tag):
            words[-1] += word
            tags[-1] = "nr"
        else:
            words.append(word)
            tags.append(tag)
            first_indices.append(index)
    space_after = sentence.space_after
    space_after = space_after and [space_after[index - 1] for index in [*first_indices[1:], 0]]
    return sentence._replace(words=words, tags=tags, space_after=space_after)


def split_tokens(line: str) -> list[str]:
    """Split at whitespace, without a People's Daily line id or the suffixes of `--confidence`."""
    if _CONFIDENCE.fullmatch(line.rstrip()[-7:]):
        line = _CONFIDENCE.sub("", line)
    line_id = _LINE_ID.match(line)
    return (line[line_id.end() :] if line_id else line).split()


@lru_cache(maxsize=1 << 17)
def parse_tagged_token(token: str) -> tuple[str, str, int, str]:
    """Return the word, its tag, the number of compounds it opens, and its closing brackets.

    "[中国/ns" gives ("中国", "ns", 1, ""), and "政府/n]nt" gives ("政府", "n", 0, "]nt").
    """
    match = _TAGGED_TOKEN.fullmatch(token) if len(token) < _MAX_TOKEN_LENGTH else None
    if not match:
        return token, "", 0, ""
    start = max(0, match.start(1) - ("]" in match[1]))  # `[笑哭]/n` opens no compound
    return token[start : match.end(1)], match[2], start, match[3]


def parse_words(lines: Lines, source: str) -> Iterator[Sentence]:
    """Parse whitespace-separated words, one sentence per line."""
    for line_number, line in lines:
        yield Sentence(split_tokens(line), None, line_number)


def parse_tagged(lines: Lines, source: str) -> Iterator[Sentence]:
    """Parse `word/tag` tokens, one sentence per line."""
    for line_number, line in lines:
        if not (tokens := split_tokens(line)):
            yield Sentence((), (), line_number)
            continue
        words, tags, open_counts, closers = zip(*map(parse_tagged_token, tokens), strict=True)
        if "" in tags:
            tags = _propagate_tags(words, tags, source, line_number)
        entities = _find_compound_entities(words, open_counts, closers) if any(closers) else None
        yield Sentence(words, tags, line_number, None, entities)


def _propagate_tags(
    words: Sequence[str], tags: Sequence[str], source: str, line_number: int
) -> tuple[str, ...]:
    """Tag every part of a dictionary entry with a space: `Visual Studio/nz` is `nz` twice."""
    reversed_tags, next_word = [""], ""
    for word, tag in zip(reversed(words), reversed(tags), strict=True):
        next_tag = reversed_tags[-1]
        if not tag and not (next_tag and _is_entry_prefix(word, next_word, next_tag)):
            problem = (
                f"{quote_text(word)} is not in word/tag form; "
                "correct it, or pass --format words if the file has no tags"
            )
            raise InputError.at(source, line_number, problem)
        reversed_tags.append(tag or next_tag)
        next_word = word
    return tuple(reversed_tags[:0:-1])


def _is_entry_prefix(word: str, next_word: str, next_tag: str) -> bool:
    """An untagged word before a Chinese function word has lost its tag, and is no prefix."""
    is_next_to_latin = word[-1].isascii() or next_word[:1].isascii()
    has_broken_tag = re.search("/[A-Za-z]|[^ -~]/$", word)
    return (is_next_to_latin or next_tag not in _CLOSED_CLASS_TAGS) and not has_broken_tag


def _find_compound_entities(
    words: Sequence[str], open_counts: Sequence[int], closers: Sequence[str]
) -> list[EntitySpan]:
    """Return the outermost bracketed compounds that have a name tag."""
    entities: list[EntitySpan] = []
    open_starts: list[int] = []
    offset = 0
    for word, open_count, closer in zip(words, open_counts, closers, strict=True):
        if open_count:
            open_starts += [offset] * open_count
        offset += len(word)
        for tag in closer.split("]")[1 : len(open_starts) + 1] if closer else ():
            start = open_starts.pop()
            if entity_type := ENTITY_TYPE_BY_TAG.get(tag.lstrip("/")):
                while entities and entities[-1].start >= start:
                    entities.pop()
                entities.append(EntitySpan(start, offset, entity_type))
    return entities


def iter_paragraphs(lines: Lines) -> Iterator[list[tuple[int, str]]]:
    """Yield the runs of non-blank lines."""
    for is_blank, paragraph in groupby(lines, lambda item: not item[1].strip()):
        if not is_blank:
            yield list(paragraph)


def split_columns(line: str) -> list[str]:
    """Split a row at TABs, or at whitespace if it has none."""
    return line.strip().split("\t") if "\t" in line.strip() else line.split()


def parse_conllu(lines: Lines, source: str) -> Iterator[Sentence]:
    """Parse CoNLL-U, CoNLL-U Plus and older CoNLL layouts. The tag is UPOS, or else XPOS."""
    columns: list[str] = []
    for paragraph in iter_paragraphs(lines):
        tokens, range_end, range_has_space = [], "", True
        for line_number, line in paragraph:
            fields = split_columns(line)
            # `#` is a word in layouts whose first column is FORM.
            if line.startswith("#") and (columns[:1] != ["FORM"] or len(fields) != len(columns)):
                if header := COLUMNS_HEADER.match(line):
                    columns = header[1].upper().split()
                continue
            columns = columns or _infer_conll_columns(fields)
            row = dict(zip(columns, fields, strict=False))
            token_id = _CONLL_ID.fullmatch(row.get("ID", "0"))
            if "FORM" not in row or len(fields) != len(columns) or not token_id:
                raise InputError.at(source, line_number, _describe_conll_error(columns, fields))
            has_space = "SpaceAfter=No" not in row.get("MISC", "").split("|")
            if token_id[2] == "-":  # a range repeats its words, and records their spacing
                range_end, range_has_space = token_id[3], has_space
            elif not token_id[2]:  # an empty node is not in the text
                if range_end:
                    has_space = range_has_space and token_id[1] == range_end
                    range_end = "" if token_id[1] == range_end else range_end
                tag = row.get("UPOS", "_").strip("_") or row.get("XPOS", "_").strip("_")
                tokens.append((row["FORM"], tag, has_space))
        yield build_sentence(tokens, paragraph[0][0])


def _infer_conll_columns(fields: Sequence[str]) -> list[str]:
    """Return the column names of the standard layout that a first row has, or no names."""
    match fields:
        case [_, tag, head, _] if head.isdecimal() and re.fullmatch(TAG, tag) and tag.isascii():
            names = "FORM XPOS HEAD DEPREL"  # Malt-TAB
        case [_, _, tag, _] if re.fullmatch(TAG, tag):
            names = "ID FORM XPOS _"
        case _ if len(fields) in (8, 10):  # CoNLL-U, or CoNLL-X with or without projective heads
            names = "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC"
        case _ if len(fields) >= _CONLL_2009_MIN_COLUMNS and fields[8].isdecimal():
            names = "ID FORM LEMMA PLEMMA XPOS"
        case _:
            return []
    return [*names.split(), *"_" * len(fields)][: len(fields)]


def _describe_conll_error(columns: Sequence[str], fields: Sequence[str]) -> str:
    if "FORM" not in columns:
        return (
            f"cannot tell which of these {len(fields)} CoNLL columns holds the word; "
            "name every column in a first line such as '# global.columns = ID FORM UPOS HEAD'"
        )
    return (
        f"not a CoNLL-U row; expected {len(columns)} TAB-separated fields ({' '.join(columns)}), "
        f"found {quote_text('\t'.join(fields))}"
    )


def parse_bmes(lines: Lines, source: str) -> Iterator[Sentence]:
    """Parse one character and its position tag per line. I means M; `B-n` adds a part of speech."""
    for paragraph in iter_paragraphs(lines):
        words: list[str] = []
        tags = []
        previous_position = "S"
        for line_number, line in paragraph:
            if not (row := BMES_ROW.fullmatch(line)):
                problem = f"expected a character and one of B, M, E, S, found {quote_text(line)}"
                raise InputError.at(source, line_number, problem)
            position = row[2].upper()
            if position in "BS":
                words.append(row[1])
                tags.append(row[3] or "")
            elif previous_position in "ES":
                problem = f"{position} continues a word, but none has begun; start it with B"
                raise InputError.at(source, line_number, problem)
            else:
                words[-1] += row[1]
            previous_position = position
        yield Sentence(words, None if "" in tags else tags, paragraph[0][0])


def parse_bio(lines: Lines, source: str, by_character: bool = False) -> Iterator[Sentence]:
    """Parse one token and its BIO, BIOES or BILOU entity label per line."""
    for paragraph in iter_paragraphs(lines):
        rows = [
            (line_number, line, line.split())
            for line_number, line in paragraph
            if not line.startswith("-DOCSTART-") and not _is_bio_comment(line)
        ]
        has_ids = all(len(row[2]) > 2 and row[2][0] == str(i) for i, row in enumerate(rows, 1))
        forms: list[str] = []
        entities: list[EntitySpan] = []
        offset, open_type = 0, ""
        for line_number, line, fields in rows:
            # After an id, the first label counts. Otherwise the last does: a chunk may precede it.
            label = next(filter(ENTITY_LABEL.fullmatch, fields[2:] if has_ids else fields[-1:]), "")
            if not label or (len(fields) == 1 and not line[0].isspace()):
                problem = (
                    f"expected a token and a label such as B-PER or O, found {quote_text(line)}"
                )
                raise InputError.at(source, line_number, problem)
            if len(fields) == 1:  # the token is whitespace
                forms.append(" ")
                continue
            form = " ".join((split_columns(line) if has_ids else fields)[has_ids].split())
            end = offset + len(form.replace(" ", ""))
            entity_type = ENTITY_TYPE_BY_TAG.get(label[2:].lower(), label[2:])
            if label[0] in "IMEL" and entity_type == open_type:
                entities[-1] = entities[-1]._replace(end=end)
            elif entity_type:  # as in IOB1, an I label may start an entity
                entities.append(EntitySpan(offset, end, entity_type))
            forms.append(form)
            offset, open_type = end, entity_type if label[0] in "BIM" else ""
        sentence = _merge_characters(forms) if by_character else _add_spacing(forms, paragraph)
        yield sentence._replace(line=paragraph[0][0], entities=entities)


def _merge_characters(forms: Sequence[str]) -> Sentence:
    """Join character-level tokens, with a space only where Latin words are whole tokens."""
    parts = list(forms[:1])
    for previous, form in pairwise(forms):
        pair = previous + form
        parts += [" ", form] if len(pair) > 2 and pair.isascii() and pair.isalnum() else [form]
    words = "".join(parts).split()
    return Sentence(words, None, 0, [True] * len(words))


def _add_spacing(forms: Sequence[str], paragraph: Lines) -> Sentence:
    """Take the spacing of word-level tokens from a `# text =` comment, if there is one."""
    words, space_after = " ".join(forms).split(), None
    for _, line in paragraph:
        if line.startswith("# text = "):
            space_offsets = set(accumulate(map(len, line.split()[3:])))
            space_after = [end in space_offsets for end in accumulate(map(len, words))]
    return Sentence(words, None, 0, space_after)


def _is_bio_comment(line: str) -> bool:
    """`# O` labels the token `#`."""
    return line.startswith("#") and ("=" in line or not ENTITY_LABEL.fullmatch(line.split()[-1]))


def parse_treebank(lines: Lines, source: str) -> Iterator[Sentence]:
    """Parse the leaves of bracketed trees, such as `(IP (NR 中国) (VV 发展))`."""
    tokens: list[tuple[str, str, bool]] = []
    depth = first_line_number = 0
    for line_number, line in lines:
        if not depth and not line.lstrip().startswith("("):
            if line.strip()[:1] in ("", "<", "#"):  # the Penn Chinese Treebank has SGML lines
                continue
            problem = f"expected a bracketed tree, found {quote_text(line)}"
            raise InputError.at(source, line_number, problem)
        first_line_number = first_line_number if depth else line_number
        nodes = TREEBANK_LEAF.sub(" ", line)
        depth += nodes.count("(") - nodes.count(")")
        if depth < 0 or not _TREEBANK_NODES.fullmatch(nodes):
            problem = "not a bracketed tree; write each word as (TAG word) and balance the brackets"
            raise InputError.at(source, line_number, problem)
        leaves = (leaf for leaf in TREEBANK_LEAF.findall(line) if leaf[0] != "-NONE-")
        tokens += [(_TREEBANK_ESCAPES.get(word, word), tag, True) for tag, word in leaves]
        if not depth:
            yield build_sentence(tokens, first_line_number)
            tokens = []
    if depth:
        raise InputError.at(source, first_line_number, "this tree lacks a closing bracket")


def parse_json_record(line: str, source: str, line_number: int) -> dict[str, Any]:
    """Parse one line of JSON Lines, which must be an object."""
    try:
        record = json.loads(line)
    except ValueError, RecursionError:
        record = None
    if not isinstance(record, dict):
        raise InputError.at(source, line_number, "not a JSON object; write one record per line")
    return record


def get_token_records(record: dict[str, Any], field: str | None) -> Any:
    """Return the tokens of a JSON record, or None. `segment --field` stores them in the field."""
    return record[field] if field and isinstance(record.get(field), list) else record.get("tokens")


def parse_jsonl(lines: Lines, source: str, field: str | None = None) -> Iterator[Sentence]:
    """Parse the output of `segment --format jsonl` or of `entities --format jsonl`."""
    first_layout = None
    for line_number, line in lines:
        if not line.strip():
            yield Sentence((), None, line_number)
            continue
        record = parse_json_record(line, source, line_number)
        if field and record.get(field, "") is None:
            continue
        try:
            sentence = _parse_record(record, field, line_number)
        except InputError as error:
            raise InputError.at(source, line_number, str(error)) from None
        except ValueError, TypeError, KeyError, AttributeError:
            problem = (
                "not the JSON that `segment --format jsonl` or `entities --format jsonl` writes; "
                'a record needs "tokens", or "text" and "entities", or --field to name its text'
            )
            raise InputError.at(source, line_number, problem) from None
        layout = get_token_records(record, field) is None, sentence.entities is None
        if layout != (first_layout := first_layout or layout):
            problem = 'every record must have "tokens" and "entities" as the first record does'
            raise InputError.at(source, line_number, problem)
        yield sentence


def _parse_record(record: dict[str, Any], field: str | None, line_number: int) -> Sentence:
    if (tokens := get_token_records(record, field)) is None:
        text = record[field or "text"]
        words = text.split()
        entities = _parse_entity_records(record["entities"], text)
        text.encode()  # rejects a lone surrogate
        return Sentence(words, None, line_number, [True] * len(words), entities)
    forms, tags = [token["text"] for token in tokens], [token.get("pos", "") for token in tokens]
    "".join(forms + tags).encode()  # rejects a lone surrogate, and values that are not strings
    gaps = [second["start"] - first["end"] for first, second in pairwise(tokens)]
    if min(gaps, default=0) < 0:
        raise InputError("its tokens overlap; segment the text without --search")
    triples = zip(forms, tags, [*map(bool, gaps), False], strict=False)
    sentence = build_sentence(triples, line_number)
    if "entities" not in record:
        return sentence
    gaps = [token["start"] for token in tokens[:1]] + gaps
    if sum(gaps) > MAX_LINE_CHARACTERS:
        raise InputError(f"its token offsets exceed {MAX_LINE_CHARACTERS:,}; correct them")
    text = "".join(" " * gap + form for gap, form in zip(gaps, forms, strict=True))
    return sentence._replace(entities=_parse_entity_records(record["entities"], text))


def _parse_entity_records(records: Iterable[dict[str, Any]], text: str) -> list[EntitySpan]:
    """Convert offsets into `text` to offsets that do not count whitespace."""
    offsets = [*accumulate((not character.isspace() for character in text), initial=0)]
    entities: list[EntitySpan] = []
    for record in sorted(records, key=lambda record: record["start"]):
        start, end, entity_type = record["start"], record["end"], record["type"].strip()
        form = text[start:end]
        if not (
            0 <= start < end <= len(text) and form.strip() and record.get("text", form) == form
        ):
            raise InputError(
                f"the entity {quote_text(record.get('text', entity_type))} has start={start} and "
                f"end={end}, where the text has {quote_text(form)}; "
                "count code points from 0, with an exclusive end"
            )
        if entities and offsets[start] < entities[-1].end:
            raise InputError(f"the entity {quote_text(form)} overlaps another; keep one of them")
        if len(entity_type.encode().split()) != 1:
            raise InputError(f"the entity type {quote_text(entity_type)} must be a single word")
        entities.append(EntitySpan(offsets[start], offsets[end], entity_type))
    return entities


PARSERS: dict[str, Callable[[Lines, str], Iterator[Sentence]]] = {
    "tagged": parse_tagged,
    "words": parse_words,
    "conllu": parse_conllu,
    "bmes": parse_bmes,
    "bio": parse_bio,
    "treebank": parse_treebank,
    "jsonl": parse_jsonl,
}
