import pytest

import hmmseg

WORDS = "乡村 振兴 战略 实施 学校 中国 特色 社会主义 道路 我们 现代农业".split()


@pytest.fixture(scope="module")
def word_segmenter():
    return hmmseg.Segmenter(dictionary=[f"{word}\tn" for word in WORDS])


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["乡村振兴"] * 5, {"乡村振兴": 5}),
        (["乡村振兴"] * 4, {"乡村": 4, "振兴": 4}),
        (["乡村振兴", "乡村。振兴"] * 5, {"乡村振兴": 5, "乡村": 5, "振兴": 5}),
        (["乡村振兴", "乡村 振兴", "乡村\n振兴", "乡村，振兴"] * 5, {"乡村": 20, "振兴": 20}),
        (["乡村", "振兴"] * 5, {"乡村": 5, "振兴": 5}),
        (["乡村振兴"] * 5 + ["乡村"] * 100, {"乡村": 105, "振兴": 5}),
        (["乡村振兴"] * 5 + ["乡村"] * 30, {"乡村振兴": 5, "乡村": 30}),
        (["社会主义乡村现代农业"] * 5 + ["乡村现代农业"], {"社会主义": 5, "乡村现代农业": 6}),
        (["我们学校"] * 5, {"我们": 5, "学校": 5}),
        (["学校学校"] * 5, {"学校": 10}),
        (["中国特色社会主义道路"] * 5, {"中国特色社会主义": 5, "道路": 5}),
        (
            ["实施乡村振兴"] * 5 + ["乡村振兴", "实施"] * 5 + ["乡村振兴"],
            {"实施乡村振兴": 5, "乡村振兴": 6, "实施": 5},
        ),
        (
            ["实施乡村振兴"] * 5 + ["乡村振兴"],
            {"实施乡村振兴": 5, "乡村振兴": 1},
        ),
    ],
)
def test_only_frequent_cohesive_pairs_of_content_words_merge(word_segmenter, texts, expected):
    assert word_segmenter.count(texts, phrases=True) == expected


def test_a_phrase_has_the_tag_of_its_last_word():
    segmenter = hmmseg.Segmenter(dictionary=["乡村\tn", "振兴\tv"])
    assert segmenter.count(["乡村振兴"] * 5, phrases=True, pos=True) == {"乡村振兴/v": 5}


def test_a_phrase_and_the_same_word_are_one_term():
    segmenter = hmmseg.Segmenter(dictionary=["乡村", "振兴"], synonyms=["学校 => 乡村振兴"])
    assert segmenter.count(["乡村振兴"] * 5 + ["学校"], phrases=True) == {"乡村振兴": 6}


def test_merging_preserves_the_characters_of_each_document(segmenter, documents):
    texts = documents + ["推进乡村振兴。"] * 9
    plain, merged = (segmenter.document_term_matrix(texts, phrases=each) for each in (False, True))
    assert merged.data.sum() < plain.data.sum()
    lengths = [each.to_scipy() @ [*map(len, each.vocabulary)] for each in (plain, merged)]
    assert lengths[0].tolist() == lengths[1].tolist()
