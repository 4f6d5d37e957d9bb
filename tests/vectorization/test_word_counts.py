import random
import tracemalloc
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

import hmmseg
from hmmseg.vectorization.encoding import BatchEncoder, group_keys
from hmmseg.vectorization.word_counts import WordCounter


@pytest.mark.parametrize("pos", [False, True])
@pytest.mark.parametrize(
    "filters", [{}, {"stopwords": "default"}, {"keep_pos": "n,v", "dictionary": ["这本书"]}]
)
def test_counts_agree_with_segmenting(documents, filters, pos):
    reference = hmmseg.Segmenter(punctuation=False, **filters)
    tokens = (token for text in documents for token in reference.tokenize(text, pos=pos))
    expected = Counter(f"{token.text}/{token.pos}" if pos else token.text for token in tokens)
    counts = hmmseg.Segmenter(**filters).count(iter(documents), pos=pos)
    assert list(counts.items()) == expected.most_common()


def test_fold_merges_spellings(segmenter):
    counts = segmenter.count("圖書館，图书\u200b馆，Python，ＰＹＴＨＯＮ，乾隆", fold=True)
    assert counts == {"图书馆": 2, "python": 2, "乾隆": 1}


def test_synonyms_count_as_the_canonical_word():
    segmenter = hmmseg.Segmenter(synonyms=["PC,电脑,个人电子计算机", "土豆 => 馬鈴薯"])
    text = "電腦，pc，个人电子计算机，土豆，学习"
    assert segmenter.count(text) == {"PC": 3, "馬鈴薯": 1, "学习": 1}
    assert segmenter.count(text, fold=True) == {"pc": 3, "马铃薯": 1, "学习": 1}


@pytest.mark.parametrize("phrases", [False, True])
@pytest.mark.parametrize("texts", [[], [""], ["。", " "], ["@张三"]])
def test_texts_without_words(segmenter, texts, phrases):
    assert segmenter.count(texts, phrases=phrases, pos=phrases) == Counter()
    assert segmenter.document_term_matrix(texts, phrases=phrases).shape == (len(texts), 0)


@pytest.mark.parametrize("phrases", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_division_into_batches_changes_nothing(segmenter, documents, seed, phrases):
    """Each document has three lines, and batches end at random lines."""
    rng, encoder = random.Random(seed), BatchEncoder(segmenter.engine, phrases=phrases)
    lines, cells, start = documents[:78], Counter(), 0
    texts = ["\n".join(lines[first : first + 3]) for first in range(0, len(lines), 3)]

    def record_cells(batch):
        keys = [*zip(batch.documents.tolist(), batch.terms.tolist(), strict=True)]
        assert not cells.keys() & keys
        cells.update(dict(zip(keys, batch.counts.tolist(), strict=True)))

    with closing(WordCounter(encoder, record_cells)) as counter:
        while start < len(lines):
            end = min(len(lines), start + rng.choice([1, 1, 2, 10]))
            firsts = range(start - start % 3, end, 3)
            batch = ["\n".join(lines[max(start, first) : min(end, first + 3)]) for first in firsts]
            counter.add_batch(encoder(batch, start % 3 > 0))
            start = end
        counts = counter.finish()

    expected = segmenter.document_term_matrix(texts, phrases=phrases)
    dense = expected.to_scipy().toarray()
    assert (counts.terms, counts.document_count) == (expected.vocabulary, len(texts))
    assert counts.counts.tolist() == dense.sum(axis=0).tolist()
    assert counts.document_frequencies.tolist() == (dense > 0).sum(axis=0).tolist()
    assert dense.tolist() == [[cells[row, id] for id in counts.ids] for row in range(len(texts))]


def test_memory_does_not_grow_with_the_text(segmenter, documents):
    encoder = BatchEncoder(segmenter.engine)
    batch, counter = encoder(documents), WordCounter(encoder)
    counter.add_batch(batch)
    tracemalloc.start()
    try:
        for _ in range(50):
            counter.add_batch(batch)
        retained_bytes = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert retained_bytes < 5 * batch.occurrences.terms.nbytes


@pytest.mark.parametrize("shift", [0, 40])  # with 0, all keys have the same high bits
def test_group_keys_is_a_stable_sort(shift):
    keys = np.random.default_rng(0).integers(0, 9, 100).astype(np.uint64) << np.uint64(shift)
    order, starts = group_keys(keys)
    assert order.tolist() == keys.argsort(kind="stable").tolist()
    assert keys[order[starts]].tolist() == np.unique(keys).tolist()
