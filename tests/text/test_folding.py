from itertools import accumulate

import numpy as np
import pytest

from hmmseg.text.characters import to_code_points, to_text
from hmmseg.text.folding import fold_characters, has_ambiguous_characters


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("乾隆", "乾隆"),
        ("乾|隆", "乾隆"),
        ("乾隆皇帝|的|著作", "乾隆皇帝的著作"),
        ("這|是|顯著|的|論著", "这是显著的论著"),
        ("哪吒|和|魏徵|吃|蒜薹", "哪吒和魏徵吃蒜薹"),
        ("鲁迅|著", "鲁迅著"),
        ("王乾|说", "王乾说"),
        ("看|著|乾燥|的|餅乾", "看着干燥的饼干"),
        ("拿|著|作業", "拿着作业"),
        ("配合|著", "配合着"),
        ("关於|ＡＢ", "关于ab"),
    ],
)
def test_folding_retains_correct_simplified_words(marked, expected):
    words = [*marked.split("|"), "\n"]
    text = "".join(words)
    is_boundary = np.isin(np.arange(1, len(text) + 1), [*accumulate(map(len, words))])
    assert to_text(fold_characters(to_code_points(text), is_boundary)) == expected + "\n"
    assert has_ambiguous_characters(text)


def test_ordinary_text_is_not_ambiguous():
    assert not has_ambiguous_characters("我們在圖書館")
