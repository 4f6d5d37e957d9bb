"""Read word lists, choosing for each file the grammars that its lines show as a whole.

table        `云原生<TAB>20<TAB>nz`, CSV or a Rime dictionary (word_tables)
enumeration  `的，了，和`, if most lines hold several words (word_lines)
fields       jieba's `云原生 20 nz` or HanLP's `云原生 nz 20`, or a bare word (word_lines)
"""

import csv
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

import numpy as np

from hmmseg.arrays import Bools
from hmmseg.corpus import word_lines, word_tables
from hmmseg.corpus.document_readers import is_table
from hmmseg.corpus.file_types import is_spreadsheet, is_word_document
from hmmseg.corpus.files import BOM, Source, as_sources, get_source_name, is_csv, read_blocks
from hmmseg.corpus.formats import KNOWN_TAGS
from hmmseg.corpus.word_lines import KNOWN_TAG, MAX_ENTRY_LENGTH, SAMPLE_SIZE, Entry
from hmmseg.corpus.word_tables import Rows
from hmmseg.errors import InputError, OptionError, quote_text
lazy from hmmseg.corpus.csv_records import build_csv_error, is_filled
lazy from hmmseg.corpus.office_files import iter_sheets

type WordSource = Source | Iterable[Source]
"""A path, or a collection of paths and entries."""

NO_FREQUENCY = word_lines.NO_FREQUENCY

_FILE_SUFFIXES = (".txt", ".dict", ".dic", ".tsv", ".csv", ".xlsx", ".utf8", ".gz")
_EMPTY_WORD_ERROR = "the word column is empty in this row; fill it in, or delete the row"
_END_OF_FILE = "\x1a"  # Ctrl-Z, which DOS programs append
# `# 5 n` is jieba's entry for the symbol itself, and `#话题#` is a word.
_COMMENT = re.compile(
    r"^\s*(?:(?:#+|;|//) +(?!\d+(?: [a-z]+)?\s*$)\S|#\S+ +[^\x00-\x7f]|##+$|```[a-z]*\s*$).*"
    r'|(?:[ \u3000]#|\t# | // )[^"]*$'
)
_COMMENT_MARK = re.compile("#|; |// |```")
_RIME_HEADER = re.compile(r"\s*^---[ \t]*$.*?^\.\.\.[ \t]*$", re.MULTILINE | re.DOTALL)
_WORD = rf"(?:[^\W_]{{1,{MAX_ENTRY_LENGTH}}}+(?=\s)|[A-Za-z][A-Za-z&#+]{{1,9}}+)"
_UNIFORM_FILE = re.compile(
    rf"(?P<words>(?:{_WORD}\n++)++)"
    rf"|(?P<table>(?:{_WORD} ?\t ?\d{{1,14}}\n++)++)"
    rf"|(?P<frequencies>(?:{_WORD} \d{{1,14}}\n++){{{word_lines.MIN_FREQUENCY_LIST_LINES},}}+)"
    rf"|(?P<tags>(?:{_WORD} \d{{1,14}} [a-z]++\n++)++)"
)
_MULTILINE_CELL = re.compile(
    r'(?m)[\t,;]"{0}"(?=[\t,;]|$)|^"{0}"[\t,;]'.format(r'(?:[^"\t\n]|"")++\n(?:[^"\t]|"")*+')
)
_ROW_MARK = re.compile('[,;，"]')
# `"云原生"`, `云原生,20` and `云原生,nz`, but not `2,480` or `肌醇-1,4,5-三磷酸`.
_CSV_ROW = re.compile(
    r'"(?:[^"]|"")+"(?:(?!\t$)([,;，\t ]).*)?|(?![\d.]*[,;，]|[^,]*[- ]\d{1,3},\d)[^,;，\t]*[\w+#]'
    rf'([,;，]) *"?(?:-?\d[\d.]*"?(?:\2.*)?|(?:{KNOWN_TAG})"?(?:\2[\d. ]*)*) *'
    r'|[^"]+?(\t)"(?:[^"]|"")++"(?:\t.*)?'
)


