"""Write the default model's training corpus: the standardized open corpus, and generated lines."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from hmmseg.atomic_write import open_atomic
from hmmseg.corpus.reader import Corpus
from hmmseg.corpus.word_lists import read_word_lists
from hmmseg.progress import Progress
from models.augmentation import generate_lines, generate_name_lines, generate_names
from models.standardization import Dictionaries, Standardizer, TaggedWord, normalize_word

NAME_LIST = "name_list.txt"
"""The invented names, which the model's vocabulary must not keep."""
# Prose and conversation, whose clauses are the contexts of generated lines.
_CONTEXT_SOURCES = ("dialogue", "encyclopedia", "food_health_games", "taiwan_articles")
# Terms of one to three characters in these lists are words. Longer ones are mostly phrases.
_TERM_LISTS = ("THUOCL_medical", "THUOCL_food", "THUOCL_caijing", "THUOCL_IT")
_MAX_TERM_LENGTH, _TERM_FREQUENCY = 3, 10
_SENTENCE_ENDS = frozenset("。！？")


def write_corpus(
    sources: list[Path], lists: list[Path], directory: Path, progress: Progress
) -> list[Path]:
    """Write one file for each of `sources` and two of generated lines, unless they exist."""
    outputs = [directory / source.stem for source in sources]
    entry_lines, name_lines = directory / "word_lists.txt", directory / "generated_names.txt"
    if not name_lines.exists():
        directory.mkdir(parents=True, exist_ok=True)
        progress("counting the labels", 0, None)
        dictionaries = read_dictionaries(lists)
        standardizer = Standardizer(read_tagged_lines(sources), dictionaries)
        for number, (source, output) in enumerate(zip(sources, outputs, strict=True)):
            progress("standardizing", number, len(sources))
            lines = map(standardizer.standardize_line, read_tagged_lines([source]))
            write_lines(output, (map("/".join, line) for line in lines))
        progress("generating lines", 0, None)
        contexts = [*read_tagged_lines([path for path in outputs if path.stem in _CONTEXT_SOURCES])]
        write_lines(entry_lines, generate_lines(contexts, standardizer, dictionaries))
        listed = map(normalize_word, read_word_lists(lists).words)
        names = generate_names(contexts, {*standardizer.word_counts, *listed})
        write_lines(directory / NAME_LIST, ([name] for name in names))
        write_lines(name_lines, generate_name_lines(contexts, names))
    return [*outputs, entry_lines, name_lines]


def read_dictionaries(lists: list[Path]) -> Dictionaries:
    """Collect what the rules need from the lists, which are identified by their file names."""
    paths = {path.name.partition(".")[0]: path for path in lists}

    def read_words(name: str) -> frozenset[str]:
        return frozenset(map(normalize_word, read_word_lists(paths[name]).words))

    jieba = read_word_lists(paths["jieba_dict"])
    terms = (word for name in _TERM_LISTS for word in read_words(name))
    frequencies = {word: _TERM_FREQUENCY for word in terms if len(word) <= _MAX_TERM_LENGTH}
    for word, frequency in zip(jieba.words, jieba.frequencies, strict=True):
        frequencies[word] = max(frequency, frequencies.get(word, 0))
    # Wiktionary also has phrases and classical words, so a second list must confirm its titles.
    confirmed = read_words("zhwiktionary_titles") & read_words("android_pinyin")
    tags = dict(zip(jieba.words, jieba.tags, strict=True))
    return Dictionaries(
        read_words("cc_cedict_hans") | confirmed, read_words("THUOCL_chengyu"), tags, frequencies
    )


def read_tagged_lines(paths: list[Path]) -> Iterator[list[TaggedWord]]:
    for path in paths:
        for sentence in Corpus(path, format="tagged"):
            yield [*zip(sentence.words, sentence.tags or (), strict=True)]


def iter_sentences(
    lines: Iterable[list[TaggedWord]], max_word_count: int
) -> Iterator[list[TaggedWord]]:
    """Split `lines` into sentences, and yield those of at most `max_word_count` words."""
    for line in lines:
        ends = [end for end, (word, _) in enumerate(line, 1) if word in _SENTENCE_ENDS]
        for start, end in pairwise([0, *ends, len(line)]):
            if 0 < end - start <= max_word_count:
                yield line[start:end]


def write_lines(path: Path, lines: Iterable[Iterable[str]]) -> None:
    with open_atomic(path) as file:
        file.writelines(f"{' '.join(line)}\n".encode() for line in lines)
