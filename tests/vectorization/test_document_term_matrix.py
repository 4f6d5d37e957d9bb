import subprocess
import sys

import pytest
from sklearn.feature_extraction.text import CountVectorizer

import hmmseg


@pytest.mark.parametrize(
    "limits", [{}, {"min_df": 3}, {"max_df": 1}, {"min_df": 0.05, "max_df": 0.25}]
)
def test_the_matrix_agrees_with_scikit_learn(segmenter, documents, limits, monkeypatch):
    monkeypatch.setattr("hmmseg.engine.pipeline._BATCH_CHARACTERS", 1000)
    vectorizer = CountVectorizer(analyzer=hmmseg.Segmenter(punctuation=False).cut, **limits)
    expected = vectorizer.fit_transform(documents)
    matrix = segmenter.document_term_matrix(iter(documents), **limits)
    assert sorted(matrix.vocabulary) == sorted(vectorizer.vocabulary_)
    columns = [vectorizer.vocabulary_[word] for word in matrix.vocabulary]
    assert matrix.to_scipy().has_canonical_format
    assert matrix.to_scipy().toarray().tolist() == expected[:, columns].toarray().tolist()


@pytest.mark.parametrize("limit", [-1, 1.5, "2", None, float("nan")])
def test_an_invalid_limit_is_refused(segmenter, limit):
    with pytest.raises(hmmseg.OptionError, match=r"max_df=.* is invalid"):
        segmenter.document_term_matrix(["学习"], max_df=limit)


def test_limits_that_exclude_every_word_are_refused(segmenter):
    with pytest.raises(hmmseg.OptionError, match="exclude every word of the 1 document"):
        segmenter.document_term_matrix(["学习"], min_df=2)


def test_scipy_is_optional():
    program = (
        "import sys; sys.modules['scipy'] = None; import hmmseg; "
        "print(hmmseg.Segmenter().document_term_matrix(['a b a']).data)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[2 1]\n"
