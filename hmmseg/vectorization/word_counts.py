"""Count terms over a stream of batches: in total, and in how many documents each occurs."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import Ints
from hmmseg.engine.pipeline import Engine, iter_batches
from hmmseg.vectorization.encoding import (
    BatchEncoder,
    Cells,
    EncodedBatch,
    Vocabulary,
)
lazy from hmmseg.vectorization.collocations import CollocationMerger

type CellConsumer = Callable[[Cells], object]


class WordCounts(NamedTuple):
    """Terms by descending count, then by first occurrence. Each array has shape (terms,)."""

    terms: list[str]
    counts: Ints
    document_frequencies: Ints
    ids: Ints
    """The term ids in the `Cells` that `on_cells` received, which also hold punctuation."""
    document_count: int


def count_words(
    engine: Engine, texts: Iterable[str], *, pos: bool, fold: bool, phrases: bool
) -> Counter[str]:
    """Return the count of each term of `texts`."""
    encoder = BatchEncoder(engine, pos=pos, fold=fold, phrases=phrases)
    result = count_texts(encoder, texts)
    return Counter(dict(zip(result.terms, result.counts.tolist(), strict=True)))


def count_texts(
    encoder: BatchEncoder, texts: Iterable[str], on_cells: CellConsumer | None = None
) -> WordCounts:
    """Count `texts`, each a document, in this process."""
    with closing(WordCounter(encoder, on_cells)) as counter:
        for batch in iter_batches(texts):
            counter.add_batch(encoder(batch))
        return counter.finish()


class WordCounter:
    """Sums the batches that `encoder` returns, in input order. It must be closed.

    `on_cells` receives the cells of whole documents, each call's after those of the call before.
    """

    def __init__(self, encoder: BatchEncoder, on_cells: CellConsumer | None = None) -> None:
        self._has_tags, self._merger = encoder.pos, CollocationMerger() if encoder.phrases else None
        self._vocabulary, self._sums = Vocabulary(), _CountAccumulator(on_cells)
        self._deferred_batches: list[tuple[int, bool]] = []

    def close(self) -> None:
        """Release the temporary file that merging phrases uses."""
        if self._merger:
            self._merger.close()

    def add_batch(self, batch: EncodedBatch) -> None:
        """Count the next batch."""
        ids = self._vocabulary.add_batch(batch)
        occurrences = batch.occurrences._replace(terms=ids.take(batch.occurrences.terms))
        if isinstance(occurrences, Cells):
            term_count = len(self._vocabulary.terms)
            self._sums.add_batch(occurrences, batch.document_count, batch.continues, term_count)
        elif self._merger:
            self._merger.add_sequence(occurrences)
            self._deferred_batches.append((batch.document_count, batch.continues))

    def finish(self) -> WordCounts:
        """Return the totals. No batch may follow."""
        terms, sums = self._vocabulary.terms, self._sums
        if self._merger:
            merged = self._merger.iter_cells(terms, self._has_tags)
            for cells, (count, continues) in zip(merged, self._deferred_batches, strict=True):
                sums.add_batch(cells, count, continues, len(terms))
        sums.close_document()
        sums.counts[self._vocabulary.punctuation_ids] = 0
        ids = sums.counts.nonzero()[0]  # a word may also occur only inside phrases
        ids = ids.take((-sums.counts.take(ids)).argsort(kind="stable"))
        return WordCounts(
            [*map(terms.__getitem__, ids.tolist())],
            sums.counts.take(ids),
            sums.document_frequencies.take(ids),
            ids,
            sums.document_count,
        )


class _CountAccumulator:
    """Sums by term id. A batch's last document stays open, because the next batch may extend it."""

    def __init__(self, on_cells: CellConsumer | None) -> None:
        self._on_cells = on_cells
        self.document_count = 0
        self.counts, self.document_frequencies, self._open_counts = np.zeros((3, 0), np.int64)
        self._open_terms: list[Ints] = []

    def add_batch(
        self, cells: Cells, document_count: int, continues: bool, term_count: int
    ) -> None:
        """Add `cells`, whose documents count from 0 and whose term ids are below `term_count`."""
        if term_count > len(self.counts):
            sums = [self.counts, self.document_frequencies, self._open_counts]
            padded = np.pad(sums, [(0, 0), (0, term_count)])
            self.counts, self.document_frequencies, self._open_counts = padded
        if not continues:
            self.close_document()
            self.document_count += 1
        if document_count > 1:
            documents, last = cells.documents, document_count - 1
            self._extend_document(cells.take((documents == 0).nonzero()[0]))
            self.close_document()
            whole = cells.take(((documents > 0) & (documents < last)).nonzero()[0])
            self._add_cells(whole._replace(documents=whole.documents + self.document_count - 1))
            self.document_count += last
            cells = cells.take((documents == last).nonzero()[0])
        self._extend_document(cells)

    def _extend_document(self, cells: Cells) -> None:
        counts = self._open_counts.take(cells.terms)
        self._open_terms.append(cells.terms[counts == 0])
        self._open_counts[cells.terms] = counts + cells.counts

    def close_document(self) -> None:
        """Add the open document to the totals."""
        if self._open_terms:
            terms = np.concatenate(self._open_terms)
            documents = np.full(len(terms), self.document_count - 1)
            self._add_cells(Cells(documents, terms, self._open_counts.take(terms)))
            self._open_counts[terms], self._open_terms = 0, []

    def _add_cells(self, cells: Cells) -> None:
        np.add.at(self.counts, cells.terms, cells.counts)
        np.add.at(self.document_frequencies, cells.terms, 1)
        if self._on_cells:
            self._on_cells(cells)
