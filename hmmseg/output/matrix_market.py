"""The Matrix Market coordinate format, which scipy, gensim and R read."""

from collections.abc import Iterator

import numpy as np

from hmmseg.output.columns import Column, join_rows
from hmmseg.vectorization.document_term_matrix import DocumentTermMatrix

# gensim accepts no other field type than "real".
_HEADER = "%%MatrixMarket matrix coordinate real general"
_CHUNK_CELLS = 1 << 16


def iter_matrix_market(matrix: DocumentTermMatrix) -> Iterator[bytes]:
    """Yield the file: one "row column count" line per non-zero cell, with indices from 1."""
    yield f"{_HEADER}\n{matrix.shape[0]} {matrix.shape[1]} {len(matrix.data)}\n".encode()
    for start in range(0, len(matrix.data), _CHUNK_CELLS):
        cells = np.arange(start, min(start + _CHUNK_CELLS, len(matrix.data)))
        fields = [
            Column.from_numbers(matrix.indptr.searchsorted(cells, "right"), suffix=" "),
            Column.from_numbers(matrix.indices[cells] + 1, suffix=" "),
            Column.from_numbers(matrix.data[cells], suffix="\n"),
        ]
        yield join_rows(fields)
