"""The document-term matrix, in compressed sparse row (CSR) form."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from hmmseg.arrays import Ints
from hmmseg.engine.pipeline import Engine
from hmmseg.errors import OptionError
from hmmseg.vectorization.encoding import BatchEncoder, Cells
from hmmseg.vectorization.word_counts import WordCounts, count_texts


@dataclass(frozen=True, eq=False, repr=False)
class DocumentTermMatrix:
    """Word counts with one row per document, and one column per word of `vocabulary`.

    Row i has the counts `data[indptr[i] : indptr[i + 1]]` in the columns that the same slice of
    `indices` lists, in ascending order. The commonest word is column 0.
    """

    data: Ints
    indices: Ints
    indptr: Ints
    vocabulary: list[str]

    @property
    def shape(self) -> tuple[int, int]:
        """The number of documents and the number of words."""
        return len(self.indptr) - 1, len(self.vocabulary)

    def to_scipy(self) -> Any:
        """Return the matrix as a `scipy.sparse.csr_array`. This requires scipy."""
        return csr_array((self.data, self.indices, self.indptr), self.shape)

    def __repr__(self) -> str:
        return f"<DocumentTermMatrix of shape {self.shape} with {len(self.data)} non-zero cells>"


def build_document_term_matrix(
    engine: Engine,
    texts: Iterable[str],
    *,
    min_df: float,
    max_df: float,
    pos: bool,
    fold: bool,
    phrases: bool,
) -> DocumentTermMatrix:
    """Return the matrix of `texts`, each a document."""
    encoder = BatchEncoder(engine, pos=pos, fold=fold, phrases=phrases)
    builder = MatrixBuilder(min_df, max_df)
    return builder.build_matrix(count_texts(encoder, texts, builder.add_cells))


class MatrixBuilder:
    """Collects a `WordCounter`'s cells, and keeps the terms from `min_df` to `max_df`.

    As in scikit-learn, an int limit is a number of documents, and a float is a fraction of them.
    """

    def __init__(self, min_df: float, max_df: float) -> None:
        _validate_limit("min_df", min_df)
        _validate_limit("max_df", max_df)
        self._min_df, self._max_df = min_df, max_df
        self._chunks: list[Cells] = []

    def add_cells(self, cells: Cells) -> None:
        """Store the cells of whole documents."""
        if len(cells.counts):
            columns = (column.astype(_select_dtype(column.max())) for column in cells)
            self._chunks.append(Cells(*columns))

    def build_matrix(self, counts: WordCounts) -> DocumentTermMatrix:
        """Consume the stored cells. `counts` is the result of the counter that supplied them."""
        low, high = (
            limit if isinstance(limit, Integral) else round(limit * counts.document_count, 6)
            for limit in (self._min_df, self._max_df)
        )
        frequencies = counts.document_frequencies
        kept = ((low <= frequencies) & (frequencies <= high)).nonzero()[0]
        if len(frequencies) and not len(kept):
            raise OptionError(
                f"min_df={self._min_df} and max_df={self._max_df} exclude every word of the "
                f"{counts.document_count:,} document(s); lower min_df or raise max_df"
            )
        return _compress_rows(self._chunks, counts, kept)


def _validate_limit(name: str, limit: float) -> None:
    maximum = np.inf if isinstance(limit, Integral) else 1
    if not isinstance(limit, Real) or not 0 <= limit <= maximum:
        raise OptionError(
            f"{name}={limit!r} is invalid; pass a number of documents, such as 2, or a fraction "
            "from 0.0 to 1.0"
        )


def _select_dtype(max_value: int | np.integer[Any]) -> type[np.integer[Any]]:
    """Return int32 if it suffices, which halves the memory and is what scikit-learn expects."""
    return np.int32 if max_value <= np.iinfo(np.int32).max else np.int64


def _compress_rows(chunks: list[Cells], counts: WordCounts, kept: Ints) -> DocumentTermMatrix:
    """Consume `chunks` into a matrix whose columns are the `kept` indices of `counts.terms`."""
    columns = np.full(counts.ids.max(initial=-1) + 2, -1)  # the last is for all higher ids
    columns[counts.ids.take(kept)] = np.arange(len(kept))
    cell_count = int(counts.document_frequencies.take(kept).sum())
    data = np.empty(cell_count, _select_dtype(counts.counts.max(initial=0)))
    indices = np.empty(cell_count, _select_dtype(max(cell_count, counts.document_count)))
    indptr, end = np.zeros(counts.document_count + 1, np.intp), cell_count
    while chunks:
        cells = chunks.pop()
        cells = cells._replace(terms=columns.take(cells.terms, mode="clip"))
        cells = cells.take((cells.terms >= 0).nonzero()[0])
        order = (cells.documents.astype(np.int64) * len(kept) + cells.terms).argsort()
        start = end - len(order)
        data[start:end], indices[start:end] = cells.counts.take(order), cells.terms.take(order)
        np.add.at(indptr[1:], cells.documents, 1)
        end = start
    vocabulary = [*map(counts.terms.__getitem__, kept.tolist())]
    return DocumentTermMatrix(data, indices, indptr.cumsum().astype(indices.dtype), vocabulary)