@dataclass
class WordList:
    """Entries as parallel lists. A missing tag is empty."""

    words: list[str] = field(default_factory=list)
    frequencies: list[int] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    """The names of the files that were read."""

    def mark_banned(self) -> Bools:
        """Mark the entries of frequency 0, which are never one word."""
        is_banned: Bools = np.array(self.frequencies) == 0
        return is_banned

    def add(self, word: str, frequency: int = NO_FREQUENCY, tag: str = "") -> None:
        """Append one entry."""
        self.words.append(word)
        self.frequencies.append(frequency)
        self.tags.append(tag)

    def extend(self, other: WordList) -> None:
        """Append the entries of `other`."""
        self.words += other.words
        self.frequencies += other.frequencies
        self.tags += other.tags


def read_word_lists(sources: WordSource | None, encoding: str = "utf-8") -> WordList:
    """Read files and single entries, in order.

    A lone string is a path. In a collection, a string is a path if it has the suffix of a word
    list, or if it names a file and has a directory part, or if every item names a file.
    """
    is_one_path = isinstance(sources, str | os.PathLike)
    items = [] if sources is None else as_sources(sources)
    for item in items:
        if not isinstance(item, str | os.PathLike):
            raise OptionError(f"a word list holds paths or strings, not {item!r}")
    are_all_paths = is_one_path or all(map(os.path.isfile, items))
    result = WordList()
    for are_paths, group in groupby(items, lambda item: are_all_paths or _is_path(item)):
        if are_paths:
            for path in group:
                result.extend(_read_file(path, encoding))
                result.sources.append(os.path.basename(get_source_name(path)))
        else:
            result.extend(_parse_strings(map(str, group)))
    return result


def _is_path(item: Source) -> bool:
    if not isinstance(item, str) or item.lower().endswith(_FILE_SUFFIXES):
        return True
    return ("/" in item or os.sep in item) and os.path.isfile(item)


def _parse_strings(strings: Iterable[str]) -> WordList:
    """Each string is known to be one entry, so it is never a comment or an enumeration."""
    lines = {n: text.removeprefix(BOM).lstrip().rstrip("\r\n") for n, text in enumerate(strings, 1)}
    rows = {number: line.split("\t") for number, line in lines.items() if "\t" in line}
    lines = {number: line.rstrip() for number, line in lines.items() if line and number not in rows}
    name = "the list of entries"
    entries = word_tables.parse_rows(rows, name, word_column=0, is_sheet=False)
    return _build_word_list([*entries, *word_lines.parse_fields(lines)], name)


def _read_file(source: Source, encoding: str) -> WordList:
    name = get_source_name(source)
    if is_word_document(name):  # each cell of its tables would be an entry
        raise InputError(f"{name} is a Word document; copy its words to a .txt or .xlsx file")
    word_list = _read_spreadsheet(name) if is_spreadsheet(name) else _read_text(source, encoding)
    if not word_list.words:
        raise InputError(f"{name} has no entries; write one word on each line, or omit the file")
    return word_list


def _read_spreadsheet(path: str) -> WordList:
    sheets = {
        f"{path}, sheet {quote_text(title)}": rows
        for title, sheet in iter_sheets(path)
        if (rows := {n: row for n, row in enumerate(sheet, 1) if _is_data_row(row)})
    }
    word_list = WordList()
    for name, rows in sheets.items():
        if len(sheets) > 1 and not word_tables.find_header(rows):
            problem = (
                "this sheet may hold words or notes; hide it, or add a header row such as 'word'"
            )
            raise InputError.at(name, min(rows), problem)
        word_list.extend(_build_word_list([*word_tables.parse_table(rows, name, True)], name))
    return word_list


def _is_data_row(cells: list[str]) -> bool:
    return is_filled(cells) and not _COMMENT.fullmatch(cells[0])


