"""The recipe of the bundled models' entities.

The two labelled sets are small, and have only news and Wikipedia. Three things extend them: word
classes, copies of their sentences with generated names, and other kinds of text. That text is
labelled by a teacher, or by a first model whose entities are checked against its name tags.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hmmseg.arrays import any_in_spans, concatenate_ranges
from hmmseg.corpus.labeled_text import EntitySpans, LabeledText
from hmmseg.corpus.reader import read_corpora
from hmmseg.engine.decoder import Decoder
from hmmseg.engine.entity_recognizer import EntityRecognizer
from hmmseg.model.storage import Model
from hmmseg.progress import Progress, ignore_progress
from hmmseg.text.characters import CHARACTER_CLASSES, NEWLINE, CharacterClass, to_text
from hmmseg.training.entities import Hyperparameters, add_entities
from models.generated_names import PRONOUN, Line, LineGenerator, iter_lines, pack_lines
from models.word_classes import build_word_classes, read_rows

HELD_OUT_NEWS_COUNT = 2000
"""The last sentences of train_news, which the benchmark scores and no model learns from."""
JIEBA_DICTIONARY = Path(__file__).parent.parent / "corpora" / "jieba_dict.txt"

# How many characters to take from the start of each shuffled source in teaching/labelled.
_TAGGED_CHARACTER_COUNTS = {
    "dialogue": 1_000_000,
    "taiwan_speech": 200_000,
    "food_health_games": 200_000,
    "computing": 200_000,
    "regulations": 100_000,
}
_POST_SOURCES = ("dialogue", "food_health_games")
NAME_TAGS = ("nr", "ns", "nt", "nz")
# Shorter candidates are often common nouns, such as 有限公司.
_MIN_ORGANIZATION_LENGTH = 5
_LABELED_REPEAT_COUNT = 5
_REPLACED_NAME_LINE_COUNT = 7_000
_PRONOUN_LINE_COUNT = 12_000
_POST_COUNT, _POST_WITH_NAME_COUNT = 30_000, 6_000
_SHORT_SENTENCE = re.compile("[^。！？]{4,30}[。！？]")
_MAX_TEMPLATE_LENGTH = 60
_HYPERPARAMETERS = Hyperparameters(
    learning_rate=0.15,
    dropout=0.25,
    word_dropout=2,
    margin=1,
    filter_log_odds=-3.5,
    filter_margin=1,
    batch_size=16_384,
)


def add_default_entities(
    model: Model,
    data_directory: Path,
    teacher_texts: Sequence[LabeledText],
    progress: Progress = ignore_progress,
) -> Model:
    """Return `model` with entities. `teacher_texts` mark the entities that a teacher found."""
    labeled, teacher_texts = (
        [drop_abbreviations(model, text) for text in texts]
        for texts in (read_labeled_names(data_directory), teacher_texts)
    )
    progress("clustering words", 0, None)
    word_classes = build_word_classes(data_directory, JIEBA_DICTIONARY)
    first = add_entities(model, labeled, progress=progress, word_classes=word_classes)
    recognizer = EntityRecognizer(first, None)
    tagged = [
        relabel_text(recognizer, text)
        for text in read_first_lines(data_directory, _TAGGED_CHARACTER_COUNTS)
    ]
    texts = [
        *labeled * _LABELED_REPEAT_COUNT,
        *teacher_texts,
        *tagged,
        *generate_texts(labeled, [*teacher_texts, *tagged], data_directory),
    ]
    return add_entities(
        model, texts, progress=progress, hyperparameters=_HYPERPARAMETERS, word_classes=word_classes
    )


def read_labeled_names(data_directory: Path) -> list[LabeledText]:
    """Return the labelled Wikipedia sentences, and the news sentences that are not held out."""
    wikipedia, news = (
        LabeledText.concatenate(_read_corpus(data_directory / "names" / name))
        for name in ("train_wikipedia.iob2.gz", "train_news.bio.gz")
    )
    return [wikipedia, news.select(slice(news.compute_line_spans()[0][-HELD_OUT_NEWS_COUNT]))]


def drop_abbreviations(model: Model, text: LabeledText) -> LabeledText:
    """Unmark single characters inside words. The news corpus marks 奥 in 奥运会 as a place."""
    is_boundary = Decoder(model.scores).decode_text(to_text(text.codes)).is_boundary
    starts, ends, types, type_names = text.find_entities()
    is_kept = (ends - starts > 1) | (is_boundary[starts - 1] & is_boundary[starts])
    return text.with_entities(
        EntitySpans(starts[is_kept], ends[is_kept], types[is_kept], type_names)
    )


def read_first_lines(
    data_directory: Path, character_counts: dict[str, int]
) -> Iterator[LabeledText]:
    """Yield the first lines of each source in teaching/labelled, up to its character count."""
    for name, remaining in character_counts.items():
        for text in _read_corpus(data_directory / "teaching" / "labelled" / f"{name}.txt.gz"):
            yield (chunk := next(text.iter_chunks(remaining)))
            if (remaining := remaining - len(chunk.codes)) <= 0:
                break


def _read_corpus(path: Path) -> Iterator[LabeledText]:
    return read_corpora(path, None, "utf-8", False, ignore_progress)


def _has_source(text: LabeledText, names: tuple[str, ...]) -> bool:
    return Path(text.source.name).name.startswith(names)


def relabel_text(recognizer: EntityRecognizer, text: LabeledText) -> LabeledText:
    """Mark the entities of `text` by two opinions: those of `recognizer` and of its name tags.

    The recognizer knows where an entity of several words ends, and the tags know more names.
    """
    word_starts, word_ends = text.compute_word_spans()
    is_word = text.codes[word_starts] != NEWLINE
    starts, ends, types = recognizer.find_spans(
        text.codes, word_starts[is_word], word_ends[is_word]
    )
    has_name_tag = np.isin(text.tag_names, NAME_TAGS)[text.tags]
    is_confirmed = any_in_spans(has_name_tag, starts, ends) | (
        (types == recognizer.types.index("ORG")) & (ends - starts >= _MIN_ORGANIZATION_LENGTH)
    )
    predicted = np.array([starts, ends, types])[:, is_confirmed]

    starts, ends, types, type_names = text.find_entities()
    types = np.array([*map(recognizer.types.index, type_names)], np.intp)[types]
    is_covered = np.zeros(len(text.codes), bool)
    is_covered[concatenate_ranges(predicted[0], predicted[1] - predicted[0])] = True
    # The tags are unreliable on single characters, and on Latin words such as program names.
    is_added = (CHARACTER_CLASSES[text.codes[starts]] == CharacterClass.HAN) & (ends - starts > 1)
    is_added &= ~any_in_spans(is_covered, starts, ends)
    spans = np.append(predicted, np.array([starts, ends, types])[:, is_added], axis=1)
    starts, ends, types = spans[:, spans[0].argsort()]
    return text.with_entities(EntitySpans(starts, ends, types, tuple(recognizer.types)))


def generate_texts(
    labeled: Sequence[LabeledText], others: Sequence[LabeledText], data_directory: Path
) -> list[LabeledText]:
    """Return the `labeled` Wikipedia and news with other names, and posts made from `others`."""
    wikipedia, news = ([*iter_lines(text)] for text in labeled)
    lines = [*wikipedia, *news, *(line for text in others for line in iter_lines(text))]
    places = [row[0] for row in read_rows(data_directory / "dictionaries" / "THUOCL_diming.txt")]
    entries = read_rows(JIEBA_DICTIONARY)
    organizations = [
        word
        for word, count, tag in entries
        if tag == "nt" and len(word) >= _MIN_ORGANIZATION_LENGTH
        for _ in range(2 * (int(count).bit_length() - 4))  # none below a count of 16
    ]
    generator = LineGenerator(lines, places, [row[0] for row in entries])
    informal = [
        line for text in others if _has_source(text, _POST_SOURCES) for line in iter_lines(text)
    ]
    sentences = [
        sentence
        for line in informal
        for text, _ in line
        for sentence in _SHORT_SENTENCE.findall(text)
        if PRONOUN.search(sentence)
    ]
    sample = generator.random.choices
    contexts = sample(_select_templates(wikipedia + news), k=len(organizations))
    # Other names in the news lowered the F1 on held-out news.
    templates = sample(_select_templates(wikipedia), k=_REPLACED_NAME_LINE_COUNT)
    posts = sample(informal, k=_POST_COUNT)
    posts += sample([line for line in informal if len(line) > 1], k=_POST_WITH_NAME_COUNT)
    return [
        pack_lines(map(generator.insert_organization, organizations, contexts, strict=True)),
        pack_lines(map(generator.replace_names, templates)),
        pack_lines(map(generator.replace_pronoun, sample(sentences, k=_PRONOUN_LINE_COUNT))),
        pack_lines(map(generator.imitate_post, posts)),
    ]


def _select_templates(lines: list[Line]) -> list[Line]:
    """Return the short lines that have an entity."""
    return [
        line
        for line in lines
        if len(line) > 1 and sum(len(text) for text, _ in line) <= _MAX_TEMPLATE_LENGTH
    ]
