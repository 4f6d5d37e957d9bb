import random

import pytest

from hmmseg import Segmenter
from hmmseg.text.ignorable import INVISIBLE
from tests.reference import solid


def test_invisible_characters_change_no_word_tag_or_score(reviews):
    rng = random.Random(0)
    segmenter = Segmenter(dictionary=["不错的书"], hints=["很好"], stopwords=["这本", "我们"])
    for clean in [*reviews[:40], "见https://a.cn/x，3.5%的café不错的书"]:
        text = "".join("".join(rng.choices(INVISIBLE, k=rng.randrange(3))) + c for c in clean)
        tokens = segmenter.tokenize(text, pos=True, confidence=True)
        assert [(solid(t.text), *t[3:]) for t in tokens] == [
            (t.text, *t[3:]) for t in segmenter.tokenize(clean, pos=True, confidence=True)
        ]
        assert all(t.text == text[t.start : t.end] == t.text.strip(INVISIBLE) for t in tokens)
        assert segmenter.score(text) == segmenter.score(clean)


@pytest.mark.parametrize(
    "words",
    [
        ["研究¹²", "表明"],
        ["图\ufe0f书\u200b馆\ufe0f", "的"],
        ["👨\u200d👩\u200d👧", "的"],
        ["അവന്\u200d", "的"],
        ["می\u200cخواهم", "的"],
    ],
)
def test_marks_stay_with_their_word(words, segmenter):
    text = "\ufeff" + "\u200b".join(words) + "\u2060"
    assert segmenter.cut(text) == [token.text for token in segmenter.tokenize(text)] == words
    assert segmenter.cut(text * 30) == words * 30
    steps = segmenter.explain(text)
    assert [round(step.probability) for step in steps] == [step.cut for step in steps]