def _read_text(source: Source, encoding: str) -> WordList:
    name, is_sheet = get_source_name(source), is_table(source)
    blocks = read_blocks(source, encoding, flag="--dict-encoding")
    text = "".join(block.text for block in blocks).replace(_END_OF_FILE, "")
    text = text.replace(f"\n{BOM}", "\n")  # files joined by `cat` keep their BOMs
    if (not is_sheet or "\t" in text) and (word_list := _parse_uniform_file(text)):
        return word_list
    if _COMMENT_MARK.search(text):
        text = "\n".join(
            _COMMENT.sub("", line) if _COMMENT_MARK.search(line) else line
            for line in text.split("\n")
        )
    if is_sheet:
        text = re.sub('(?m)^""$', "", text)  # an empty row of one column
    rows, lines = _split_rows(text, name, is_csv(source))
    if is_sheet and not rows:
        word_tables.reject_title({number: [line] for number, line in lines.items()}, name, False)
    sample = word_lines.sample_lines(lines)
    if 2 * sum(map(word_lines.is_enumeration, sample)) > len(sample):
        entries = list(word_lines.parse_enumerations(lines))
    else:
        entries = list(word_lines.parse_fields(lines, name))
    entries += word_tables.parse_table(rows, name, is_sheet)
    return _build_word_list(entries, name)


def _parse_uniform_file(text: str) -> WordList | None:
    """A fast path for large lists, whose lines all have the same unambiguous layout."""
    if not (match := _UNIFORM_FILE.fullmatch(text)):
        return None
    fields, width = text.split(), len(text[: text.index("\n")].split())
    words = fields[::width]
    frequencies = [*map(int, fields[1::width])] if width > 1 else [NO_FREQUENCY] * len(words)
    tags = fields[2::width] if width == 3 else [""] * len(words)
    if match.lastgroup == "table":  # as in any table, 0 does not ban the word
        frequencies = [frequency or 1 for frequency in frequencies]
        if word_tables.TOTAL_LABEL.fullmatch(words[-1]):
            return None
    return WordList(words, frequencies, tags) if width < 3 or set(tags) <= KNOWN_TAGS else None


def _split_rows(text: str, name: str, is_csv_file: bool) -> tuple[Rows, dict[int, str]]:
    """Return the rows of the file's table, and its other lines, by line number."""
    if rime := _RIME_HEADER.match(text):
        names = re.findall(r"\b(?:text|code|weight|stem)\b", rime[0].partition("columns:")[2])
        header = "\t".join(names or ["text", "code", "weight"]).replace("text", "word")
        text = "\n" * rime[0].count("\n") + header + text[rime.end() :]
    if re.match(r"sep=.\n", text):  # Excel's declaration of the delimiter
        text = text[len("sep=;") :]
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    head = "\n".join(lines.get(n, "") for n in range(1, min(lines, default=0) + SAMPLE_SIZE))
    delimiter = max("\t,;", key=re.sub(r'"[^"]*"', "", head).count)
    has_header = word_tables.find_header(_read_csv(head, delimiter, name))
    is_export = is_csv_file or has_header or _MULTILINE_CELL.search(text)
    if (is_csv_file and has_header) or (delimiter in head and is_export):
        return _read_csv(text, delimiter, name, strict=is_csv_file), {}
    rows = {number: line.split("\t") for number, line in lines.items() if "\t" in line}
    for number, line in lines.items() if _ROW_MARK.search(text) else ():
        if _ROW_MARK.search(line) and (row := _CSV_ROW.fullmatch(line.lstrip())):
            rows[number] = _read_csv(row[0], row[1] or row[2] or row[3] or ",", name).get(
                1, [row[0]]
            )
    return rows, {number: line.strip() for number, line in lines.items() if number not in rows}


def _read_csv(text: str, delimiter: str, name: str, strict: bool = False) -> Rows:
    lines = (f"{line.rstrip(' ')}\n" for line in text.split("\n"))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        numbered_rows = [(reader.line_num, cells) for cells in reader]
    except csv.Error as error:
        raise build_csv_error(name, reader.line_num, error) from None
    return {number: cells for number, cells in numbered_rows if is_filled(cells)}


def _build_word_list(entries: list[Entry], name: str) -> WordList:
    for number, word, _, _ in entries:
        if not 0 < len(word) <= MAX_ENTRY_LENGTH or "\n" in word or "\r" in word:
            is_long = len(word) > MAX_ENTRY_LENGTH
            problem = f"is over {MAX_ENTRY_LENGTH} characters" if is_long else "holds a line end"
            message = f"the entry {quote_text(word)} {problem}; write one word on each line"
            raise InputError.at(name, number, message if word else _EMPTY_WORD_ERROR)
    entries.sort(key=itemgetter(0))
    return WordList(*([*map(itemgetter(index), entries)] for index in (1, 2, 3)))
